"""The pass rate of each version of a squad, as a table of bars."""

from collections.abc import Sequence

from elroi.analysis.labels import dotted
from elroi.experiments.pass_rates import PassRate
from elroi.render import elements
from elroi.render.html import Markup, tag
from elroi.squad.library.versions import versions_of
from elroi.text import excerpt
from elroi.text.units import percent
from elroi.ui import session
from elroi.ui.evals.subject import Subject

_MOST_ROWS = 12


def version_names(subject: Subject) -> dict[str, tuple[str, str]]:
    """Return the name and note of each saved version, by its hash. One that was saved twice has its later name."""
    saved = (each for each in reversed(versions_of(subject.entry.path)) if each.version and not each.is_draft)
    return {str(each.version): (f"Version {each.number}", each.note) for each in saved}


def version_name(version: str, names: dict[str, tuple[str, str]]) -> str:
    return names[version][0] if version in names else f"Version {version[:8]}"


def titles(subject: Subject, rates: Sequence[PassRate]) -> dict[str, str]:
    """Return what a menu calls each test, by its id."""
    names = version_names(subject)

    def title(rate: PassRate) -> str:
        count = f"{rate.passed:,} of {rate.test.total:,} passed" if rate.test.complete else "unfinished"
        when = session.when(rate.test.created_at)
        return dotted(version_name(rate.version, names), count, when, rate.design.subset, rate.test.id[:8])

    return {rate.test.id: title(rate) for rate in rates}


def table_html(subject: Subject, rates: Sequence[PassRate], open_test: str) -> Markup:
    """Return a row for each rate. A row's `data-action` is its test's id."""
    names, several_models = version_names(subject), len({rate.models for rate in rates}) > 1

    def row(rate: PassRate) -> Markup:
        share, note = rate.passed / rate.test.total, names.get(rate.version, ("", ""))[1]
        facts = [f"{rate.passed:,} of {rate.test.total:,}", session.when(rate.test.created_at)]
        facts += [", ".join(rate.models)] * several_models + [excerpt(note, 80)] * bool(note)
        badges = [
            elements.badge("Current") if rate.version == subject.squad.version else "",
            elements.simulation(rate.test),
            "" if rate.design.graded_after else elements.badge("Scored the old way", "warn"),
        ]
        return tag(
            "button.ev-version",
            tag("span.el-row", tag("b", version_name(rate.version, names)), badges),
            tag("b", percent(share)),
            tag("span.ev-bar", tag("i", style=f"width:{share:.1%}")),
            tag("small", " · ".join(facts)),
            data_action=rate.test.id,
            aria_pressed=rate.test.id == open_test,
        )

    older = f"The latest {_MOST_ROWS} of {len(rates)}." if len(rates) > _MOST_ROWS else ""
    return tag("div.ev-versions", map(row, rates[:_MOST_ROWS]), elements.note(older))
