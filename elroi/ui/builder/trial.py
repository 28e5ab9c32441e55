def trial(bench, squad):
    pass
