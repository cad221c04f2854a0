"""Private Redis and PostgreSQL servers on loopback. Run it to list the missing packages."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import psycopg
import redis

# By Debian package, the names that its program goes by.
PROGRAMS = {
    "redis-server": ["redis-server"],
    "postgresql": ["initdb"],
    "chromium": ["chromium", "chromium-browser", "google-chrome", "Google Chrome"],
}


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def eventually(check, seconds=120, pause=0.05):
    """Return the first true result of `check`. The limit only ends a hang; it times nothing."""
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, f"gave up waiting for {check}"
        time.sleep(pause)
    return result


def find_program(package):
    """Debian keeps PostgreSQL's server programs off the PATH, and macOS its browsers."""
    folders = [
        *Path("/usr/lib/postgresql").glob("*/bin"),
        *Path("/Applications").glob("*/C*/MacOS"),
    ]
    path = os.pathsep.join([*map(str, folders), os.environ["PATH"]])
    return next(filter(None, (shutil.which(name, path=path) for name in PROGRAMS[package])), None)


@contextmanager
def _running(command, connect, errors, stop=signal.SIGTERM, **options):
    def answers():
        assert process.poll() is None, f"{command[0]} exited"
        try:
            return connect()
        except errors:
            return False

    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, **quiet, **options) as process:
        try:
            eventually(answers)
            yield
        finally:
            process.send_signal(stop)


@contextmanager
def redis_server(port=None):
    port = port or free_port()
    url = f"redis://127.0.0.1:{port}"

    def ping():
        with redis.Redis.from_url(url) as client:
            return client.ping()

    command = [find_program("redis-server"), "--port", str(port), "--bind", "127.0.0.1"]
    with _running([*command, "--save", ""], ping, redis.RedisError):
        yield url


@contextmanager
def postgres_server(*options):
    """Yields a function that makes an empty database and returns its URL."""
    port, programs = free_port(), Path(find_program("postgresql")).resolve().parent
    base = f"postgresql://goldloop@127.0.0.1:{port}"
    # PostgreSQL refuses to run as root.
    owner = {"user": "nobody", "cwd": "/"} if os.geteuid() == 0 else {}

    def execute(statement):
        with psycopg.connect(f"{base}/postgres", autocommit=True) as connection:
            return bool(connection.execute(statement))

    def new_database():
        name = f"test_{os.urandom(6).hex()}"
        execute(f"CREATE DATABASE {name}")
        return f"{base}/{name}"

    with tempfile.TemporaryDirectory() as folder:
        if owner:
            shutil.chown(folder, "nobody")
        create = [programs / "initdb", "-D", folder, "-U", "goldloop", "-A", "trust", "-N"]
        subprocess.run(
            [*create, "-E", "UTF8", "--no-locale"], check=True, capture_output=True, **owner
        )
        command = [
            programs / "postgres",
            "-D",
            folder,
            "-p",
            str(port),
            "-h",
            "127.0.0.1",
            "-k",
            "",
        ]
        ready = lambda: execute("SELECT 1")  # noqa: E731
        with _running(
            [*command, *options], ready, psycopg.OperationalError, signal.SIGQUIT, **owner
        ):
            yield new_database


if __name__ == "__main__":
    print(*(package for package in PROGRAMS if not find_program(package)))
