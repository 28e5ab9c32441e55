"""Ways from one page to another that keep the session, with its keys and drafts."""

from typing import NoReturn
from urllib.parse import urlencode

import streamlit as st
from streamlit.errors import StreamlitAPIException

from elroi.render.html import Markup, tag
from elroi.ui import components, navigation


def url(page: str, **params: str) -> str:
    """A relative address, for tables and HTML. Following it starts a new session."""
    return f"./{'' if page == navigation.HOME else page}{'?' if params else ''}{urlencode(params)}"


def link(page: str, text: str, *, icon: str | None = None, **params: str) -> None:
    """Draw a link to a page. `text` is Markdown: pass what users or models wrote through `components.label`."""
    try:
        st.page_link(
            navigation.script(page), label=text, icon=icon and f":material/{icon}:", query_params=params
        )
    except StreamlitAPIException:
        # A page script that runs on its own knows of no other page.
        components.html(tag("a", text, href=url(page, **params)), width="content")


def within_page(page: str, text: str, **params: str) -> Markup:
    """A link, for HTML on that same page, which keeps the session. It is far lighter than `link`."""
    return tag("a.el-link", text, href=url(page, **params))


def go(page: str, **params: str) -> NoReturn:
    """Leave for another page now. Not for callbacks."""
    try:
        navigation.switch(page, params)
    except StreamlitAPIException:
        st.query_params.from_dict(params)
        st.rerun()


def run_link(run_id: str, text: str = "Open the run", **params: str) -> None:
    link("runs", text, icon="arrow_outward", run=run_id, **params)


def open_run(run_id: str, **params: str) -> NoReturn:
    go("runs", run=run_id, **params)
