"""A PostgreSQL server of our own, in a temporary folder, for the tests and benchmarks/hosts.py.

It listens only on a socket in that folder.
"""

import contextlib
import os
import shutil
import signal
import subprocess
import tempfile
import time
import urllib.parse
from pathlib import Path

import psycopg

PASSWORD = "s3cret-pw"


def programs():
    """The folder of the server's programs, or None."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    initdb = debian[-1] if debian else shutil.which("initdb")
    return initdb and Path(initdb).resolve().parent


class ScratchPostgres:
    """`url` is that of an ordinary user, who needs a password."""

    def __init__(self, *settings):
        self.folder = Path(tempfile.mkdtemp(prefix="unswayed-pg-"))
        self._settings = "listen_addresses=", f"unix_socket_directories={self.folder}", *settings
        self._as_user = {"cwd": self.folder}
        if os.geteuid() == 0:  # which the server refuses to be
            shutil.chown(self.folder, "postgres", "postgres")
            self._as_user |= {"user": "postgres", "group": "postgres"}
        host = urllib.parse.quote(str(self.folder), safe="")
        self.url, self._server = f"postgresql://app:{PASSWORD}@{host}/app", None

    def __enter__(self):
        options = "-D", "data", "-U", "admin", "-E", "UTF8", "--no-locale", "--no-sync"
        command = [programs() / "initdb", *options]
        subprocess.run(command, check=True, capture_output=True, **self._as_user)
        rules = "local all admin trust\nlocal all all scram-sha-256\n"
        (self.folder / "data" / "pg_hba.conf").write_text(rules)
        self.start()
        self.sql(f"CREATE USER app PASSWORD '{PASSWORD}'", database="postgres")
        self.sql("CREATE DATABASE app OWNER app", database="postgres")
        return self

    def __exit__(self, *_):
        self.crash()
        shutil.rmtree(self.folder)

    def sql(self, statement, values=None, database="app"):
        where = {"host": str(self.folder), "port": 5432, "user": "admin", "dbname": database}
        with psycopg.connect(**where, autocommit=True) as db:
            cursor = db.execute(statement, values)
            return cursor.fetchall() if cursor.description else None

    def start(self):
        command = [programs() / "postgres", "-D", "data", "-p", "5432"]
        command += [f"--{setting}" for setting in self._settings]
        with (self.folder / "log").open("a") as log:
            self._server = subprocess.Popen(command, stdout=log, stderr=log, **self._as_user)
        while self._server.poll() is None:
            with contextlib.suppress(psycopg.OperationalError):
                return self.sql("SELECT 1", database="postgres")
            time.sleep(0.02)
        raise RuntimeError((self.folder / "log").read_text())

    def crash(self):
        """Stop with no checkpoint, so that the next start has to recover."""
        self._server.send_signal(signal.SIGQUIT)
        self._server.wait()

    @contextlib.contextmanager
    def down(self):
        self.crash()
        try:
            yield
        finally:
            self.start()

    def cut_connections(self):
        self.sql("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'app'")
