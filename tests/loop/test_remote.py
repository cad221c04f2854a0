"""The command line against a server, and how little it loads."""

import json
import re
import signal

import pytest
from click.testing import CliRunner

from goldloop import cli
from goldloop.people import accounts
from goldloop.settings import Settings
from goldloop.web import nearby
from tests.support import live, texts

SERVER_SIDE = {"sqlalchemy", "flask", "torch"}


def run(env, *arguments):
    """What a command printed, and the packages that it loaded."""
    done = live.command(env | {"PYTHONPROFILEIMPORTTIME": "1"}, *arguments)
    return done.stdout, set(re.findall(r"\| +(\w+)$", done.stderr, re.MULTILINE))


def test_commands_work_on_a_server_and_touch_nothing_here(server, tmp_path):
    token = server.secret(accounts.TokenKind.API)
    env = live.environment(tmp_path / "home", url=server.url, token=token)
    file = texts.write(tmp_path / "a.jsonl", texts.rows(30), True)
    for arguments in [
        ["project", "create", "afar", "--encoder", "none", "--no-auto-rounds", "--test-size", 0],
        ["import", "afar", file],
        ["round", "afar"],
        ["status", "afar"],
        ["user", "add", "far-away", "--role", "viewer", "--project", "afar"],
        ["export", "afar"],
    ]:
        printed, loaded = run(env, *arguments)
        assert "httpx" in loaded and not loaded & SERVER_SIDE, arguments
    assert len(printed.splitlines()) == 30
    given = ["--url", server.url, "--token", token, "project", "members", "afar", "--json"]
    members = json.loads(live.command(live.environment(tmp_path / "home"), *given).stdout)
    assert {"name": "far-away", "role": "viewer"} in members["members"]
    assert not (tmp_path / "home").exists()


@pytest.mark.parametrize(
    "arguments",
    [
        "serve",
        "worker",
        "demo",
        f"label {__file__}",
        "user add x --role admin",
    ],
    ids=lambda it: it[:6],
)
def test_a_command_for_the_servers_machine_says_so(tmp_path, arguments):
    env = {"GOLDLOOP_HOME": str(tmp_path / "home"), "GOLDLOOP_URL": "http://localhost"}
    done = CliRunner().invoke(cli.main, arguments, env=env)
    assert done.exit_code == 1 and "the server's own machine" in done.output
    assert not (tmp_path / "home").exists()


def test_help_loads_nothing_heavy_and_lists_each_commands_own_summary(tmp_path):
    for arguments in (["--help"], ["import", "--help"], ["export", "--help"]):
        _, loaded = run(live.environment(tmp_path), *arguments)
        assert not loaded & {*SERVER_SIDE, "numpy", "httpx", "pydantic", "rich"}
    for point in cli.COMMANDS:
        assert cli._outline(point.name).get_short_help_str(99) == point.load().get_short_help_str(
            99
        )


def test_a_local_command_goes_through_a_living_server_only(tmp_path):
    with live.serving(tmp_path) as server:
        server.api().get("/me")
        assert not run(server.env, "project", "create", "p")[1] & SERVER_SIDE
        [note] = tmp_path.glob("server-*")
        assert note.stat().st_mode & 0o777 == 0o600
        other = server.env | {"GOLDLOOP_DATABASE_URL": f"sqlite:///{tmp_path}/other.db"}
        assert run(other, "project", "list")[0].startswith("No projects")
        settings = Settings(tmp_path, f"sqlite:///{tmp_path}/goldloop.db", f"{tmp_path}/store")
        assert nearby.find(settings)[0] == server.url
        server.process.send_signal(signal.SIGKILL)
        server.process.wait()
        assert nearby.find(settings) is None
        assert run(server.env, "project", "list")[0] == "p\n"
