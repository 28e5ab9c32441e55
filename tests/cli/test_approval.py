import json
import os
import re
import subprocess
import sys

import pytest
from click.testing import CliRunner

from elroi.cli.main import elroi
from tests import ROOT

RUN = ["run", str(ROOT / "squads/triage"), "Refund order 1001."]


def invoke(*arguments, **options):
    return CliRunner().invoke(elroi, arguments, **options)


@pytest.mark.parametrize(("flag", "said"), [("--approve", "refunded $49"), ("--deny", "not approved")])
def test_a_pipe_leaves_the_run_paused_until_it_is_decided(flag, said):
    started = invoke(*RUN, input="a\n")
    run_id = re.search(r"`elroi resume (\w+) --approve`", started.stderr)[1]

    assert (started.exit_code, started.stdout) == (0, "")
    assert '{"order_id": "1001", "amount_usd": 49}' in started.stderr
    assert "wants to call demo_refund" in invoke("show", run_id).stdout
    assert invoke("resume", run_id, "--approve", "--deny").exit_code == 2
    assert invoke("resume", run_id).stdout == ""
    assert json.loads(invoke("show", run_id, "--json").stdout)["status"] == "paused"

    assert said in invoke("resume", run_id, flag).stdout
    assert "no tool call waits" in invoke("resume", run_id, flag).stderr


def test_a_terminal_asks_until_it_gets_an_answer():
    ours, theirs = os.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    with subprocess.Popen([sys.executable, "-m", "elroi", *RUN], **streams) as process:
        os.write(ours, b"what?\na\n")
        try:
            assert process.wait(120) == 0
        finally:
            process.kill()
    seen = os.read(ours, 65536).decode()
    os.close(ours)
    os.close(theirs)

    assert seen.count("Approve (a), deny (d)") == 2
    assert "refunded $49" in seen
