"""Menus that go by id, and the choice of a squad and a model, the same way on every page.

Streamlit's menus send back the label that the browser shows, which may have changed since. These remember
what each label stood for.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar, cast

import streamlit as st

from elroi.squad.library.lookup import Entry
from elroi.squad.schema import Squad
from elroi.ui import access, actions, components, session
from elroi.ui.navigation import Choice
from elroi.ui.visitors import Who

T = TypeVar("T")

_MENUS = "pickers.menus"
_UNSET: Any = object()


@dataclass
class _Menu:
    labels: dict[Any, str] = field(default_factory=dict)
    """The options as last drawn, by id."""
    ids: dict[str, Any] = field(default_factory=dict)
    """What each label that was ever drawn stood for."""
    choice: Choice = field(default_factory=Choice)
    is_required: bool = False
    is_open: bool = False
    """Whether it takes what is typed, besides its options."""

    def read(self, sent: Any) -> Any:
        """Return the id, or list of ids, that the browser meant. One that is gone leaves the choice as it was."""
        if isinstance(sent, list):
            return [each for each in dict.fromkeys(map(self._id, sent)) if self.has(each)]
        found = self._id(sent)
        return found if self.has(found) or (found is None and not self.is_required) else self.choice.value

    def has(self, option: Any) -> bool:
        return option is not None and (self.is_open or option in self.labels)

    def _id(self, sent: Any) -> Any:
        return sent if sent in self.labels else self.ids.get(sent, sent)


def select(
    label: str,
    options: Mapping[T, str] | Iterable[T],
    *,
    key: str,
    kind: Literal["selectbox", "radio", "segmented_control", "pills"] = "selectbox",
    default: T | None = None,
    value: T | None = _UNSET,
    on_change: Callable[[T], object] | None = None,
    by: Who = "anyone",
    **look: Any,
) -> T:
    """Draw a menu of ids with their labels, and return the chosen id: at first `default`, or else the first.

    Give `value` where the choice is kept elsewhere, and keep it there in `on_change`. In a form, which allows
    no callback, read the choice with `chosen`.
    """
    menu = _menu(key, options, look)
    wanted = (chosen(key) if value is _UNSET else value, default, *menu.labels)
    choice = cast("T", next(filter(menu.has, wanted), None))
    menu.is_required = True
    # The browser falls back on the default if it misses a value that was sent once, as it may between two ticks.
    if kind in ("segmented_control", "pills"):
        look |= {"required": True, "default": choice}
    elif choice in menu.labels:
        look["index"] = list(menu.labels).index(choice)
    _draw(kind, label, key, choice, on_change, by, look)
    return choice


def switch(label: str, options: Mapping[T, str] | Iterable[T], **more: Any) -> T:
    """Draw `select` as a row of segments, with its label hidden."""
    return select(label, options, kind="segmented_control", label_visibility="collapsed", **more)


def optional(
    label: str,
    options: Mapping[T, str] | Iterable[T],
    *,
    key: str,
    kind: Literal["selectbox", "segmented_control", "pills"] = "selectbox",
    value: T | None = _UNSET,
    on_change: Callable[[T | None], object] | None = None,
    by: Who = "anyone",
    **look: Any,
) -> T | None:
    """Draw a menu that may be left empty, and is otherwise as `select`."""
    menu = _menu(key, options, look)
    choice: T | None = chosen(key) if value is _UNSET else value
    choice = choice if menu.has(choice) else None
    _draw(kind, label, key, choice, on_change, by, look | ({"index": None} if kind == "selectbox" else {}))
    return choice


def several(
    label: str,
    options: Mapping[T, str] | Iterable[T],
    *,
    key: str,
    default: Iterable[T] = (),
    value: Iterable[T] = _UNSET,
    on_change: Callable[[list[T]], object] | None = None,
    by: Who = "anyone",
    **look: Any,
) -> list[T]:
    """Draw a menu of which any number can be chosen, and which is otherwise as `select`."""
    menu = _menu(key, options, look)
    wanted = value if value is not _UNSET else chosen(key) if key in st.session_state else default
    choice = [option for option in wanted if menu.has(option)]
    listed = [option for option in choice if option in menu.labels]
    _draw("multiselect", label, key, choice, on_change, by, look | {"default": listed, "wrap": True})
    return choice


def chosen(key: str) -> Any:
    """Return what the widget with this key holds. For a menu that is its id, whatever label the browser sent."""
    sent, menu = st.session_state.get(key), st.session_state.get(_MENUS, {}).get(key)
    return menu.read(sent) if menu else sent


def _menu(key: str, options: Mapping[T, str] | Iterable[T], look: dict[str, Any]) -> _Menu:
    labels = dict(options) if isinstance(options, Mapping) else {option: str(option) for option in options}
    counts = Counter(labels.values())
    labels = {each: f"{text} ({each})" if counts[text] > 1 else text for each, text in labels.items()}
    menu: _Menu = st.session_state.setdefault(_MENUS, {}).setdefault(key, _Menu())
    is_relabelled = labels != menu.labels
    menu.labels, menu.is_open = labels, bool(look.get("accept_new_options"))
    menu.ids |= {text: each for each, text in labels.items()}
    # Setting the state is what sends a new label to the browser.
    if is_relabelled and key in st.session_state:
        st.session_state[key] = chosen(key)
    return menu


def _draw(
    kind: str,
    label: str,
    key: str,
    choice: Any,
    on_change: Callable[[Any], object] | None,
    by: Who,
    look: dict[str, Any],
) -> None:
    menu: _Menu = st.session_state[_MENUS][key]
    labels = menu.labels
    menu.choice.show(choice)
    if st.session_state.get(key, _UNSET) != choice:
        st.session_state[key] = choice

    def changed() -> None:
        if on_change and menu.choice.take(now := chosen(key)):
            on_change(now)

    getattr(st, kind)(
        label,
        list(labels),
        format_func=lambda option: labels.get(option, str(option)),
        key=key,
        on_change=actions.callback(changed, by=by) if on_change else None,
        **look,
    )


def squad_picker(*, key: str, on_change: Callable[[], None] | None = None, **look: Any) -> Entry | None:
    """Draw the menu of squads, and return the chosen one. None where the folder holds no squad."""
    entries = {entry.key: entry for entry in session.library().entries()}
    if not entries:
        return None
    shown = entries.get(chosen(key))
    if shown is None or shown.id != session.chosen_squad():
        shown = next((entry for entry in entries.values() if entry.id == session.chosen_squad()), shown)

    def changed(entry_key: str) -> None:
        session.choose_squad(entries[entry_key].id)
        if on_change:
            on_change()

    names = {entry.key: entry.name for entry in entries.values()}
    value = (shown or session.first_squad(list(entries.values()))).key
    return entries[select("Squad", names, key=key, value=value, on_change=changed, **look)]


def model_choices() -> list[str]:
    return list(dict.fromkeys(["fast", "strong", *session.models().suggestions]))


def model_picker(
    label: str = "Model", *, key: str, placeholder: str = "As the squad says", **options: Any
) -> str | None:
    """A known model, or any `provider/model` that is typed. None where nothing is chosen."""
    model = optional(
        label,
        model_choices(),
        key=key,
        placeholder=placeholder,
        accept_new_options=not access.view_only(),
        **options,
    )
    return (model or "").strip() or None


def placeholder_values(squad: Squad, key: Callable[[str], str], **options: Any) -> dict[str, str]:
    """Asks for each `{name}` in a squad's texts, and gives the values that were typed."""
    values = {
        name: st.text_input(
            components.label(f"Value for {{{name}}}"),
            key=key(name),
            placeholder=default or "Left as written",
            **options,
        )
        for name, default in squad.variables.items()
    }
    return {name: value for name, value in values.items() if value and value.strip()}


def optional_number(label: str, least: float, most: float | None = None, **look: Any) -> float | None:
    """Draw a field for a number that may be left empty, and that keeps its value while it is out of view."""
    look.setdefault("placeholder", "None")
    return st.number_input(label, least, most, value=None, format="%g", persist_state="session", **look)
