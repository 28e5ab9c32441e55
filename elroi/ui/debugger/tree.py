"""A run's family: the run that it all began with, and every fork under that one."""

from dataclasses import dataclass, field
from functools import lru_cache

from elroi.analysis import labels
from elroi.errors import NotFoundError
from elroi.render import elements
from elroi.render.html import Markup, tag
from elroi.service import runs
from elroi.service.history import RunFilter, RunSummary, find_summaries, list_runs, mark_interrupted
from elroi.text import excerpt, units
from elroi.trace.simulation import simulation_words
from elroi.trace.spec import Fork
from elroi.trace.trace import Trace
from elroi.ui import live, visitors
from elroi.ui.run import address

_MOST_RUNS = 100


@dataclass
class _Branch:
    run: RunSummary
    forks: list["_Branch"] = field(default_factory=list)


def draw(trace: Trace) -> None:
    root, whole = _family(trace.run_id)
    note = "" if root.forks else "This run has no forks yet."
    if not visitors.may("owner"):
        note = "Only the app's owner can fork a run. You see the forks that the owner has pinned."
    note = note if whole else f"These are the first {_MOST_RUNS}. The Runs page has them all."
    clicked = live.html(
        tag(
            "section.el-card",
            elements.title("Forks"),
            tag("ul.el-tree", _branch(root, trace.run_id), aria_label="Forks"),
            elements.note(note),
        ),
        key="fork.tree",
    )
    if clicked:
        address.show_run(clicked, tab="fork")


def change_made(fork: Fork | None) -> str:
    if fork is None:
        return "The first run"
    changes = {
        "output": fork.output,
        "instruction": fork.instruction,
        f"model ({excerpt(fork.model or '', 40)})": fork.model,
        "persona": fork.persona,
        "squad": fork.new_squad,
    }
    what = " and ".join(name for name, given in changes.items() if given)
    if fork.step is None:
        return "With the squad as it then was"
    return f"{fork.step}: new {what}" if what else f"{fork.step}: asked again"


def _family(run_id: str) -> tuple[_Branch, bool]:
    """The tree, and whether it is whole. It starts at the oldest run that has not been deleted."""
    mark_interrupted()
    top = _summary(run_id)
    if top is None:
        raise NotFoundError(f"Run {run_id[:8]} has been deleted.")
    seen = {top.id}
    while top.parent_id and top.parent_id not in seen and (parent := _summary(top.parent_id)):
        if not visitors.may_list(parent):
            break
        seen.add(parent.id)
        top = parent
    branches = [_Branch(top)]
    for branch in branches:
        forks = list_runs(RunFilter(parent_id=branch.run.id), limit=_MOST_RUNS)
        for run in reversed([run for run in forks if run.id == run_id or visitors.may_list(run)]):
            if len(branches) == _MOST_RUNS:
                return branches[0], False
            branch.forks.append(_Branch(run))
            branches.append(branch.forks[-1])
    return branches[0], True


def _summary(run_id: str) -> RunSummary | None:
    return next(iter(find_summaries([run_id])), None)


@lru_cache(maxsize=1024)
def _title(run_id: str) -> str:
    """What a run was forked for. It never changes, and takes the whole log to read."""
    return change_made(runs.load(run_id).spec.fork)


def _branch(branch: _Branch, current: str) -> Markup:
    run = branch.run
    title = _title(run.id) if run.parent_id else change_made(None)
    score = None if run.score is None else f"score {units.score(run.score)}"
    facts = labels.dotted(run.id[:8], score, "edited" * run.edited, simulation_words(run))
    item = elements.list_item(
        title, facts, run.shown_status, data_action=run.id, aria_current=run.id == current
    )
    forks = [_branch(each, current) for each in branch.forks]
    return tag("li", item, forks and tag("ul", forks))
