"""The live service over HTTP, on banking77: its latency, and its accuracy beside `simulate`.

    python -m benchmarks.service DATA [--team]

`--team` runs it on PostgreSQL with Redis and RQ. Run it on an otherwise idle machine.
"""

import http.client
import json
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlsplit

import click
import numpy as np
from playwright.sync_api import sync_playwright

from goldloop import jobs
from goldloop.accounts import TokenKind
from tests.support import live, services, texts
from tests.support.services import eventually

BATCH, ROUNDS = 77, 10
ANSWERS, KEY_PRESSES = 1_000, 200

# Resolves in the task after the frame that first holds another text, so the paint is included.
TIME_TO_PAINT = """selector => {
  window.painted = new Promise(resolve => addEventListener("keydown", event => {
    const text = () => document.querySelector(selector)?.textContent;
    const before = text();
    const look = () => requestAnimationFrame(() => text() && text() !== before
      ? setTimeout(() => resolve(performance.now() - event.timeStamp)) : look());
    look();
  }, { once: true, capture: true }));
}"""
CARD_TEXT = "#text"


def row(name, value):
    print(f"| {name} | {value} |", flush=True)


def percentiles(milliseconds):
    return "median {:.1f} ms, p95 {:.1f} ms".format(*np.percentile(milliseconds, [50, 95]))


def idle(api, project):
    jobs = api.get(f"/projects/{project}/jobs")["jobs"]
    assert not any(job["error"] for job in jobs), jobs
    return all(job["state"] == "done" for job in jobs)


def start_labelling(api, pool_file, classes):
    """A project with every default, from the upload's first byte to an item in hand."""
    api.post("/projects", name="bank", classes=classes)
    started = time.perf_counter()
    api.upload("bank", pool_file)
    eventually(lambda: api.post("/projects/bank/assignments")["assignments"], pause=0.1)
    row("upload to first item", f"{time.perf_counter() - started:.1f} s")
    return started


def learn(api, project, truth, seed):
    """The protocol of `simulate`, with the test file as a Gold test set."""
    path, waits = f"/projects/{project}", []
    for number in range(ROUNDS + 1):
        asked = time.perf_counter()
        api.wait(api.post(f"{path}/rounds", size=BATCH, seed=seed)["job"])
        if number == ROUNDS:
            break
        taken = api.post(f"{path}/assignments", count=1)["assignments"]
        waits.append(time.perf_counter() - asked)
        for each in taken + api.post(f"{path}/assignments", count=BATCH - 1)["assignments"]:
            api.put(f"/assignments/{each['id']}/answer", label=truth[each["item"]["id"]])
    return api.get(f"{path}/progress")["curve"][-1], waits


def answer_quickly(server, project, truth, count):
    """A bare client, so that the time is the service's. Rounds start by themselves meanwhile."""
    connection = http.client.HTTPConnection(urlsplit(server.url).netloc)
    token = server.secret(TokenKind.API)
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}

    def call(method, path, body):
        connection.request(method, f"/api/v1{path}", json.dumps(body).encode(), headers)
        response = connection.getresponse()
        assert response.status == 200, response.read()
        return json.load(response)

    times = []
    while len(times) < count:
        started = time.perf_counter()
        for each in call("POST", f"/projects/{project}/assignments", {"count": 1})["assignments"]:
            call("PUT", f"/assignments/{each['id']}/answer", {"label": truth[each["item"]["id"]]})
            times.append(1000 * (time.perf_counter() - started))
        time.sleep(0.03)
    connection.close()
    return times


def press_keys(server, project):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=services.find_program("chromium"))
        page = browser.new_page()
        page.goto(server.link())
        responses = []
        # With a route set, the browser uses no cache.
        page.route("**/*", lambda route: route.continue_())
        page.on("response", lambda response: responses.append(response))
        page.goto(f"{server.url}/projects/{project}/label", wait_until="networkidle")
        weight = sum(len(each.body()) for each in responses)
        row("labelling page, with its assets and first items", f"{weight / 1000:.0f} kB")
        page.unroute("**/*")
        times = []
        for _ in range(KEY_PRESSES):
            page.wait_for_selector(CARD_TEXT)
            page.keyboard.type("card")
            page.wait_for_timeout(150)
            page.evaluate(TIME_TO_PAINT, CARD_TEXT)
            page.keyboard.press("Enter")
            times.append(page.evaluate("window.painted"))
        row("key press to next item painted", percentiles(times))


@click.command()
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option("--team", is_flag=True, help="Use PostgreSQL, Redis and RQ.")
@click.option("--seed", default=0)
def main(data, team, seed):
    pool, test = data / "banking77/pool.jsonl", data / "banking77/test.jsonl"
    records = [json.loads(line) for line in pool.read_text(encoding="utf-8").splitlines()]
    truth = texts.truth(records)
    classes = sorted(set(truth.values()))
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        parts = {}
        if team:
            parts["database_url"] = stack.enter_context(services.postgres_server())()
            parts["redis_url"] = stack.enter_context(services.redis_server())
        server = stack.enter_context(live.serving(folder / "home", **parts))
        api = server.api()
        eventually(lambda: idle_workers(server) == 2)
        print("| measure | result |\n| --- | --- |")

        started = start_labelling(api, texts.write(folder / "pool.jsonl", records), classes)
        api.call("PATCH", "/projects/bank", {"auto_rounds": False})
        api.wait(api.upload("bank", test, split="test", gold=True))
        eventually(lambda: idle(api, "bank"), seconds=3600, pause=1)
        row("upload to pool and test file encoded", f"{time.perf_counter() - started:.0f} s")

        point, waits = learn(api, "bank", truth, seed)
        row(f"live accuracy, {point['labels']} labels, n = {point['n']}", f"{point['score']:.2%}")
        row("round request to first new item", f"median {np.median(waits[1:]):.2f} s")
        row("the same for a pool's first round", f"{waits[0]:.2f} s")

        api.call("PATCH", "/projects/bank", {"auto_rounds": True})
        row("next item plus answer", percentiles(answer_quickly(server, "bank", truth, ANSWERS)))
        press_keys(server, "bank")
        timings = []
        for _ in range(20):
            asked = time.perf_counter()
            api.get("/projects/bank/progress")
            timings.append(1000 * (time.perf_counter() - asked))
        row("dashboard data", percentiles(timings))


def idle_workers(server):
    with server.store.read() as session:
        return sum(each.device != "starting" for each in jobs.live_workers(session))


if __name__ == "__main__":
    main()
