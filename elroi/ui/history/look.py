"""The style sheet of Runs and Metrics, and times as the visitor's clock shows them."""

from datetime import UTC, datetime, tzinfo
from functools import cache
from pathlib import Path
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import streamlit as st


def load() -> None:
    st.html(_sheet())


@cache
def _sheet() -> str:
    return f"<style>{Path(__file__).with_name('history.css').read_text(encoding='utf-8')}</style>"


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
