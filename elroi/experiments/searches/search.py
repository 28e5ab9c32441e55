"""What a search is: its settings and algorithm, its result, and its plan with an estimate."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Generic, TypeVar

from pydantic import BaseModel, Field

from elroi.experiments import designer
from elroi.models.client import ModelClient
from elroi.models.interface import Usage
from elroi.squad.cases import Case
from elroi.squad.schema import Part, Squad
from elroi.text import units
from elroi.trace.experiment import Design, Status

if TYPE_CHECKING:
    from elroi.experiments.searches.lab import Lab

_QUESTION = Usage(input_tokens=3000, output_tokens=500)


class SearchResult(BaseModel):
    """What every search's JSON holds. A subclass gives each field a default: a search may end with no findings."""

    id: str = Field("", description="The search's id, which resumes it.")
    status: Status = Field("running", description="Anything but `done` means that the findings are partial.")
    note: str = Field("", description="Why it ended early.")
    simulated: bool = Field(False, description="No model was called.")
    scripted: bool = Field(False, description="Some of its replies come from the squad's `simulated.yaml`.")
    runs: int = Field(0, description="Runs of the squad, forks included.")
    calls: int = Field(0, description="Every call to a model, whoever made it.")
    tokens: int = 0
    cost: float | None = Field(
        None, description="Of all those calls, in dollars. Null if a price is unknown."
    )


R = TypeVar("R", bound=SearchResult)


@dataclass(frozen=True)
class Workload:
    """How much a search is likely to do."""

    runs: int
    share: float = 1
    """What one of them costs, as a share of a whole graded run of the design's variants. A fork costs less."""
    questions: int = 0
    """To the first of its `models`."""


class Search(Part, ABC, Generic[R]):
    """A search's settings, which are stored, and its algorithm. The module `kind` in this package defines it.

    A resumed search runs again from its start, and the lab answers from the store. So `run` must go the same way
    whenever it has the same answers: it seeds its random numbers, and never reads the clock or a file.
    """

    kind: ClassVar[str]
    result: ClassVar[type[SearchResult]]

    source: str = ""
    """The squad's file, in a search whose findings can be saved there."""

    @property
    def models(self) -> Sequence[str]:
        """The resolved names of the models that it calls beside those of its design."""
        return ()

    @abstractmethod
    def workload(self, design: Design, cases: Sequence[Case]) -> Workload: ...

    @abstractmethod
    def run(self, lab: Lab) -> R:
        """Return the findings. The lab raises `Halt` at a stop, at the cap and in an outage: let that pass."""


@dataclass(frozen=True)
class Plan(Generic[R]):
    """A search that is ready to start. Nothing is stored or spent yet."""

    search: Search[R]
    design: Design
    """Its first variant is the squad as it is. Its judge grades every run."""
    cases: Sequence[Case]
    about: str = ""

    def estimate(self, client: ModelClient) -> str:
        """Return its likely size and cost, in a sentence."""
        work, design = self.search.workload(self.design, self.cases), self.design
        sizes = [units.plural(work.runs, "run")] * bool(work.runs or not work.questions)
        sizes += [units.plural(work.questions, "question")] * bool(work.questions)
        size = f"About {units.listed(sizes)}"
        if design.simulated:
            return f"{size}, all simulated: no model is called."
        if unpriced := unpriced_models(self.search, design, client):
            return f"{size}. The cost is unknown, since there is no price for {units.listed(unpriced)}."
        each = designer.estimate(design, self.cases, client).run_costs if work.runs else None
        cost = work.runs * work.share * sum(each) / len(each) if each else 0
        cost += sum(work.questions * (client.cost(model, _QUESTION) or 0) for model in self.search.models[:1])
        return f"{size}, at roughly {units.cost(cost)}."


def source_of(squad: Squad) -> str:
    return str(squad.source.absolute()) if squad.source else ""


def unpriced_models(search: Search[R], design: Design, client: ModelClient) -> list[str]:
    models = dict.fromkeys((*designer.models_of(design), *search.models))
    return [] if design.simulated else [model for model in models if not client.priced(model)]
