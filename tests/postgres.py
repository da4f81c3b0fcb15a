"""A PostgreSQL server of the tests' own, on loopback. It needs `initdb` and `pg_ctl` on the PATH, with pgvector."""

import contextlib
import getpass
import itertools
import re
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

PASSWORD = "open-sesame"


def is_installed():
    if not all(map(shutil.which, ("initdb", "pg_ctl", "pg_config"))):
        return False
    shared = subprocess.run(["pg_config", "--sharedir"], capture_output=True, text=True).stdout.strip()
    return Path(shared, "extension/vector.control").exists()


def tables_with(address, pattern):
    import psycopg

    with psycopg.connect(address) as connection:
        tables = connection.execute("SELECT tablename FROM pg_tables WHERE schemaname = current_schema()").fetchall()
        rows = {table: connection.execute(f"SELECT * FROM {table}").fetchall() for (table,) in tables}
    return [table for table in rows if re.search(pattern, repr(rows[table]))]


class Postgres:
    def __init__(self):
        self._folder, self._numbers = Path(tempfile.mkdtemp(prefix="postgres-")), itertools.count()
        # The server refuses to run as root.
        self._user = "nobody" if getpass.getuser() == "root" else None
        (self._folder / "password").write_text(PASSWORD)
        if self._user:
            shutil.chown(self._folder, self._user)
        with socket.create_server(("127.0.0.1", 0)) as free:
            self._port = free.getsockname()[1]
        self.address = f"postgresql://app:{PASSWORD}@127.0.0.1:{self._port}/postgres"
        self._run("initdb", "-N", "-U", "app", "-A", "password", "--pwfile=password", "-E", "UTF8", "--no-locale")
        self._control("start")
        self.execute("CREATE EXTENSION vector")

    def _run(self, program, *args):
        command = [shutil.which(program), "-D", "data", *args]
        subprocess.run(command, cwd=self._folder, user=self._user, check=True, stdout=subprocess.DEVNULL)

    def _control(self, action, mode="fast"):
        options = f"-h 127.0.0.1 -p {self._port} -k '' -c fsync=off"
        self._run("pg_ctl", "-l", "log", "-o", options, "-m", mode, "-w", action)

    def execute(self, sql):
        import psycopg

        with psycopg.connect(self.address, autocommit=True) as connection:
            connection.execute(sql)

    def new_store(self):
        """The address of an empty schema."""
        schema = f"store_{next(self._numbers)}"
        self.execute(f"CREATE SCHEMA {schema}")
        return f"{self.address}?options=-csearch_path%3D{schema},public"

    def restart(self):
        self._control("restart")

    def remove(self):
        with contextlib.suppress(subprocess.CalledProcessError):
            self._control("stop", "immediate")
        shutil.rmtree(self._folder)
