"""Private Redis and PostgreSQL servers on loopback. Run it to list the missing packages."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import psycopg
import pytest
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


def eventually(check, seconds=300, pause=0.05):
    """Return the first true result of `check`. The limit only ends a hang; it times nothing."""
    last = time.monotonic()
    while not (result := check()):
        # A machine that was suspended has not used the time up.
        seconds -= min(time.monotonic() - last, pause + 10)
        assert seconds > 0, f"gave up waiting for {check}"
        last = time.monotonic()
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


def need(package):
    return find_program(package) or pytest.skip(f"{package} is not installed")


class Service:
    """A server that runs within a `with` block, and can be stopped and started there."""

    def __init__(self, url, command, ping, errors, crash, **options):
        self.url, self.command, self.ping, self.errors = url, command, ping, errors
        self.crash, self.options = crash, options

    def start(self):
        def answers():
            assert self.process.poll() is None, f"{self.command[0]} exited"
            try:
                return self.ping()
            except self.errors:
                return False

        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self.process = subprocess.Popen(self.command, **quiet, **self.options)
        try:
            eventually(answers)
        except BaseException:
            self.stop()
            raise

    def stop(self):
        """With no chance to save anything."""
        self.process.send_signal(self.crash)
        self.process.wait()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()


def redis_service(port=None):
    port = port or free_port()
    url = f"redis://127.0.0.1:{port}"

    def ping():
        with redis.Redis.from_url(url) as client:
            return client.ping()

    command = [find_program("redis-server"), "--port", str(port), "--bind", "127.0.0.1"]
    return Service(url, [*command, "--save", ""], ping, redis.RedisError, signal.SIGKILL)


@contextmanager
def redis_server(port=None):
    with redis_service(port) as service:
        yield service.url


def _execute(url, statement):
    with psycopg.connect(url, autocommit=True) as connection:
        return bool(connection.execute(statement))


def postgres_service(folder, *options):
    """With its data in a folder that is empty, or that it has used before."""
    port, programs = free_port(), Path(find_program("postgresql")).resolve().parent
    url = f"postgresql://goldloop@127.0.0.1:{port}/postgres"
    # PostgreSQL refuses to run as root.
    owner = {"user": "nobody", "cwd": "/"} if os.geteuid() == 0 else {}
    if owner:
        shutil.chown(folder, "nobody")
    create = [programs / "initdb", "-D", folder, "-U", "goldloop", "-A", "trust", "-N"]
    if not any(Path(folder).iterdir()):
        create += ["-E", "UTF8", "--no-locale"]
        subprocess.run(create, check=True, capture_output=True, **owner)
    command = [programs / "postgres", "-D", folder, "-p", str(port), "-h", "127.0.0.1", "-k", ""]
    ping = partial(_execute, url, "SELECT 1")
    return Service(
        url, [*command, *options], ping, psycopg.OperationalError, signal.SIGQUIT, **owner
    )


@contextmanager
def postgres_server(*options):
    """Yields a function that makes a database, empty or as a copy, and returns its URL."""

    def new_database(template="template1"):
        name = f"test_{os.urandom(6).hex()}"
        _execute(service.url, f"CREATE DATABASE {name} TEMPLATE {template}")
        return service.url.removesuffix("postgres") + name

    with tempfile.TemporaryDirectory() as folder, postgres_service(folder, *options) as service:
        yield new_database


if __name__ == "__main__":
    print(*(package for package in PROGRAMS if not find_program(package)))
