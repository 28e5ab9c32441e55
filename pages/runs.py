import streamlit as st

from elroi.ui import shell
from elroi.ui.run.view import run_view

with shell.page("Runs", heading=False):
    if run_id := st.query_params.get("run"):
        run_view(run_id)
