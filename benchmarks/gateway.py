"""What the gateway adds to a run of three 200 ms calls (plan, step, answer), alone and with 100 at once.

The model server, the gateway and this client are three processes. The same runs are made in process with
`elroi.arun`, which records them too, and through the gateway, in shuffled rounds.
"""

import argparse
import asyncio
import os
import random
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx2

import elroi
from benchmarks.server import Behaviour, model_server
from benchmarks.workload import PROMPT, write_squad
from elroi.gateway.tokens import issue_token, load_secret
from elroi.store.database import open_database
from elroi.store.listing import list_runs

AT_ONCE = 100
GOAL = 1.05

Way = Callable[[], Awaitable[str]]
"""Makes one run, and gives its id."""


@contextmanager
def gateway(squads: Path) -> Iterator[str]:
    command = [sys.executable, "-m", "elroi", "serve", "--port", "0", "--squads", str(squads)]
    log = squads / "gateway.log"
    with log.open("w") as file, subprocess.Popen(command, stderr=file) as process:
        try:
            while not (address := re.search(r"http://\S+ ", log.read_text())):
                if process.poll() is not None:
                    sys.exit(log.read_text())
                time.sleep(0.05)
            yield address[0].strip()
        finally:
            process.terminate()


async def compare(ways: dict[str, Way], together: int, rounds: int, answered: list[str]) -> float:
    """The median, over the rounds, of the gateway's time over the time in process."""
    seconds: dict[str, list[float]] = {name: [] for name in ways}
    shuffler = random.Random(0)
    for _ in range(rounds + 1):
        for name in shuffler.sample(list(ways), len(ways)):
            began = time.perf_counter()
            answered += await asyncio.gather(*(ways[name]() for _ in range(together)))
            seconds[name].append(time.perf_counter() - began)
    # The first round opens connections and imports.
    direct, served = seconds["in process"][1:], seconds["gateway"][1:]
    ratios = sorted(through / without for through, without in zip(served, direct, strict=True))
    print(
        f"{together:>3} at once: in process {statistics.median(direct) * 1000:.0f} ms, gateway "
        f"{statistics.median(served) * 1000:.0f} ms, ratio {statistics.median(ratios):.3f} "
        f"(from {ratios[0]:.3f} to {ratios[-1]:.3f} in {rounds} rounds)"
    )
    return statistics.median(ratios)


async def measure(folder: Path, url: str, rounds: int) -> None:
    squad = elroi.load_squad(folder)
    headers = {"Authorization": f"Bearer {issue_token(load_secret(), 'benchmark', 3600)}"}
    limits = httpx2.Limits(max_connections=AT_ONCE, max_keepalive_connections=AT_ONCE)
    async with httpx2.AsyncClient(headers=headers, limits=limits, timeout=300, trust_env=False) as client:

        async def direct() -> str:
            return (await elroi.arun(squad, PROMPT)).request_id

        async def served() -> str:
            reply = await client.post(f"{url}/v1/squads/{squad.id}/run", json={"input": PROMPT})
            return str(reply.raise_for_status().json()["request_id"])

        ways: dict[str, Way] = {"in process": direct, "gateway": served}
        answered: list[str] = []
        ratio = await compare(ways, 1, rounds, answered)
        await compare(ways, AT_ONCE, max(1, rounds // 6), answered)
    stored = list_runs(open_database(), limit=None)
    whole = {run.id for run in stored if (run.status, run.calls) == ("accepted", 3)}
    lost = len(answered) - len(whole.intersection(answered))
    print(
        f"The gateway adds {ratio - 1:.1%} to one run: the goal of 5% is {'met' if ratio < GOAL else 'MISSED'}."
    )
    print(f"{len(answered)} runs asked for, {len(stored)} stored, {lost} lost.")
    if lost or len(stored) != len(answered):
        sys.exit(1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=30)
    rounds = parser.parse_args().rounds
    with model_server(Behaviour(steps=1)) as env:
        os.environ.clear()
        os.environ.update(env)
        home = Path(env["ELROI_HOME"])
        (home / "config.yaml").write_text(f"providers: {{openai: {{max_concurrency: {AT_ONCE}}}}}")
        folder = write_squad(home / "squads")
        with gateway(folder.parent) as url:
            asyncio.run(measure(folder, url, rounds))


if __name__ == "__main__":
    main()
