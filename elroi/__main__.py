from elroi.cli.main import main

main()
