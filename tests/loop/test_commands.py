"""The command line, as real processes."""

import csv
import json
import signal
import subprocess
from pathlib import Path

import httpx
import redis
import rq
from click.testing import CliRunner
from rq.serializers import JSONSerializer

from goldloop.cli import main
from goldloop.store.dispatch import Dispatcher
from tests.support import live, texts
from tests.support.services import eventually


def children(process):
    found = subprocess.run(["pgrep", "-P", str(process.pid)], capture_output=True, text=True)
    return found.stdout.split()


def alive(pids):
    found = subprocess.run(
        ["ps", "-o", "stat=", "-p", ",".join(pids)], capture_output=True, text=True
    )
    return [state for state in found.stdout.split() if not state.startswith("Z")]


def test_an_engineer_needs_no_running_server(tmp_path):
    env = live.environment(tmp_path / "home")

    def run(*arguments):
        """In this process, for commands that start no worker."""
        given = [*map(str, arguments), "--json"]
        done = CliRunner().invoke(main, given, env=env, catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return json.loads(done.stdout)

    def run_apart(*arguments):
        return json.loads(live.command(env, *arguments, "--json").stdout)

    classes = ["--classes", "weather, cooking", "--class", "sport=Games, and who won"]
    made = run("project", "create", "p", *classes, "--encoder", "none", "--budget", "9.5")
    assert (made["classes"][2]["definition"], made["budget"]) == ("Games, and who won", 9.5)
    changed = run(
        "project", "set", "p", "--classes", "sport,music", "--rename", "cooking", "Cooking"
    )
    assert [(each["name"], each["definition"]) for each in changed["classes"][1:]] == [
        ("Cooking", ""),
        ("sport", "Games, and who won"),
        ("music", ""),
    ]
    run(
        "import",
        "p",
        texts.write(tmp_path / "a.jsonl", texts.rows(30), True),
        "--test",
        "--no-wait",
    )
    run("import", "p", texts.write(tmp_path / "b.jsonl", texts.rows(30, 1, "b"), True), "--no-wait")
    assert run("jobs", "p")["jobs"][0]["state"] == "queued"
    run_apart("import", "p", texts.write(tmp_path / "c.jsonl", texts.rows(30, 2, "c")))
    assert run_apart("round", "p", "--size", "20")["job"]["result"]["queued"] == 9
    assert "n = 30" in live.command(env, "status", "p").stdout

    live.command(env, "export", "p", "--with-test", "-o", out := tmp_path / "out.csv")
    refused = live.command(env, "export", "q", "-o", out, check=False)
    assert (refused.returncode, refused.stdout) == (1, "")
    assert "no project 'q'" in refused.stderr
    assert len(list(csv.DictReader(out.read_text("utf-8-sig").splitlines()))) == 90


def test_one_command_starts_labelling_and_a_restart_loses_nothing(tmp_path):
    file = texts.write(tmp_path / "my notes.jsonl", texts.rows(30))
    command = ["label", str(file), "--classes", ",".join(texts.CLASSES), "--encoder", "none"]
    with live.serving(tmp_path / "home", *command) as first:
        page = httpx.get(first.first_link, follow_redirects=True)
        assert (page.status_code, page.url.path) == (200, "/projects/my notes/label")
        api = first.api()
        [taken] = eventually(lambda: api.post("/projects/my notes/assignments")["assignments"])
        api.put(f"/assignments/{taken['id']}/answer", label="sport")
        workers = children(first.process)
        first.process.kill()
        eventually(lambda: not alive(workers))

    with live.serving(tmp_path / "home", *command) as second:
        counts = second.api().get("/projects/my notes/progress")["counts"]
        # Someone who labels alone makes Gold, if the item is a test item.
        assert (counts["items"], counts["silver"] + counts["gold"]) == (30, 1)
        workers = children(second.process)
        second.process.send_signal(signal.SIGINT)
        assert second.process.wait() == 0
        assert (len(workers), alive(workers)) == (2, [])


def test_the_demo_has_a_project_to_label_and_a_curve_from_its_simulated_team(tmp_path):
    with live.serving(tmp_path / "home", "demo") as demo:
        api = demo.api()
        assert eventually(lambda: api.post("/projects/demo-label-me/assignments")["assignments"])

        def filled():
            progress = api.get("/projects/demo-simulated-team/progress")
            return len(progress["curve"]) >= 3 and progress["rounds"][0]["labels"] > 40 and progress

        progress = eventually(filled, seconds=300, pause=0.5)
        assert all(each["name"].startswith("simulated-") for each in progress["annotators"])
        [digit] = eventually(lambda: api.post("/projects/demo-digits/assignments")["assignments"])
        assert api.http.get(demo.url + digit["item"]["image"]).content.startswith(b"\x89PNG")
        assert "model-written" in api.get("/projects/demo-label-me")["guidelines"]


def test_a_worker_runs_nothing_but_jobs_from_redis(tmp_path, redis_url):
    env = live.environment(tmp_path / "home", redis_url=redis_url)
    with (
        redis.Redis.from_url(redis_url) as connection,
        live.process(env, "worker", "--queue", "rounds"),
    ):
        queue = rq.Queue("rounds", connection=connection, serializer=JSONSerializer)
        job = queue.enqueue_call("os.mkdir", args=[str(made := tmp_path / "made")])
        eventually(lambda: job.get_status() == "finished")
    assert not Path(made).exists()


def test_a_worker_that_cannot_reach_redis_says_so_on_the_dashboard(sqlite_site):
    project = sqlite_site.project(0)
    sqlite_site.store.dispatcher = Dispatcher(f"unix://{sqlite_site.folder}/no-redis.sock")
    sqlite_site.worker_alive()
    assert "Redis cannot be reached" in project.get("/progress")["notices"][0]["message"]
