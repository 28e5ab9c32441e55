"""The `database` fixture: every store test runs on SQLite and, where it is installed, on a real Postgres."""

import os
import shutil
import socket
import subprocess
import tempfile
from glob import glob
from pathlib import Path

import pytest


def postgres_programs():
    """The folder of `initdb`, or None."""
    found = shutil.which("initdb") or max(glob("/usr/lib/postgresql/*/bin/initdb"), default=None)  # noqa: PTH207
    return found and Path(found).resolve().parent


class Postgres:
    """A server of the tests' own, on loopback."""

    def __init__(self, programs, durable=False):
        self._programs, self._fsync = programs, "on" if durable else "off"
        # Postgres refuses to run as root.
        self._user = "nobody" if os.geteuid() == 0 else None
        self._folder = Path(tempfile.mkdtemp(prefix="elroi-postgres-"))
        if self._user:
            shutil.chown(self._folder, self._user)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self._run("initdb", "--auth=trust", "--username=elroi", "--encoding=UTF8", "--locale=C", "--no-sync")
        self.start()

    def start(self):
        options = (
            f"-p {self.port} -h 127.0.0.1 -k {self._folder} -c fsync={self._fsync} -c max_connections=200"
        )
        self._run("pg_ctl", "start", "--wait", "--log", self._folder / "log", "--options", options)

    def stop(self, mode="fast"):
        self._run("pg_ctl", "stop", "--wait", "--mode", mode)

    def remove(self):
        self.stop("immediate")
        shutil.rmtree(self._folder)

    def empty_database(self):
        """The URL of its one database, with nothing in it. That is much quicker than making another."""
        import psycopg

        url = f"postgresql://elroi@127.0.0.1:{self.port}/postgres"
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute(
                "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
                "WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()"
            )
            connection.execute("DROP SCHEMA IF EXISTS public, dbos CASCADE; CREATE SCHEMA public")
        return url

    def _run(self, program, *arguments):
        command = [self._programs / program, "-D", self._folder / "data", *arguments]
        done = subprocess.run(command, user=self._user, cwd=self._folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr


@pytest.fixture(scope="session")
def postgres():
    pytest.importorskip("psycopg")
    programs = postgres_programs()
    if programs is None:
        assert not os.environ.get("CI"), "CI must install Postgres"
        pytest.skip("Postgres is not installed")
    server = Postgres(programs)
    yield server
    server.remove()


@pytest.fixture(params=["sqlite", "postgres"])
def database_url(request, monkeypatch, tmp_path):
    """An empty database of each kind, named by ELROI_DATABASE_URL."""
    if request.param == "sqlite":
        url = f"sqlite:///{tmp_path / 'runs.db'}"
    else:
        url = request.getfixturevalue("postgres").empty_database()
    monkeypatch.setenv("ELROI_DATABASE_URL", url)
    return url


@pytest.fixture
def database(database_url):
    from elroi.store.database import open_database

    return open_database()
