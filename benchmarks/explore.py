"""Search and filters over HTTP, on a large project made of banking77 and Japanese-like text.

    python -m benchmarks.explore build DATA FOLDER [--items N] [--database URL]
    python -m benchmarks.explore index FOLDER [--database URL]
    python -m benchmarks.explore search FOLDER [--database URL]

Run `index` and `search` on an otherwise idle machine.
"""

import json
import random
import time
from pathlib import Path

import click
import numpy as np
from sqlalchemy import delete, insert, select, update

from benchmarks.live import row
from benchmarks.shared import data_argument, lines, opened
from goldloop import jobs
from goldloop.search import segments
from goldloop.store.tables import (
    Finding,
    FindingItem,
    Item,
    Job,
    Label,
    Project,
    Score,
    Segment,
    StaleItem,
)
from goldloop.workshop import bulk
from goldloop_workers.jobs.worker import Worker
from tests.support import live

REPEATS = 15
NOUNS = "カード 口座 送金 手数料 残高 暗証番号 為替 返金 アプリ 本人確認 引き落とし 現金".split()  # noqa: SIM905
ENDS = ["を教えてください", "ができません", "はいつですか", "について知りたいです", "を止めたい"]
CASES = {
    "no filter": {},
    "last page": {"order": "newest"},
    "common word": {"q": "card"},
    "rare word": {"q": "zloty"},
    "absent word": {"q": "xylophone"},
    "one common letter": {"q": "e"},
    "absent phrase of common words": {"q": '"the to the my card the"'},
    "common long phrase": {"q": '"i would like to"'},
    "ten commonest fragments": {"q": "the ing th an er in on re he at"},
    "ten commonest words": {"q": "the card my to is and can how for it"},
    "ten common pairs of word ends": {
        "q": '"e t" "t t" "e a" "n t" "o t" "t a" "s t" "y c" "d t" "t i"'
    },
    "Japanese, one character": {"q": "金"},
    "Japanese, two characters": {"q": "口座"},
    "Japanese, half width": {"q": "ｶｰﾄﾞ 手数料"},
    "Japanese, absent": {"q": "口座口座口座"},
    "class": {"class": "card_arrival"},
    "two large sets that never meet": {"tag": "even", "tier": "none"},
    "word that never meets a filter": {"q": "e t a", "source": "jp"},
    "score range, hardest first": {"min_score": 0.1, "max_score": 0.9, "order": "hardest"},
    "finding of 100,000 items": {"finding": 1, "q": "card"},
    "everything at once": {
        "q": "the card",
        "split": "train",
        "tier": "silver",
        "state": "labelled",
        "annotator": "pool.jsonl",
        "source": "web",
        "tag": "even",
        "grade": [1, 2, 3],
        "generated": "false",
        "min_score": 0.1,
        "max_confidence": 0.9,
        "order": "easiest",
    },
}

folder_argument = click.argument("folder", type=click.Path(path_type=Path))
database_option = click.option("--database", help="A PostgreSQL URL, in place of SQLite.")


def records(data, count):
    """Every other item is labelled and tagged, and one in ten is Japanese."""
    real, rng = lines(data / "banking77/pool.jsonl"), random.Random(0)
    for number in range(count):
        seed = rng.choice(real)
        made = {"id": f"i{number}", "text": f"{seed['text']} {number}", "source": "web"}
        if number % 10 == 9:
            text = f"{'の'.join(rng.sample(NOUNS, 3))}{rng.choice(ENDS)} {number}"
            made |= {"text": text, "source": "jp"}
        elif number % 50_000 == 1:
            made["text"] += " zloty"
        if not number % 2:
            made |= {"label": seed["label"], "tags": "even", "grade": rng.randint(1, 6)}
        yield made


def run(site, job_id):
    """Only this job: those that it starts, such as encoding, are cancelled."""
    started = time.perf_counter()
    Worker(site.store, jobs.Queue.HEAVY).perform(job_id)
    seconds = time.perf_counter() - started
    with site.store.write() as session:
        assert session.get_one(Job, job_id).state == "done", session.get_one(Job, job_id).error
        session.execute(update(Job).where(Job.state == "queued").values(state="done"))
    return f"{seconds:.2f} s"


def index_now(site):
    return run(site, site.admin().post("/projects/p/index")["job"]["id"])


@click.group(help=__doc__)
def main():
    pass


@main.command()
@data_argument
@folder_argument
@database_option
@click.option("--items", default=1_000_000)
def build(data, folder, database, items):
    with opened(folder, database) as site:
        project = site.project(0, classes=[], test_size=1_000)
        with (pool := folder / "pool.jsonl").open("w", encoding="utf-8") as file:
            file.writelines(f"{json.dumps(each)}\n" for each in records(data, items))
        row("import", run(site, project.admin.upload("p", pool)["id"]))
        with site.store.write() as session:
            ids = session.scalars(select(Label.item_id).where(Label.split != "test")).all()
            drawn = np.random.default_rng(0).random((len(ids), 2)).tolist()
            scores = [
                {"item_id": item, "project_id": 1, "c_score": score, "confidence": confidence}
                for item, (score, confidence) in zip(ids, drawn, strict=True)
            ]
            session.connection().execute(insert(Score), scores)
            blank = dict.fromkeys(["key", "digest", "message"], "")
            session.add(Finding(project_id=1, kind="label_error", score=1, size=1, **blank))
            session.flush()
            listed = [{"finding_id": 1, "item_id": item} for item in ids[::5]]
            session.connection().execute(insert(FindingItem), listed)
        index_now(site)


@main.command()
@folder_argument
@database_option
def index(folder, database):
    with opened(folder, database) as site:
        with site.store.write() as session:
            for table in (Segment, StaleItem):
                session.execute(delete(table))
        row("index every item", index_now(site))
        size = sum(
            each.stat().st_size for each in (folder / "store" / segments.folder(1)).iterdir()
        )
        row("size of the index", f"{size / 1e6:.0f} MB")
        (more := folder / "more.jsonl").write_text(
            "".join(f'{{"text": "one more at {time.time()}, {n}"}}\n' for n in range(1_000))
        )
        run(site, site.admin().upload("p", more)["id"])
        row("index 1,000 more", index_now(site))
        change(site.store, 500)
        row("index 500 changes", index_now(site))


def change(store, count):
    with store.write() as session:
        project = session.get_one(Project, 1)
        ids = session.scalars(select(Item.id).where(Item.id % (project.last_item_id // count) == 0))
        action = bulk.Action(action="set", attribute="scope", value=str(time.time()))
        bulk.apply(session, project, 1, action, ids.all()[:count])


@main.command()
@folder_argument
@database_option
def search(folder, database):
    """With nearly as many changes waiting as workers allow, since each request reads those."""
    with opened(folder, database) as site:
        index_now(site)
        change(site.store, segments.STALE_ITEMS - 1)
    with live.serving(folder, database_url=database) as server:
        api = server.api()
        # The workers take a while to load.
        time.sleep(10)
        for name, query in CASES.items():
            cells = []
            for address in ("/api/v1/projects/p/items", "/projects/p/explore"):
                times = []
                for _ in range(REPEATS):
                    started = time.perf_counter()
                    api.http.get(server.url + address, params=query).raise_for_status()
                    times.append(1000 * (time.perf_counter() - started))
                cells.append(f"{np.median(times):.0f} ms, slowest {max(times):.0f}")
            found = api.get("/projects/p/items", **query)
            assert not found["unindexed"]
            row(f"{name} ({found['total']:,} items)", "API {}; page {}".format(*cells))


if __name__ == "__main__":
    main()
