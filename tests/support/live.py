"""Goldloop as users run it: real processes, reached over HTTP."""

import json
import os
import re
import signal
import subprocess
import sys
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from goldloop.client import Client
from goldloop.people import accounts
from goldloop.settings import Settings
from goldloop.store import Store

COMMAND = [sys.executable, "-m", "goldloop"]


def environment(home, **variables):
    inherited = {name: value for name, value in os.environ.items() if "GOLDLOOP" not in name}
    ours = {f"GOLDLOOP_{name.upper()}": value for name, value in variables.items() if value}
    return inherited | {"GOLDLOOP_HOME": str(home)} | ours


def command(env, *arguments, check=True):
    done = subprocess.run([*COMMAND, *map(str, arguments)], env=env, capture_output=True, text=True)
    assert done.returncode == 0 or not check, done.stderr
    return done


@contextmanager
def process(env, *arguments, log=None):
    streams = {"stdout": subprocess.PIPE, "stderr": log}
    with subprocess.Popen([*COMMAND, *arguments], env=env, text=True, **streams) as it:
        try:
            yield it
        finally:
            it.send_signal(signal.SIGINT)


@dataclass
class Live:
    env: dict
    process: subprocess.Popen
    url: str
    first_link: str
    store: Store
    _stack: ExitStack = field(repr=False)

    def client(self, token):
        return self._stack.enter_context(closing(Client(self.url, token)))

    def secret(self, kind, name=None):
        with self.store.write() as session:
            user = accounts.get(session, name) if name else accounts.operator(session)
            return accounts.issue_token(session, user.id, kind)

    def api(self, name=None):
        """A client for the named account, or for the admin."""
        return self.client(self.secret(accounts.TokenKind.API, name))

    def link(self, name=None):
        """A one-time sign-in link for the named account, or for the admin."""
        return f"{self.url}/link/{self.secret(accounts.TokenKind.LINK, name)}"

    def cli(self, *arguments):
        return json.loads(command(self.env, *arguments, "--json").stdout)


@contextmanager
def serving(home, *arguments, database_url=None, redis_url=None, log=None, **variables):
    """Run `goldloop serve`, or the given command, with `goldloop worker` if there is a Redis."""
    env = environment(home, database_url=database_url, redis_url=redis_url, **variables)
    with ExitStack() as stack:
        server = stack.enter_context(
            process(env, *(arguments or ["serve"]), "--port", "0", log=log)
        )
        if redis_url:
            stack.enter_context(process(env, "worker", log=log))
        links = (re.search(r"(http://\S+)/link/\S+", line) for line in server.stdout)
        link = next(filter(None, links), None)
        assert link, "the server ended without printing a sign-in link"
        database_url = database_url or f"sqlite:///{home}/goldloop.db"
        store = Store(Settings(Path(home), database_url, f"{home}/store"))
        stack.callback(store.close)
        yield Live(env, server, link[1], link[0], store, stack)
