"""Each limit refuses its input in a process that has 1 GB of memory and a few seconds of CPU."""

import json
import resource
import subprocess
import sys

import pytest

from elroi.service.runs import load
from tests.support.loopback import Say, plan

ONE_AGENT = "name: One\nagents: [{name: a}]\n"
ALIASES = "".join(f"x-{n + 1}: &l{n + 1} [{', '.join([f'*l{n}'] * 9)}]\n" for n in range(12))
LEVELS = [{"name": f"m{n}", "subagents": [f"m{n + 1}"]} for n in range(9)] + [{"name": "m9"}]
MANY = [{"name": "boss", "subagents": [f"a{n}" for n in range(200)]}] + [
    {"name": f"a{n}"} for n in range(200)
]
RUN = ("run", "squad.yaml", "-", "--json")


def capped(*arguments, input="Go."):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

    command = [sys.executable, "-m", "elroi", *arguments]
    return subprocess.run(command, input=input, capture_output=True, text=True, preexec_fn=cap)


@pytest.mark.parametrize(
    ("squad", "arguments", "prompt", "limit"),
    [
        (ONE_AGENT + "# " + "x" * 5 * 2**20, RUN, "Go.", "5 MB"),
        (ONE_AGENT + "x-0: &l0 [lol]\n" + ALIASES, RUN, "Go.", "5 MB"),
        (json.dumps({"name": "Many", "agents": MANY}), RUN, "Go.", "200"),
        (json.dumps({"name": "Deep", "agents": LEVELS}), RUN, "Go.", "8"),
        (ONE_AGENT, RUN, "é" * 600_000, "1 MB"),
        (ONE_AGENT, ("test", "squad.yaml", "--cases", "cases.txt"), "", "10,000"),
    ],
    ids=["file", "aliases", "agents", "levels", "prompt", "cases"],
)
def test_input_past_a_limit_is_refused_and_the_limit_named(tmp_path, squad, arguments, prompt, limit):
    (tmp_path / "squad.yaml").write_text(squad)
    (tmp_path / "cases.txt").write_text("".join(f"Prompt {n}\n" for n in range(10_001)))

    done = capped(*arguments, input=prompt)

    assert (done.returncode, done.stdout, "Traceback" in done.stderr) == (2, "", False)
    assert limit in done.stderr


def test_a_plan_of_too_many_steps_runs_none_of_them(server, tmp_path):
    (tmp_path / "squad.yaml").write_text("name: Two\nagents: [{name: boss, subagents: [a]}, {name: a}]\n")
    server.use("openai").respond(Say([plan(*(("a", f"Part {n}") for n in range(51))).text]))

    done = capped(*RUN)

    trace = load(json.loads(done.stdout)["request_id"])
    assert (done.returncode, {request.kind for request in server.requests}) == (1, {"plan"})
    assert "50" in trace.failure.message
