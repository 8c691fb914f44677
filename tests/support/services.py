"""PostgreSQL, PgBouncer and Redis servers of a test's own, which it may stop, kill and restart."""

import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psycopg
import pytest

from tests.support.servers import Installation, free_port, wait_until


class _Service:
    """A server on a free loopback port. It keeps its port and its files across restarts."""

    stop_signal = signal.SIGTERM
    kill_signal = signal.SIGKILL

    def __init__(self, folder, command, **how):
        self.folder = folder
        self._command = command
        self._how = how
        self._log = folder / "service.log"
        self.start()

    def start(self):
        with self._log.open("ab") as log:
            self.process = subprocess.Popen(
                self._command, cwd=self.folder, stdout=log, stderr=log, **self._how
            )
        wait_until(self._has_started)

    def stop(self):
        """Shut down in good order, closing every client's connection."""
        self._end(self.stop_signal)

    def kill(self):
        """End as in a crash, saving nothing on the way out."""
        self._end(self.kill_signal)

    def restart(self):
        self.stop()
        self.start()

    def _end(self, number):
        self.process.send_signal(number)
        self.process.wait()

    def _has_started(self):
        assert self.process.poll() is None, self._log.read_text()
        return self.answers()

    def answers(self):
        raise NotImplementedError


class Postgres(_Service):
    """`url` names an empty database."""

    stop_signal = signal.SIGINT
    # SIGKILL would leave its child processes serving. This ends them all, and forces WAL recovery.
    kill_signal = signal.SIGQUIT

    def __init__(self, folder, *flags):
        programs = _postgres_programs()
        self.port = free_port()
        self.url = f"postgresql://adr@127.0.0.1:{self.port}/postgres"
        how = _as_someone_but_root(folder)
        create = [programs / "initdb", "--username=adr", "--auth=trust", "--no-sync"]
        create += ["--encoding=UTF8", "--locale=C.UTF-8", "cluster"]
        subprocess.run(create, cwd=folder, check=True, capture_output=True, **how)
        command = [programs / "postgres", "-D", "cluster", "-h", "127.0.0.1", "-p", str(self.port)]
        # Only processes die in these tests, so what the system has been handed is safe.
        command += ["-c", "fsync=off", "-c", "unix_socket_directories=", *flags]
        super().__init__(folder, command, **how)

    def connect(self):
        return psycopg.connect(self.url, autocommit=True, connect_timeout=5)

    def query(self, statement, parameters=None):
        """The rows of one statement, on a connection that no restart can have broken."""
        with self.connect() as database:
            cursor = database.execute(statement, parameters)
            return cursor.fetchall() if cursor.description else []

    def answers(self):
        try:
            self.connect().close()
        except psycopg.OperationalError:
            return False
        return True


class PgBouncer(Postgres):
    """In transaction mode, before `postgres`. Each transaction gets the next of its sessions."""

    stop_signal, kill_signal = signal.SIGTERM, signal.SIGKILL

    def __init__(self, folder, postgres):
        program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
        if not program:
            pytest.skip("needs pgbouncer on the PATH")
        self.port = free_port()
        self.url = f"postgresql://adr@127.0.0.1:{self.port}/postgres"
        (folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={postgres.port} user=adr\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\n"
            "auth_type = any\npool_mode = transaction\nserver_round_robin = 1\nmin_pool_size = 3\n"
        )
        _Service.__init__(self, folder, [program, "pgbouncer.ini"], **_as_someone_but_root(folder))


class Redis(_Service):
    """Keeps nothing on disk, so a restart empties it."""

    def __init__(self, folder, *flags):
        program = shutil.which("redis-server") or pytest.skip("needs redis-server on the PATH")
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        command = [program, "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        super().__init__(folder, [*command, *flags])

    def answers(self):
        try:
            with socket.create_connection(("127.0.0.1", self.port), timeout=5) as server:
                server.sendall(b"PING\r\n")
                return server.recv(16).startswith(b"+PONG")
        except OSError:
            return False


def _postgres_programs():
    # Debian keeps the server's programs off the PATH.
    found = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None
    )
    if not found:
        pytest.skip("needs PostgreSQL's initdb on the PATH")
    return Path(found).resolve().parent


def _as_someone_but_root(folder):
    """Arguments for Popen. PostgreSQL refuses to run as root."""
    if os.geteuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    os.chown(folder, nobody.pw_uid, nobody.pw_gid)
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


@contextmanager
def running(service_class, *flags):
    """For fixtures of a wider scope, and for benchmarks."""
    # Not under pytest's tmp_path, which only its owner may enter.
    with tempfile.TemporaryDirectory(prefix="adr-service-") as folder:
        service = service_class(Path(folder), *flags)
        try:
            yield service
        finally:
            service.kill()


@pytest.fixture
def own_postgres():
    with running(Postgres) as service:
        yield service


@pytest.fixture
def own_redis():
    with running(Redis) as service:
        yield service


@pytest.fixture
def team_installation(tmp_path, own_postgres, own_redis):
    """A new installation on `own_postgres` and `own_redis`."""
    with ExitStack() as cleanup:
        yield Installation(
            tmp_path, cleanup, DATABASE_URL=own_postgres.url, REDIS_URL=own_redis.url
        )
