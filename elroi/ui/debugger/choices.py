"""Choices that live in the URL, so that a link or a button elsewhere can make them."""

from collections.abc import Mapping

import streamlit as st


def select(label: str, titles: Mapping[str, str], parameter: str, default: str | None = None) -> str:
    key, chosen = _bind(titles, parameter, default)
    st.selectbox(
        label,
        list(titles),
        format_func=titles.__getitem__,
        key=key,
        on_change=_publish,
        args=(key, parameter),
        label_visibility="collapsed",
    )
    return chosen


def segmented(label: str, titles: Mapping[str, str], parameter: str) -> str:
    key, chosen = _bind(titles, parameter, None)
    st.segmented_control(
        label,
        list(titles),
        format_func=titles.__getitem__,
        key=key,
        on_change=_publish,
        args=(key, parameter),
        required=True,
        label_visibility="collapsed",
    )
    return chosen


def _bind(titles: Mapping[str, str], parameter: str, default: str | None) -> tuple[str, str]:
    wanted = (st.query_params.get(parameter), default, next(iter(titles)))
    chosen = st.session_state[f"debugger.{parameter}"] = next(
        each for each in wanted if each and each in titles
    )
    return f"debugger.{parameter}", chosen


def _publish(key: str, parameter: str) -> None:
    if chosen := st.session_state[key]:
        st.query_params[parameter] = chosen
