"""An experiment's finished trials, and other judges' scores."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, fields

from sqlalchemy import func, or_, select

from elroi.store.database import Database
from elroi.store.feedback import standing
from elroi.store.listing import IS_SIDE
from elroi.store.projection import cell
from elroi.store.tables import rescores, runs, trials
from elroi.trace.experiment import Rescore, Trial, TrialText

_AT_ONCE = 200


def save_trials(database: Database, experiment_id: str, results: Sequence[tuple[Trial, TrialText]]) -> None:
    rows = [
        {"experiment_id": experiment_id, **asdict(trial), **{k: cell(v) for k, v in asdict(text).items()}}
        for trial, text in results
    ]
    for row in rows:
        del row["mark"]
    database.change(database.insert_new(trials), rows)


def load_trials(database: Database, experiment_id: str, run_ids: Sequence[str] | None = None) -> list[Trial]:
    names = (field.name for field in fields(Trial))
    query = select(*(standing(trials.c.run_id) if name == "mark" else trials.c[name] for name in names))
    query = query.where(
        trials.c.experiment_id == experiment_id if run_ids is None else trials.c.run_id.in_(run_ids)
    )
    rows = database.rows(query.order_by(trials.c.case_index, trials.c.variant, trials.c["repeat"]))
    return [Trial(*row) for row in rows]


def with_texts(
    database: Database, wanted: Sequence[Trial], judge: str | None = None
) -> Iterator[tuple[Trial, TrialText]]:
    """Yield trials with their texts, read a few at a time. With `judge`, the feedback is that model's."""
    feedback = trials.c.feedback if judge is None else func.coalesce(rescores.c.feedback, "")
    source = trials.outerjoin(rescores, (rescores.c.run_id == trials.c.run_id) & (rescores.c.judge == judge))
    query = select(trials.c.run_id, trials.c.answer, feedback, trials.c.reason).select_from(source)
    for start in range(0, len(wanted), _AT_ONCE):
        some = wanted[start : start + _AT_ONCE]
        rows = database.rows(query.where(trials.c.run_id.in_([trial.run_id for trial in some])))
        texts = {run_id: TrialText(*rest) for run_id, *rest in rows}
        yield from ((trial, texts[trial.run_id]) for trial in some if trial.run_id in texts)


def count_passed(database: Database, experiment_ids: Sequence[str]) -> dict[str, int]:
    """How many runs of each of these experiments passed. One with none is left out."""
    passed = (trials.c.experiment_id.in_(experiment_ids), trials.c.outcome == "passed")
    query = select(trials.c.experiment_id, func.count()).where(*passed).group_by(trials.c.experiment_id)
    return {row[0]: row[1] for row in database.rows(query)}


def spent(database: Database, experiment_id: str) -> float:
    """The known cost of its runs in dollars, those that were stopped halfway included."""
    finished = select(func.sum(trials.c.cost)).where(trials.c.experiment_id == experiment_id)
    total: float = database.scalar(finished) or 0.0
    return (
        total + sum(unfinished_runs(database, experiment_id).values()) + spent_aside(database, experiment_id)
    )


def spent_aside(database: Database, experiment_id: str) -> float:
    """The known cost of its side runs, such as the grader's."""
    query = select(func.sum(runs.c.cost)).where(runs.c.experiment_id == experiment_id, IS_SIDE)
    return database.scalar(query) or 0.0


def drop_trials(database: Database, run_ids: Sequence[str]) -> None:
    """Forget the results of these runs, so that they can be given new ones."""
    with database.write() as connection:
        for start in range(0, len(run_ids), _AT_ONCE):
            connection.execute(trials.delete().where(trials.c.run_id.in_(run_ids[start : start + _AT_ONCE])))


def ended_elsewhere(database: Database, experiment_id: str) -> dict[str, bool]:
    """The runs that have ended with no result, or have gone on since a failed one; each with whether it has one."""
    gone_on = trials.c.outcome.in_(("outage", "error")) & (
        runs.c.input_tokens + runs.c.output_tokens > trials.c.input_tokens + trials.c.output_tokens
    )
    query = select(runs.c.id, trials.c.run_id).outerjoin(trials, trials.c.run_id == runs.c.id)
    query = query.where(runs.c.experiment_id == experiment_id, runs.c.parent_id.is_(None), ~IS_SIDE)
    query = query.where(runs.c.status.in_(("accepted", "failed")), or_(trials.c.run_id.is_(None), gone_on))
    return {run_id: trial is not None for run_id, trial in database.rows(query)}


def unfinished_runs(database: Database, experiment_id: str) -> dict[str, float]:
    """The runs that began and have no result yet, each with its known cost when it last came to rest."""
    has_result = select(trials.c.run_id).where(trials.c.run_id == runs.c.id).exists()
    # A fork of a trial's run is somebody's own work.
    query = select(runs.c.id, runs.c.cost).where(
        runs.c.experiment_id == experiment_id, runs.c.parent_id.is_(None), ~IS_SIDE, ~has_result
    )
    return {run_id: cost or 0.0 for run_id, cost in database.rows(query)}


def count_answered(database: Database, experiment_id: str) -> int:
    scored = (
        trials.c.experiment_id == experiment_id,
        trials.c.answered,
        trials.c.outcome != "edited",
    )
    return database.scalar(select(func.count()).where(*scored)) or 0


def save_rescore(database: Database, judge: str, rescore: Rescore, *, scripted: bool) -> None:
    """Store another judge's scores. A scripted verdict marks its trial, which outlasts the judge's run."""
    row = asdict(rescore) | {"judge": judge, "feedback": cell(rescore.feedback)}
    with database.write() as connection:
        connection.execute(database.insert_new(rescores), row)
        if scripted:
            connection.execute(trials.update().where(trials.c.run_id == rescore.run_id).values(scripted=True))


def load_rescores(database: Database, experiment_id: str, judge: str) -> dict[str, Rescore]:
    query = select(*(rescores.c[field.name] for field in fields(Rescore))).join(trials)
    query = query.where(trials.c.experiment_id == experiment_id, rescores.c.judge == judge)
    return {row.run_id: Rescore(*row) for row in database.rows(query)}


def other_judges(database: Database, experiment_id: str) -> dict[str, int]:
    """Each model that has judged the stored answers again, and how many of them."""
    query = select(rescores.c.judge, func.count()).join(trials).where(trials.c.experiment_id == experiment_id)
    rows = database.rows(query.group_by(rescores.c.judge).order_by(rescores.c.judge))
    return {row[0]: row[1] for row in rows}
