import streamlit as st

from elroi.ui import shell, visit
from elroi.ui.run.extensions import extensions
from elroi.ui.settings import sections

with shell.page("Settings", "Providers, keys and what the model aliases stand for.", private=True):
    hub = visit.models()
    sections.providers(hub)
    left, right = st.columns(2)
    with left:
        sections.routing(hub)
    with right:
        sections.installation()
    for extension in extensions():
        for section in extension.settings:
            section()
