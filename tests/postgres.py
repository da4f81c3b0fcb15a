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


def in_schema(address, name):
    return f"{address}?options=-csearch_path%3D{name},public"


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


class Postgres:
    def __init__(self):
        self._folder, self._numbers = Path(tempfile.mkdtemp(prefix="postgres-")), itertools.count()
        # The server refuses to run as root.
        self._user = "nobody" if getpass.getuser() == "root" else None
        (self._folder / "password").write_text(PASSWORD)
        if self._user:
            shutil.chown(self._folder, self._user)
        self._port = _free_port()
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

    def execute(self, sql, address=None):
        import psycopg

        with psycopg.connect(address or self.address, autocommit=True) as connection:
            cursor = connection.execute(sql)
            return cursor.fetchall() if cursor.description else None

    def new_store(self):
        """The address of a schema that is yet to be made."""
        return in_schema(self.address, f"store_{next(self._numbers)}")

    def new_database(self, *statements):
        """The address of a database in which only these statements have run."""
        name = f"database_{next(self._numbers)}"
        self.execute(f"CREATE DATABASE {name}")
        address = f"{self.address.rpartition('/')[0]}/{name}"
        for statement in statements:
            self.execute(statement, address)
        return address

    @contextlib.contextmanager
    def pooled(self, mode):
        """The address of the server behind PgBouncer."""
        port = _free_port()
        (self._folder / "users").write_text(f'"app" "{PASSWORD}"\n')
        (self._folder / "pooler.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={self._port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\npool_mode = {mode}\n"
            "auth_type = plain\nauth_file = users\nignore_startup_parameters = options\n"
        )
        command = [shutil.which("pgbouncer"), "pooler.ini"]
        with subprocess.Popen(command, cwd=self._folder, user=self._user, stderr=subprocess.PIPE, text=True) as pooler:
            try:
                assert any("process up" in line for line in pooler.stderr)
                yield self.address.replace(f":{self._port}/", f":{port}/")
            finally:
                pooler.kill()

    def restart(self):
        self._control("restart")

    def remove(self):
        with contextlib.suppress(subprocess.CalledProcessError):
            self._control("stop", "immediate")
        shutil.rmtree(self._folder)
