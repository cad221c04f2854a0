"""The live service over HTTP, on banking77: its latency, and its accuracy with 770 labels.

    python -m benchmarks.service DATA [--team]

Run it on an otherwise idle machine.
"""

import json
import time

import click
import numpy as np
from playwright.sync_api import sync_playwright

from benchmarks.live import answer_quickly, percentiles, play, row, service, settle, time_reads
from benchmarks.shared import data_argument, lines
from tests.support import live, services, texts
from tests.support.services import eventually

ROUNDS, ANSWERS, KEY_PRESSES = 10, 1_000, 200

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


def press_keys(server, project):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=services.find_program("chromium"))
        context = browser.new_context()
        context.request.get(server.link())
        page = context.new_page()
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
            times.append(page.evaluate("window.painted") / 1000)
        row("key press to next item painted", percentiles(times))


@click.command(help=__doc__)
@data_argument
@click.option("--team", is_flag=True, help="Use PostgreSQL, Redis and RQ.")
def main(data, team):
    pool, test = data / "banking77/pool.jsonl", data / "banking77/test.jsonl"
    records = lines(pool)
    truth = texts.truth(records)
    with service(team) as (server, folder):
        api, unlabelled = server.api(), texts.write(folder / "pool.jsonl", records)
        api.post("/projects", name="bank", classes=sorted(set(truth.values())))
        # With the test file in first, no sample is drawn, so the pool is the one `simulate` has.
        api.wait(api.upload("bank", test, split="test", gold=True))
        started = time.perf_counter()
        api.upload("bank", unlabelled)
        eventually(lambda: api.post("/projects/bank/assignments")["assignments"], pause=0.1)
        row("upload to first item", f"{time.perf_counter() - started:.1f} s")

        # From here on the protocol is that of `simulate`.
        api.call("PATCH", "/projects/bank", {"auto_rounds": False})
        settle(api, "bank")
        row("upload to pool and test file encoded", f"{time.perf_counter() - started:.0f} s")
        waits = [play(api, "bank", truth) for _ in range(ROUNDS)]
        row("round request to first new item", f"{np.median(waits[1:]):.2f} s")
        row("the same, when the pool must be prepared", f"{waits[0]:.1f} s")
        api.wait(api.post("/projects/bank/rounds", size=0, seed=0)["job"])
        point = api.get("/projects/bank/progress")["curve"][-1]
        row(f"accuracy with {point['labels']} labels, n = {point['n']}", f"{point['score']:.1%}")

        row("next item plus answer", percentiles(answer_quickly(server, "bank", truth, ANSWERS)))
        press_keys(server, "bank")
        time_reads(api, "bank")

    done = live.command(None, "simulate", pool, "--test", test, "--json")
    point = json.loads(done.stdout)["curve"][-1]
    row(f"`simulate` with {point['labels']} labels", f"{point['score']:.1%}")


if __name__ == "__main__":
    main()
