"""Follows the guide "Your first squad": writes its files, runs its commands, and looks for what it shows."""

import re
import shlex
from pathlib import Path

from click.testing import CliRunner

from elroi.cli.main import elroi
from tests import ROOT


def test_every_step_of_the_guide_does_what_it_says(home):
    guide, printed, commands = (ROOT / "docs/first-squad.md").read_text("utf-8"), "", 0
    for language, block in re.findall(r"```(\w+)\n(.*?)```", guide, re.DOTALL):
        if language == "text":
            assert block.strip() in printed
        elif language == "sh":
            for line in block.splitlines():
                run_id = "".join(re.findall(r"Run (\S+) of", printed)[:1])
                result = CliRunner().invoke(elroi, shlex.split(line.replace("RUN_ID", run_id))[1:])
                printed, commands = result.output, commands + 1
                assert result.exit_code == 0 and "Warning" not in printed, printed
        else:
            file = Path(block.splitlines()[0].removeprefix("# ").replace("ELROI_HOME", str(home)))
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(block, "utf-8")
    assert commands == 6
