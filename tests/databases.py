"""A PostgreSQL of the tests' own, which listens only on a socket in its own folder."""

import os
import shutil
import signal
import subprocess
import tempfile
import time
from importlib.util import find_spec
from itertools import count
from pathlib import Path

from tests.support import require


class PostgreSQL:
    """A new cluster that runs for a `with` block. With `durable` it syncs each commit, as a real one does."""

    def __init__(self, folder=None, *, durable=False):
        found = [*map(str, sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))), shutil.which("initdb")]
        programs = [Path(program).resolve().parent for program in found if program]
        require(programs and find_spec("psycopg") and os.name == "posix", "needs PostgreSQL and psycopg")
        self._programs, self._kept, self._durable, self._numbers = programs[0], folder, durable, count()

    def __enter__(self):
        self.folder = Path(self._kept or tempfile.mkdtemp(prefix="postgresql-"))
        self.folder.mkdir(parents=True, exist_ok=True)
        options = {"cwd": self.folder, "stdout": subprocess.DEVNULL}
        if os.geteuid() == 0:  # it refuses to run as root
            options["user"] = "postgres"
            shutil.chown(self.folder, "postgres")
        if not (self.folder / "data").exists():
            setup = [
                "data",
                "--username=tests",
                "--auth=trust",
                "--encoding=UTF8",
                "--no-locale",
                "--no-sync",
            ]
            subprocess.run([self._programs / "initdb", *setup], check=True, **options)
        settings = ["-D", "data", "-k", self.folder, "-h", "", *([] if self._durable else ["-F"])]
        self._process = subprocess.Popen(
            [self._programs / "postgres", *settings], stderr=subprocess.DEVNULL, **options
        )
        while subprocess.call([self._programs / "pg_isready", "-q", "-h", self.folder]):
            assert self._process.poll() is None, "PostgreSQL did not start"
            time.sleep(0.1)
        return self

    def __exit__(self, *_):
        self._process.send_signal(signal.SIGINT)
        self._process.wait()
        if not self._kept:
            shutil.rmtree(self.folder)

    def url(self, name):
        return f"postgresql://tests@/{name}?host={self.folder}"

    def new_database(self, name=None):
        """The URL of an empty database, which replaces any of that name."""
        import psycopg

        name = name or f"store_{next(self._numbers)}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"DROP DATABASE IF EXISTS {name}")
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)
