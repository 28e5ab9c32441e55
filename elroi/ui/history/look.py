"""The style sheet of Runs and Metrics, and times as the visitor's clock shows them."""

from datetime import UTC, datetime, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import streamlit as st

from elroi.ui import assets


def load() -> None:
    st.html(assets.sheet("history.css", __file__))


def zone() -> tzinfo | None:
    """The browser's, or None for this machine's."""
    try:
        return ZoneInfo(st.context.timezone or "")
    except (ZoneInfoNotFoundError, ValueError, OSError):
        return None


def when(at: float) -> str:
    moment = datetime.fromtimestamp(at, UTC).astimezone(zone())
    year = "" if moment.year == datetime.now(moment.tzinfo).year else f" {moment.year}"
    return f"{moment.day} {moment:%b}{year}, {moment:%H:%M}"
