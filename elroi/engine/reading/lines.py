"""Reads a plan written as `agent: instruction` lines, and tells its prose from a step gone wrong."""

import re
from dataclasses import dataclass, field
from itertools import islice

from elroi.engine.plan import PlanStep, Roster, UnusableError, check_size, quoted
from elroi.text import fold

_MOST_LINES = 5000
_LONGEST_LABEL = 200
_MOST_WORDS_IN_A_NAME = 5

_MARKER = re.compile(
    r"(?:[-*+•–—>|]\s++|#{1,6}\s++)*+(?:\[[ x]\]\s++)?"
    r"(?P<number>[*_]{0,2}(?:\(?\d{1,3}[.):](?!\d)|\d{1,3}\s[-–—]|[a-z]\)"
    r"|(?:step|passo|etapa|paso|s)\s?\d{1,3}[*_]{0,2}\s?[.):–—-])(?:[*_]{1,2}(?=\s))?\s*+)?",
    re.IGNORECASE,
)
_SEPARATOR = re.compile(r"[:：](?!//)|[,，]|\s(?:[-–—→|]|[-=]>)\s")
_ASIDE = re.compile(r"\([^()]*\)")

# A label with one of these words opens a remark ("Note: …", "Sure, …"), in English or Portuguese.
_REMARKS = (
    "note notes nb ps plan goal objective summary reason reasoning rationale explanation request question "
    "context important sure ok okay yes well so first then next finally afterwards however also certainly "
    "course great alright thanks here this that these is are i we my our let "
    "nota notas obs observacao plano objetivo resumo motivo justificativa explicacao pedido pergunta "
    "contexto importante claro certo sim bem entao primeiro depois fim finalmente assim aqui segue este "
    "esta isso eu vou vamos meu nosso"
)
_REMARK_WORDS = frozenset(_REMARKS.split())


@dataclass
class _Line:
    text: str
    indent: int
    marked: bool
    numbered: bool
    body: str
    agent: str | None = None
    separator: str = ""
    instruction: list[str] = field(default_factory=list)


def steps_in_lines(text: str, roster: Roster, *, refuse_strays: bool = True) -> list[PlanStep]:
    """A step for each line that starts with a subagent's name. Each depends on all before it."""
    texts = [line for line in re.split(r"\r\n?|\n", text) if line.strip()]
    if len(texts) > _MOST_LINES:
        raise UnusableError(f"The reply has more than {_MOST_LINES:,} lines. Give only the plan, as JSON.")
    steps: list[_Line] = []
    others: list[_Line] = []
    current: _Line | None = None
    for line in (_read_line(one, roster) for one in texts):
        if line.agent:
            steps.append(current := line)
            check_size(len(steps))
        elif current and _continues(current, line):
            current.instruction.append(line.text)
            if line.indent <= current.indent and line.marked == current.marked:
                others.append(line)
        else:
            others.append(line)
            current = None
    if refuse_strays:
        for line in others:
            _refuse_if_meant_as_step(line, steps, roster)
    ids = tuple(f"s{number}" for number in range(1, len(steps) + 1))
    return [
        PlanStep(
            id=ids[at], agent=line.agent or "", instruction="\n".join(line.instruction), depends_on=ids[:at]
        )
        for at, line in enumerate(steps)
    ]


def is_in_step_line(text: str, position: int, roster: Roster) -> bool:
    """Whether what stands at this position is part of an instruction, as in `casa: Reply as {…}`."""
    start = text.rfind("\n", 0, position) + 1
    return _read_line(text[start : min(position, start + _LONGEST_LABEL)], roster).agent is not None


def _read_line(text: str, roster: Roster) -> _Line:
    stripped = text.strip()
    marker = _MARKER.match(stripped)
    body = stripped[marker.end() :] if marker else stripped
    indent = len(text) - len(text.lstrip())
    line = _Line(text.rstrip(), indent, body != stripped, bool(marker and marker["number"]), body)
    # The whole line comes second, for an agent whose own name looks like a marker, such as "S1".
    for candidate in dict.fromkeys((body, stripped)):
        # A name may itself hold a comma or a colon, so the longest one that fits wins.
        for separator in reversed(list(islice(_SEPARATOR.finditer(candidate, 0, _LONGEST_LABEL), 3))):
            label = candidate[: separator.start()]
            if not fold(_SEPARATOR.split(label)[-1]):
                continue
            if agent := roster.find(label) or roster.find(_ASIDE.sub("", label)):
                line.agent, line.separator = agent, separator[0]
                line.instruction = [_after_label(label, candidate[separator.end() :])]
                return line
    return line


def _after_label(label: str, rest: str) -> str:
    """The instruction, without the end of emphasis that began before the name, as in `**casa:** …`."""
    for mark in ("**", "__", "*", "`"):
        if label.count(mark) % 2:
            return (rest[len(mark) :] if rest.startswith(mark) else rest.removesuffix(mark)).strip()
    return rest.strip()


def _continues(step: _Line, line: _Line) -> bool:
    announces_more = not step.instruction[0] or step.instruction[0].endswith(":")
    return line.indent > step.indent or announces_more


def _refuse_if_meant_as_step(line: _Line, steps: list[_Line], roster: Roster) -> None:
    where = f"The line {quoted(line.text)}"
    if separator := _SEPARATOR.search(line.body, 0, _LONGEST_LABEL):
        label, rest = line.body[: separator.start()], line.body[separator.end() :].strip("*_ ")
        is_colon = separator[0] in ":："
        written_like_steps = is_colon or any(step.separator == separator[0] for step in steps)
        heads_like_steps = is_colon and any(not step.instruction[0] for step in steps)
        if (heads_like_steps or (rest and written_like_steps)) and _looks_like_a_name(label):
            raise roster.unknown(label.strip("*_` "), where)
    if not steps:
        return
    labels = (fold(label) for label in line.body[:_LONGEST_LABEL].split(":")[:-1][:2])
    names_an_agent = not line.body.rstrip("*_").endswith(":") and any(
        f" {label}".endswith(f" {name}") for label in labels for name in roster.by_folded_name
    )
    if names_an_agent or (line.numbered and any(step.numbered for step in steps)):
        raise UnusableError(
            f"{where} looks like a step, but does not start with its agent. "
            f"Give each step to one of: {', '.join(roster.ids)}."
        )


def _looks_like_a_name(label: str) -> bool:
    label = _ASIDE.sub("", label).strip("*_` ")
    words = fold(label).split()
    if not words or len(words) > _MOST_WORDS_IN_A_NAME or (words[-1].isdigit() and len(words) == 1):
        return False
    if len(words) > 1 and (label.istitle() or " " not in label):
        return words[-1] not in _REMARK_WORDS
    return _REMARK_WORDS.isdisjoint(words)
