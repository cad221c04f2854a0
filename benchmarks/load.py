"""The service under load, on a million items with automatic rounds on.

    python -m benchmarks.load DATA [--items N] [--team] [--soak MINUTES] [--home FOLDER]

Each client has an account and a connection of its own, takes one item, and answers it. The
clients, the service, its workers and its databases all share this machine. Linux only.
"""

import asyncio
import json
import random
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

import click
import numpy as np
import psutil
from sqlalchemy import func, select

from benchmarks.live import row, service, settle
from benchmarks.scale import add_rows, pool
from benchmarks.shared import data_argument
from goldloop.store.tables import Answer, Assignment, Charge, Round
from tests.support import texts

HASTY, THOUGHTFUL, THINK_SECONDS = 32, 200, 2.0
# The labelling page asks again after so long when there is no work.
RETRY_SECONDS = 0.5


@dataclass
class Tally:
    requests: list = field(default_factory=list)
    pairs: list = field(default_factory=list)
    answered: list = field(default_factory=list)
    statuses: Counter = field(default_factory=Counter)
    no_work: int = 0


async def annotate(url, token, truth, think, until, tally):
    address = urlsplit(url)
    reader, writer = await asyncio.open_connection(address.hostname, address.port)

    async def call(method, path, **given):
        body, started = json.dumps(given), time.perf_counter()
        writer.write(
            f"{method} /api/v1{path} HTTP/1.1\r\nHost: {address.netloc}\r\n"
            f"Authorization: Bearer {token}\r\nContent-Type: application/json\r\n"
            f"Content-Length: {len(body)}\r\n\r\n{body}".encode()
        )
        head = (await reader.readuntil(b"\r\n\r\n")).lower()
        reply = await reader.readexactly(int(head.split(b"content-length:")[1].split()[0]))
        tally.statuses[status := int(head.split()[1])] += 1
        tally.requests.append(seconds := time.perf_counter() - started)
        return (json.loads(reply) if status == 200 else None), seconds

    await asyncio.sleep(random.uniform(0, think))
    while time.monotonic() < until:
        work, asking = await call("POST", "/projects/big/assignments")
        if not (work and work["assignments"]):
            tally.no_work += 1
            await asyncio.sleep(think and RETRY_SECONDS)
            continue
        (each,) = work["assignments"]
        await asyncio.sleep(random.uniform(0.5, 1.5) * think)
        label = truth[each["item"]["id"]]
        done, answering = await call("PUT", f"/assignments/{each['id']}/answer", label=label)
        if done:
            tally.answered.append((each["id"], each["item"]["id"]))
            tally.pairs.append(asking + answering)
    writer.close()


def work(server, tokens, truth, think, seconds):
    async def together():
        until = time.monotonic() + seconds
        await asyncio.gather(
            *(annotate(server.url, it, truth, think, until, tally) for it in tokens)
        )

    def count_rounds():
        with server.store.read() as session:
            return session.scalar(select(func.count(Round.id)))

    tally, rounds, started = Tally(), count_rounds(), time.perf_counter()
    asyncio.run(together())
    seconds = time.perf_counter() - started
    ids = [each for each, _ in tally.answered]
    with server.store.read() as session:
        theirs = Assignment.id.between(min(ids), max(ids))
        kept, charged = (
            Counter(session.scalars(select(table.assignment_id).join(Assignment).where(theirs)))
            for table in (Answer, Charge)
        )
        chosen = session.scalar(select(func.sum(Round.queued)))
    requests, pairs = (1000 * np.percentile(it, [50, 95]) for it in (tally.requests, tally.pairs))
    who = f"{len(tokens)} clients" + (f" who think for {think:g} s" if think else "")
    row(f"{who}: answers a second", f"{len(ids) / seconds:.0f}")
    row("a request, median and p95", "{:.1f} and {:.1f} ms".format(*requests))
    row("an item plus its answer", "{:.1f} and {:.1f} ms".format(*pairs))
    row("rounds meanwhile; items queued by all rounds", f"{count_rounds() - rounds}; {chosen:,}")
    row("requests that found no work", tally.no_work)
    row("errors", tally.statuses.total() - tally.statuses[200])
    row("answers lost, or not charged once", sum((kept[i], charged[i]) != (1, 1) for i in ids))
    row("items handed out twice", len(ids) - len({item for _, item in tally.answered}))


def hire(server, count):
    api, batch = server.api(), random.randbytes(2).hex()
    added = (
        api.post("/projects/big/members", name=f"{batch}-{n}", role="annotator", token=True)
        for n in range(count)
    )
    return [each["token"] for each in added]


def processes():
    """Goldloop's own, by the words of their commands."""
    children = psutil.Process().children(recursive=True)
    commands = ((it, it.as_dict(["cmdline"])["cmdline"] or []) for it in children)
    return {
        " ".join(words[words.index("goldloop") + 1 :][:3]): each
        for each, words in commands
        if "-m" in words
    }


def soak(server, tokens, truth, minutes):
    async def together():
        until = time.monotonic() + 60 * minutes
        people = (annotate(server.url, it, truth, THINK_SECONDS, until, tally) for it in tokens)
        await asyncio.gather(watch(), *people)

    async def watch():
        for _ in range(minutes):
            await asyncio.sleep(60)
            for name, each in processes().items():
                memory = each.memory_info()
                sizes.setdefault(name, []).append((memory.rss - memory.shared) // 10**6)

    tally, sizes = Tally(), {}
    asyncio.run(together())
    errors = tally.statuses.total() - tally.statuses[200]
    row(f"soak of {minutes} minutes", f"{len(tally.answered):,} answers, {errors} errors")
    for name, megabytes in sizes.items():
        row(f"MB of its own, by minute: {name}", " ".join(map(str, megabytes)))


def idle(seconds=60):
    def used():
        return sum(sum(each.cpu_times()[:2]) for each in processes().values())

    before = used()
    time.sleep(seconds)
    row("idle, all its processes", f"{(used() - before) / seconds:.2%} of a core")


def fill(server, folder, data, count):
    made, records = pool(data, count)
    api = server.api()
    api.post("/projects", name="big", classes=list(made.classes.texts), auto_rounds=False)
    add_rows(server, folder, made, records, slice(0, count), labelled=False)
    api.call("PATCH", "/projects/big", {"auto_rounds": True})
    (folder / "truth.json").write_text(json.dumps(texts.truth(records)))


@click.command(help=__doc__)
@data_argument
@click.option("--items", "count", default=1_000_000)
@click.option("--team", is_flag=True, help="Use PostgreSQL, Redis and RQ.")
@click.option("--seconds", default=60, help="Of each load.")
@click.option("--soak", "minutes", default=20)
@click.option("--home", type=Path, help="Keep the project here, and use it if it is there.")
def main(data, count, team, seconds, minutes, home):
    with service(team, home) as (server, folder):
        api = server.api()
        if not api.get("/projects")["projects"]:
            fill(server, folder, data, count)
        truth = json.loads((folder / "truth.json").read_text())
        # The worker loads the pool in its first round.
        api.wait(api.post("/projects/big/rounds")["job"])
        settle(api, "big")
        tokens = hire(server, THOUGHTFUL)
        if seconds:
            work(server, tokens[:HASTY], truth, 0, seconds)
            work(server, tokens, truth, THINK_SECONDS, seconds)
        if minutes:
            soak(server, tokens, truth, minutes)
            settle(api, "big")
            idle()


if __name__ == "__main__":
    main()
