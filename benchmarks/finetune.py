"""Fine-tuned against frozen, on the same labels, scored on the test file.

    python -m benchmarks.finetune DATA [--set banking77] [--labels N] [--test N] [--curriculum]

It drives the HTTP API and the real jobs, all in this process.
"""

import json
import random
import tempfile
import time
from itertools import accumulate
from pathlib import Path
from typing import Any

import click

from benchmarks.shared import data_argument, encoder_option, lines, opened
from goldloop.jobs import Kind
from goldloop.tasks import TASKS
from tests.support.site import Site, Workplace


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
    pool, test = lines(folder / "pool.jsonl"), lines(folder / "test.jsonl")
    kind = "spans" if "spans" in pool[0] else "single"
    task = TASKS[kind]
    classes = sorted({name for row in pool for name in task.class_names(row[task.FIELD])})
    encoders = list(site.store.settings.encoders) or None
    project = site.project(0, task=kind, classes=classes, encoders=encoders)
    random.Random(0).shuffle(pool)
    if labels:
        totals = accumulate(task.units(row["text"]) for row in pool)
        pool = pool[: sum(total <= labels for total in totals)]
    if tested:
        test = random.Random(0).sample(test, tested)
    done(project.add(pool, labels=True, gold=True, split="train"))
    done(project.add(test, labels=True, gold=True, split="test"))
    score(project, "frozen")
    site.left_out = (Kind.CHECK, Kind.INDEX, Kind.MAP)
    clock = time.perf_counter()
    started = project.admin.post(project.path("/finetune"), curriculum=curriculum)
    print(json.dumps(done(project.finished(started["job"]))["result"], indent=2), flush=True)
    print(f"The job, and the round that follows it: {time.perf_counter() - clock:.1f} s")
    score(project, "after fine-tuning")


@click.command(help=__doc__)
@data_argument
@click.option("--set", "name", default="banking77")
@click.option("--labels", type=int, help="Use so many random items; for spans, tokens.")
@click.option("--test", type=int, help="Score on so many random items of the test file.")
@click.option("--curriculum", is_flag=True)
@encoder_option
def main(
    data: Path,
    name: str,
    labels: int | None,
    test: int | None,
    curriculum: bool,
    encoders: tuple[str, ...],
) -> None:
    with tempfile.TemporaryDirectory() as scratch, opened(Path(scratch), encoders=encoders) as site:
        compare(site, data / name, labels, test, curriculum)


if __name__ == "__main__":
    main()
