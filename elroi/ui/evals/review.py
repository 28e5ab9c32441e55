"""The review queue, which takes one key for each run, and the complaints that can become cases."""

from dataclasses import dataclass, field

import streamlit as st

from elroi.analysis import labels
from elroi.errors import InputError, NotFoundError
from elroi.render import elements, markdown
from elroi.render.html import Markup, join, tag
from elroi.service import feedback, runs
from elroi.service.feedback import Rated
from elroi.service.history import RunFilter
from elroi.squad.cases import Case
from elroi.text import clipped, excerpt, units
from elroi.trace.feedback import MAX_COMMENT_CHARACTERS
from elroi.trace.outcome import final_answer, score_text, why_unanswered
from elroi.trace.trace import Trace
from elroi.ui import actions, components, links, session
from elroi.ui.compare.columns import REST_IN_RUN
from elroi.ui.evals.extension import make_case, said_html
from elroi.ui.evals.subject import Subject

_SHOWN_CHARACTERS = 20_000
_COMPLAINTS_AT_ONCE = 10


@dataclass
class _Queue:
    """Where this session is in one squad's queue."""

    current: str | None = None
    """It stays on the screen until it is dealt with, whatever runs arrive meanwhile."""
    seen: list[str] = field(default_factory=list)
    """The runs that were rated or skipped, oldest first."""
    last: str = ""
    """What came of the latest one."""
    complaints_shown: int = _COMPLAINTS_AT_ONCE

    def rate(self, run_id: str, good: bool, as_case: bool = False) -> None:
        given = feedback.give(run_id, good, st.session_state.get(_comment_key(run_id)))
        # The score is told only now, so that it cannot sway the rating.
        self._leave(
            run_id, f"You found run {run_id[:8]} {given.word}. The judge: {score_text(runs.load(run_id))}."
        )
        if as_case:
            make_case(run_id)

    def skip(self, run_id: str) -> None:
        self._leave(run_id, f"You skipped run {run_id[:8]}.")

    def back(self) -> None:
        self.current, self.last = self.seen.pop(), ""

    def start_again(self) -> None:
        self.seen, self.last = [], ""

    def show_more(self) -> None:
        self.complaints_shown += _COMPLAINTS_AT_ONCE

    def _leave(self, run_id: str, outcome: str) -> None:
        self.seen.append(run_id)
        self.current, self.last = None, outcome


def draw(subject: Subject) -> None:
    queue: _Queue = st.session_state.setdefault(f"evals.review.{subject.squad.id}", _Queue())
    left, right = st.columns([3, 2], gap="large")
    with left, components.error_boundary():
        _queue(subject.squad.id, queue)
    with right, components.error_boundary():
        _complaints(subject, queue)


def _queue(squad_id: str, queue: _Queue) -> None:
    run_id = queue.current = queue.current or feedback.next_to_review(squad_id, queue.seen)
    waiting = feedback.count_to_review(squad_id, queue.seen)
    components.html(elements.heading(f"{units.plural(waiting, 'run')} to review", queue.last))
    if run_id or queue.seen:
        _keys(queue, run_id)
    if run_id is None:
        components.empty_state("Nothing to review", "New runs and others' complaints come here.", "done_all")
        if skipped := feedback.count_to_review(squad_id):
            with st.container(horizontal_alignment="center"):
                label = f"Review the {skipped:,} that you skipped"
                actions.button(label, key="evals.review.again", on_click=queue.start_again)
        return
    try:
        trace = session.run(run_id)
    except NotFoundError:
        queue.current = None
        st.rerun()
    own = feedback.given_by(run_id)
    st.text_input(
        "Comment",
        own.comment if own else "",
        key=_comment_key(run_id),
        placeholder="A comment, if you have one. Then press Tab, and a key.",
        max_chars=MAX_COMMENT_CHARACTERS,
        label_visibility="collapsed",
    )
    components.html(_run_html(trace))
    links.run_link(run_id)


def _keys(queue: _Queue, run_id: str | None) -> None:
    keys = (
        ("good", "Good", "G", queue.rate, (run_id, True)),
        ("bad", "Bad", "B", queue.rate, (run_id, False)),
        ("case", "Bad, make a case", "M", queue.rate, (run_id, False, True)),
        ("skip", "Skip", "S", queue.skip, (run_id,)),
        ("back", "Back", "Left", queue.back, ()),
    )
    with st.container(horizontal=True, gap="xsmall"):
        for name, label, shortcut, action, arguments in keys:
            actions.button(
                label,
                key=f"evals.review.{name}",
                state=(run_id, len(queue.seen)),
                shortcut=shortcut,
                disabled=not (queue.seen if name == "back" else run_id),
                on_click=action,
                args=arguments,
            )


def _comment_key(run_id: str) -> str:
    return f"evals.review.comment.{run_id}"


def _run_html(trace: Trace) -> Markup:
    turns = trace.spec.conversation.turns if trace.spec.conversation else ()
    earlier = [(tag("b", excerpt(turn.request, 300)), tag("p", excerpt(turn.answer, 600))) for turn in turns]
    prompt, answer = clipped(trace.spec.prompt, _SHOWN_CHARACTERS, REST_IN_RUN), final_answer(trace)
    answer = answer and clipped(answer, _SHOWN_CHARACTERS, REST_IN_RUN)
    facts = labels.dotted(session.when(trace.created_at), f"run {trace.run_id[:8]}")
    return tag(
        "article.el-card.ev-run",
        tag("div.el-row", elements.simulation(trace), elements.muted(facts)),
        tag("div.el-said", said_html(feedback.of_run(trace.run_id))),
        tag("details", tag("summary", units.plural(len(turns), "earlier turn")), earlier) if turns else "",
        tag("h3", "Prompt"),
        markdown.plain(prompt),
        tag("h3", "Answer" if trace.status == "accepted" else "Answer, which was not accepted"),
        elements.prose(answer) if answer is not None else elements.muted(why_unanswered(trace)),
        data_review=trace.run_id,
    )


def _complaints(subject: Subject, queue: _Queue) -> None:
    found = feedback.list_rated(RunFilter(squad_id=subject.squad.id, good=False))
    components.html(elements.heading(units.plural(len(found), "complaint"), "Newest first." * bool(found)))
    if not found:
        components.blank("A thumbs-down shows here, and one click makes it a case.")
    try:
        cases = subject.cases
    except InputError as error:
        components.problem(error)
        cases = []
    for each in found[: queue.complaints_shown]:
        _complaint(each, cases)
    if len(found) > queue.complaints_shown:
        actions.button("Show older ones", key="evals.complaints.more", on_click=queue.show_more, repeat=True)


def _complaint(rated: Rated, cases: list[Case]) -> None:
    run = rated.run
    comments = [each.comment for each in feedback.complaints(run.id) if each.comment]
    with st.container(border=True, gap="xsmall", key=f"ev-complaint-{run.id}"):
        said = join(tag("p.ev-comment", excerpt(comment, 400)) for comment in comments[:3])
        facts = tag("div.el-row", elements.simulation(run), elements.muted(session.when(rated.feedback.at)))
        components.html(tag("div.ev-complaint", facts, tag("b", run.prompt), said))
        with st.container(horizontal=True, vertical_alignment="center"):
            if feedback.is_among(feedback.case_of(runs.load(run.id)), cases):
                components.html(elements.badge("Is a case", "good", "check"), width="content")
            else:
                actions.button(
                    "Make a case",
                    key=f"evals.complaint.{run.id}",
                    icon=":material/playlist_add:",
                    on_click=make_case,
                    args=(run.id,),
                )
            links.run_link(run.id)
