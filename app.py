"""Elroi's app. Start it with `elroi ui`, or with `streamlit run app.py`."""

import streamlit as st

from elroi.ui import server, shell

# With a function as its entry, Streamlit leaves pages/ to `st.navigation`, deep links included, and puts no
# folder of Elroi's modules on `sys.path`.
app = st.App(
    shell.main,
    routes=server.routes(),
    middleware=server.middleware(),
    lifespan=server.lifespan,
    on_script_error=shell.show_error,
)

if __name__ != "__main__":
    server.prepare()
elif st.runtime.exists():
    # AppTest executes this file as a page script.
    shell.main()
