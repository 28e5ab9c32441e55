"""`elroi` commands as processes of their own, forked from one that has done the imports.

Importing is most of what a server costs a test. Tests of starting itself use `subprocess`.
"""

import atexit
import multiprocessing
import os
import signal
import sys
from functools import cache
from multiprocessing import forkserver
from pathlib import Path
from types import ModuleType
from unittest import mock

from tests import ROOT

_IMPORTED = [
    __name__,
    *("dbos", "genai_prices", "openai.resources.chat", "openai.resources.responses", "pandas", "psycopg"),
    *("elroi.api", "elroi.cli.main", "elroi.ui.server", "elroi.ui.shell", "elroi.ui.run.view"),
]


class Forked:
    """A running `elroi ARGUMENTS`, with the methods of a `Popen`. Its output is added to `log`."""

    def __init__(self, arguments, log, env=None):
        Path(log).touch()
        details = ([*map(str, arguments)], Path(log), dict(env or os.environ))
        self._process = _context().Process(target=_run, args=details)
        # An AppTest leaves its script as the main module, which the new process would run again.
        sys.modules["__main__"], main = ModuleType("__main__"), sys.modules["__main__"]
        try:
            self._process.start()
        finally:
            sys.modules["__main__"] = main
        self.pid = self._process.pid

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=None):
        self._process.join(timeout)
        assert self.poll() is not None, f"The process was still running after {timeout} s."
        return self.poll()

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


@cache
def _context():
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(_IMPORTED)
    with mock.patch.dict(os.environ, PYTHONPATH=str(ROOT)):
        forkserver.ensure_running()
    return context


def _run(arguments, log, env):
    from elroi.cli.main import main

    os.environ.clear()
    os.environ.update(env)
    os.chdir(log.parent)
    with log.open("ab") as file:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(file.fileno(), stream.fileno())
            stream.reconfigure(line_buffering=True)
    sys.argv = ["elroi", *arguments]
    try:
        main()
    finally:
        # A forked process would end without them.
        atexit._run_exitfuncs()
