"""Has a model score an experiment's stored answers again. No squad runs again."""

import asyncio
from collections.abc import Iterator
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import partial

from elroi.errors import ElroiError, NotFoundError
from elroi.experiments.driver import WorkLimits
from elroi.experiments.grading import Grader, GradingStopped, NoVerdict, Scorer
from elroi.experiments.result import Comparison
from elroi.experiments.trials import attempt_of, turns_of
from elroi.experiments.work import BEAT_SECONDS, Work
from elroi.models.client import ModelClient
from elroi.service import background
from elroi.service.case_files import files_of
from elroi.service.conversations import trimmed
from elroi.store import trials
from elroi.store.database import Database, patiently
from elroi.store.reading import load_run
from elroi.text import units
from elroi.trace import events
from elroi.trace.experiment import HALTING, Rescore, Trial
from elroi.trace.fold import fold
from elroi.trace.outcome import first_attempt
from elroi.trace.spec import RunSpec
from elroi.trace.trace import ROOT, Attempt


class Rejudging(Work):
    """Scores the stored answers that this judge has not scored yet, within the experiment's spending cap."""

    failed = None

    def __init__(
        self,
        database: Database,
        result: Comparison,
        model: str,
        model_client: ModelClient,
        limits: WorkLimits,
    ) -> None:
        """Prepare the work. `result` has the criteria and cases to judge by, and the name that the scores go under."""
        super().__init__(database, result.experiment.id)
        self.judge, self._result, self._limits = result.judge, result, limits
        budget = self._side_budget(limits.max_cost)
        criteria = result.design.shared_criteria
        self._grader = Grader(model, model_client, criteria, experiment=self.id, budget=budget, again=True)
        self._future: Future[None] | None = None
        self._missed = 0
        self._why = ""

    def _work(self) -> tuple[None, str]:
        scored = trials.load_rescores(self._database, self.id, self.judge)
        stored = trials.load_trials(self._database, self.id)
        todo = [t for t in stored if t.answered and t.outcome != "edited" and t.run_id not in scored]
        self._future = background.submit(self._judge_all(iter(todo)))
        while not wait([self._future], timeout=BEAT_SECONDS).done:
            if self._asked_to_stop():
                self._abandon()
                return None, ""
        self._future.result()
        missed = units.plural(self._missed, "answer")
        return None, self._why and f"{self.judge} could not score {missed}. {self._why}"

    def _abandon(self) -> None:
        if self._future:
            self._future.cancel()

    async def _judge_all(self, todo: Iterator[Trial]) -> None:
        async def work() -> None:
            for trial in todo:
                try:
                    rescore, scripted = await self._rescore(trial)
                except ElroiError as error:
                    self._missed, self._why = self._missed + 1, str(error)
                    if _holds_for_all(error):
                        self._missed += sum(1 for _ in todo)
                else:
                    save = partial(
                        trials.save_rescore, self._database, self.judge, rescore, scripted=scripted
                    )
                    await asyncio.to_thread(patiently, save)

        await asyncio.gather(*(work() for _ in range(self._limits.concurrency)))

    async def _rescore(self, trial: Trial) -> tuple[Rescore, bool]:
        """Return a trial's new scores, and whether a verdict behind them is scripted."""
        first, final = await asyncio.to_thread(patiently, partial(self._attempts, trial))
        scorer = Scorer(self._result.cases[trial.case_index], self._grader)
        verdict = await scorer.verdict(final)
        first_score = (await scorer.verdict(first)).score if first else None
        rescore = Rescore(trial.run_id, first_score, verdict.score, verdict.feedback, scorer.spent.cost)
        return rescore, scorer.scripted

    def _attempts(self, trial: Trial) -> tuple[Attempt | None, Attempt]:
        """Return a trial's first and final attempts. Of a run that is deleted or has gone on, the answer is left."""
        design, case = self._result.design, self._result.cases[trial.case_index]
        with suppress(NotFoundError):
            trace = load_run(self._database, trial.run_id)
            if (final := attempt_of(trace, trial)) and len(trace.root.attempts) == trial.attempts:
                return first_attempt(trace) or final, final
        ((_, text),) = trials.with_texts(self._database, [trial])
        conversation = trimmed(turns_of(case), thread=trial.run_id)
        spec = RunSpec(
            squad=design.variants[trial.variant].squad,
            prompt=case.prompt,
            files=files_of(case).files,
            conversation=conversation,
        )
        root = fold([events.RunCreated(run_id=trial.run_id, spec=spec, seq=1, at=0)]).root
        final = Attempt(
            root, trial.attempts, (), 0, answer=events.Answered(execution=ROOT, output=text.answer)
        )
        return final if trial.attempts == 1 else None, final


def _holds_for_all(error: ElroiError) -> bool:
    """Whether the reason that one answer got no score holds for every other answer too."""
    return isinstance(error, GradingStopped) or (
        isinstance(error, NoVerdict) and error.failure.kind in HALTING
    )
