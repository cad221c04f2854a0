"""Fine-tuned against frozen, on the same labels, scored on the test file.

    python -m benchmarks.finetune DATA [--set banking77] [--labels N] [--test N] [--curriculum]

It drives the HTTP API and the real jobs, all in this process.
"""

import argparse
import json
import random
import tempfile
from contextlib import closing
from itertools import accumulate
from pathlib import Path
from typing import Any

from goldloop.app import create_app
from goldloop.settings import Settings
from goldloop.store import Store
from goldloop.tasks import TASKS
from tests.support.site import Site, Workplace


def read(path: Path) -> list[dict[str, Any]]:
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def done(job: dict[str, Any]) -> dict[str, Any]:
    if job["state"] != "done":
        raise SystemExit(f"{job['message']}: {job['error']}")
    return job


def score(project: Workplace, title: str) -> None:
    project.round(0, seed=0)
    report = project.get("/progress")
    figures = "{score:.2%} (95%: {low:.2%} to {high:.2%}, n = {n:,}) from {labels:,} labels"
    print(f"{title}: {figures.format(**report['curve'][-1])}")
    print(f"  {report['rounds'][0]['model']['summary']}", flush=True)


def compare(
    site: Site, folder: Path, labels: int | None, tested: int | None, curriculum: bool
) -> None:
    pool, test = read(folder / "pool.jsonl"), read(folder / "test.jsonl")
    kind = "spans" if "spans" in pool[0] else "single"
    task = TASKS[kind]
    classes = sorted({name for row in pool for name in task.class_names(row[task.FIELD])})
    project = site.project(0, task=kind, classes=classes, encoders=None)
    random.Random(0).shuffle(pool)
    if labels:
        totals = accumulate(task.units(row["text"]) for row in pool)
        pool = pool[: sum(total <= labels for total in totals)]
    if tested:
        test = random.Random(0).sample(test, tested)
    done(project.add(pool, labels=True, gold=True, split="train"))
    done(project.add(test, labels=True, gold=True, split="test"))
    score(project, "frozen")
    started = project.admin.post(project.path("/finetune"), curriculum=curriculum)
    print(json.dumps(done(project.finished(started["job"]))["result"], indent=2), flush=True)
    score(project, "after fine-tuning")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path, help="the folder that holds the data sets")
    parser.add_argument("--set", default="banking77")
    parser.add_argument("--labels", type=int, help="use so many random items; for spans, tokens")
    parser.add_argument("--test", type=int, help="score on so many random items of the test file")
    parser.add_argument("--curriculum", action="store_true")
    parser.add_argument("--keep", type=Path, help="a new folder to leave the project in")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        home = (given.keep or Path(scratch)).resolve()
        settings = Settings(home, f"sqlite:///{home}/goldloop.db", str(home / "store"))
        with closing(Store(settings)) as store:
            site = Site(store, create_app(store), home)
            compare(site, given.data / given.set, given.labels, given.test, given.curriculum)


if __name__ == "__main__":
    main()
