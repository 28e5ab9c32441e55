from elroi.ui import pickers, shell

with shell.page("Playground"):
    pickers.squad_picker(key="playground.squad")
