import streamlit as st

from elroi.ui import components, shell
from elroi.ui.builder.panes import editing_pane, result_pane
from elroi.ui.builder.toolbar import toolbar

with shell.page("Squads", heading=False):
    components.unseen_heading("Squads")
    if opened := toolbar():
        left, right = st.columns([11, 9], gap="medium")
        with left:
            editing_pane(*opened)
        with right:
            result_pane(*opened)
    else:
        components.empty_state(
            "No squads yet", "Choose New squad to describe one, take a template or import yours.", "groups"
        )
