"""The squad that the benchmarks run: a manager whose every step goes to `worker`."""

from pathlib import Path

from benchmarks.server import MODEL

PROMPT = "Write a short report on the harbour."
MANAGER = "You manage a team that writes reports."
WORKER = "You write one part of a report."


def write_squad(folder: Path, *, judged: bool = False) -> Path:
    """Writes the squad `bench` under a folder of squads, and gives its own folder."""
    squad = folder / "bench"
    squad.mkdir(parents=True, exist_ok=True)
    (squad / "squad.yaml").write_text(
        f"""\
name: Bench
model: openai/{MODEL}
quality_gate: {f"{{judge: openai/{MODEL}}}" if judged else "false"}
agents:
  - {{id: manager, name: Manager, description: {MANAGER}, subagents: [worker]}}
  - {{id: worker, name: Worker, description: {WORKER}}}
""",
        encoding="utf-8",
    )
    return squad
