"""An experiment of 4 variants × 25 cases × 3 trials, against the ideal time for its concurrency limit.

A run is four calls in a row: a plan, a step, the answer and a verdict. Ideally, a run starts the instant that
another ends and takes its calls' time and nothing more. Each size runs in a process of its own, for its peak.
"""

import json
import math
import os
import subprocess
import sys
import time
from pathlib import Path

import click

from benchmarks.memory import peak_mib
from benchmarks.server import MODEL, Behaviour, model_server
from benchmarks.workload import PROMPT, write_squad

VARIANTS, CASES, TRIALS = 4, 25, 3
CALLS_A_RUN = 4


def measure(cases: int, concurrency: int) -> dict[str, float]:
    """From the start to the verdict. Imports are timed apart, since they do not grow with the experiment."""
    began = time.perf_counter()
    from elroi.experiments import control, designer, queries
    from elroi.models.client import open_models
    from elroi.squad.cases import Case
    from elroi.squad.loader import load_squad

    squad, model_client = load_squad(write_squad(Path(os.environ["ELROI_HOME"]), judged=True)), open_models()
    model_client.warm([f"openai/{MODEL}"])
    contestants = [designer.with_model(squad, f"openai/{MODEL}")] * VARIANTS
    prompts = [Case(prompt=f"{number}. {PROMPT}") for number in range(cases)]
    ready, cpu = time.perf_counter(), time.process_time()

    work = control.start(
        designer.design(squad, contestants, prompts, model_client, trials=TRIALS),
        prompts,
        concurrency=concurrency,
    )
    work.wait()
    result = queries.load(work.id)
    if result.verdict.call is None or any(summary.passed != cases * TRIALS for summary in result.summaries):
        raise SystemExit(f"Not every run passed. {result.experiment.note}")
    peak = peak_mib()
    return {
        "imports": ready - began,
        "seconds": time.perf_counter() - ready,
        "cpu": time.process_time() - cpu,
        "peak": peak,
    }


@click.command(help=__doc__)
@click.option("--concurrency", default=8, show_default=True, help="The most runs at once.")
@click.option("--cases", multiple=True, type=int, default=[CASES], show_default=True)
@click.option("--call-seconds", default=0.2, show_default=True, help="How long the server takes over a call.")
@click.option("--child", is_flag=True, hidden=True)
def main(concurrency: int, cases: tuple[int, ...], call_seconds: float, child: bool) -> None:
    if child:
        print(json.dumps(measure(cases[0], concurrency)))
        return
    print("| cases | runs | ideal, s | took, s | over ideal | CPU a run, ms | imports, s | peak MiB |")
    print("|---" * 8 + "|")
    for size in cases:
        command = [sys.executable, "-m", "benchmarks.compare", "--child", f"--cases={size}"]
        with model_server(Behaviour(seconds=call_seconds, steps=1)) as env:
            found = json.loads(subprocess.check_output([*command, f"--concurrency={concurrency}"], env=env))
        runs = VARIANTS * size * TRIALS
        ideal = math.ceil(runs / concurrency) * CALLS_A_RUN * call_seconds
        print(
            f"| {size} | {runs:,} | {ideal:.1f} | {found['seconds']:.1f} | {found['seconds'] / ideal:.2f} "
            f"| {found['cpu'] / runs * 1000:.0f} | {found['imports']:.1f} | {found['peak']:.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
