import streamlit as st

from elroi.ui import shell
from elroi.ui.playground import conversation, toolbar, welcome
from elroi.ui.run.view import run_view

with shell.page("Playground", heading=False):
    trace = conversation.attach()
    choices = toolbar.toolbar(trace.run_id if trace else None, on_new=conversation.start_anew)
    squad = choices.entry and choices.entry.squad
    conversation.start_next(choices, trace)
    conversation.prompt_box(choices, trace)

    if trace:
        with st.container():
            conversation.earlier_turns(trace)
        run_view(trace.run_id)
    elif squad:
        welcome.welcome(squad, conversation.send)
    else:
        welcome.unusable(choices.entry)
