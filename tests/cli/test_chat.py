import os
import re
import select
import signal
import sys
import threading
import time

import pytest
from click.testing import CliRunner

from elroi.cli.main import elroi
from elroi.squad.writer import squad_to_yaml
from elroi.store.database import open_database
from elroi.store.listing import list_runs
from tests import ROOT
from tests.support.loopback import Fail, Say, plan
from tests.support.teams import make_squad

# Makes the terminal the child's own, so that a typed Ctrl-C becomes a signal.
LOGIN = "import os, sys; os.login_tty(os.open(sys.argv[1], os.O_RDWR)); os.execv(sys.argv[2], sys.argv[2:])"
READY = "\x1b[?2004h"


class Terminal:
    """`elroi chat` on a pseudo-terminal."""

    def __init__(self, *arguments):
        self.seen, self._read, self._bytes = "", 0, b""
        self._ours, self._theirs = os.openpty()
        command = [sys.executable, "-m", "elroi", "chat", *arguments]
        env = os.environ | {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1", "PYTHONPATH": str(ROOT)}
        login = [sys.executable, "-c", LOGIN, os.ttyname(self._theirs), *command]
        self.pid = os.posix_spawn(sys.executable, login, env, setsigdef=[signal.SIGINT])

    def expect(self, text):
        deadline = time.monotonic() + 90
        while (found := self.seen.find(text, self._read)) < 0:
            assert time.monotonic() < deadline, f"no {text!r} in {self.seen[self._read :]!r}"
            if select.select([self._ours], [], [], 0.1)[0]:
                self._bytes += os.read(self._ours, 65536)
                self.seen = self._bytes.decode(errors="ignore")
        self._read = found + len(text)

    def press(self, keys):
        os.write(self._ours, keys.encode())

    def type(self, keys):
        self.expect(READY)
        self.expect("you ›")
        self.press(keys)

    def leave(self):
        self.type("\x04")
        pid, self.pid = self.pid, None
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])

    def close(self):
        if self.pid:
            os.kill(self.pid, signal.SIGKILL)
            os.waitpid(self.pid, 0)
        os.close(self._ours)
        os.close(self._theirs)


@pytest.fixture
def team(tmp_path):
    (tmp_path / "team").mkdir()
    (tmp_path / "team" / "squad.yaml").write_text(squad_to_yaml(make_squad(("a",))), encoding="utf-8")
    return "team"


@pytest.fixture
def terminal():
    if not hasattr(os, "login_tty"):
        pytest.skip("there are no pseudo-terminals here")
    opened = []
    yield lambda *arguments: opened.append(Terminal(*arguments)) or opened[-1]
    for each in opened:
        each.close()


def test_a_conversation_at_a_keyboard(crew, team, terminal, home):
    never = threading.Event()
    controls = "\x1b]0;title\x07\x1b[31;5m\x9b2J\r"
    crew.says(
        plan=plan(("a", f"Look {controls} up")),
        a=["Found.", "Found.", Say("Slow.", hold=never), "Quick."],
        boss=[f"Long {controls}answer.", "Short.", "Resumed."],
    )
    chat = terminal(team)

    chat.type("Olá, quem é você?\r")
    chat.expect("s1 A started: Look")
    chat.expect("answer.")
    chat.type("Make it\x1b\rshorter\r")
    chat.expect("Short.")
    assert "User: Olá, quem é você?" in crew.requests("boss")[1].user
    assert "Make it\nshorter" in crew.requests("boss")[1].user

    chat.type("Take your time\r")
    crew.wait_for("a", 3)
    chat.press("\x03")
    chat.expect("Type /retry")
    assert [run.status for run in list_runs(open_database())] == ["cancelled", "accepted", "accepted"]
    chat.type("/retry\r")
    chat.expect("Resumed.")
    chat.type("half a thought\x03")
    chat.expect("Ctrl-D leaves.")
    assert chat.leave() == 0
    never.set()

    stored = list_runs(open_database())
    assert [(run.status, run.origin, run.thread_id) for run in stored] == [
        ("accepted", "chat", stored[-1].id)
    ] * 3
    assert not re.search("\x1b]0;|\x07|\x1b\\[31;5m|\x9b", chat.seen)
    assert "Traceback" not in chat.seen
    assert (home / "chat_history").stat().st_mode & 0o077 == 0


def test_the_next_chat_recalls_the_prompts_of_the_last(team, terminal):
    first = terminal(team)
    first.type("Remember me\r")
    first.expect("Accepted")
    assert first.leave() == 0

    second = terminal(team)
    second.type("Rem")
    second.expect("ember me")
    second.press("\x05\r")
    second.expect("Accepted")
    assert second.leave() == 0

    assert [run.prompt for run in list_runs(open_database())] == ["Remember me"] * 2
    assert "SIMULATED" in second.seen


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_from_a_pipe_each_line_is_a_turn(crew, team, encoding):
    lines = "Olá\r\n\r\nMais\r\n/new\r\n/etc/hosts is what?\r\n/exit\r\nNever asked"

    result = CliRunner().invoke(elroi, ["chat", team], input=lines.encode(encoding))

    assert (result.exit_code, result.stdout) == (0, "boss says 1.\nboss says 2.\nboss says 3.\n")
    assert ["User: Olá\n" in request.user for request in crew.requests("boss")] == [False, True, False]


def test_a_file_goes_with_the_next_prompt_and_a_bad_one_is_named(crew, team, tmp_path):
    (tmp_path / "first.txt").write_text("Order 11")
    (tmp_path / "my note.md").write_text("Order 22")
    lines = "One\n/new\nTwo\n/file gone.png\n/file 'my note.md'\n/file my\\ note.md\nThree\n"

    result = CliRunner().invoke(elroi, ["chat", team, "--file", "first.txt"], input=lines)

    assert [re.findall(r"Order \d+", r.user) for r in crew.requests("boss")] == [
        ["Order 11"],
        [],
        ["Order 22"],
    ]
    assert "Cannot read gone.png" in result.stderr and "comes with my note.md." in result.stderr


def test_a_failure_or_a_mistake_does_not_end_the_chat(crew, team):
    crew.says(boss=[Fail(401, "Bad key."), "Fine."])

    result = CliRunner().invoke(elroi, ["chat", team], input="/retry\n/nwe\nOne\nTwo\n")

    assert (result.exit_code, result.stdout) == (1, "Fine.\n")
    assert all(words in result.stderr for words in ("nothing to try again", "no command /nwe", "Bad key"))


@pytest.mark.parametrize(
    "flags", [["--model", "nobody=fast"], ["--var", "x=1"], ["--after", "abcd"], ["--file", "no"]]
)
def test_bad_arguments_are_refused_before_the_first_prompt(team, flags):
    result = CliRunner().invoke(elroi, ["chat", team, *flags], input="Hello\n")

    assert result.exit_code == 2
    assert "Chatting" not in result.stderr
