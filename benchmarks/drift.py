"""How often a stream raises the alarm, and how much likelier its kept items are to be wrong.

python -m benchmarks.drift POOL TEST [--other FILE]

The pool lacks a fifth of the classes. The service predicts each item once, and streams are drawn
from those predictions. A verdict is taken after every 50 items, and any one alarm counts.
"""

import csv
import random
import tempfile
from collections import Counter
from pathlib import Path
from statistics import fmean

import click
import numpy as np

from benchmarks.predicting import POOL, built
from benchmarks.shared import lines
from goldloop.estimates import shift
from goldloop.estimates.sieve import Sieve
from goldloop.models import drift, serving
from goldloop.models.inquiries import Given

STREAMS, LENGTH, AT_ONCE = 200, 1_000, 50
USUAL, UNUSUAL = 2_000, 500


def read(path):
    if path.suffix != ".csv":
        return lines(path)
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def predicted(site, rows):
    """Each row's label and prediction, and the pool's baseline."""
    said = []
    for start in range(0, len(rows), 250):
        given = [
            Given(text=each["text"]) if "text" in each else Given(record=each)
            for each in rows[start : start + 250]
        ]
        reply, _ = serving.ask(site.store, 1, given, 3_600, compare=True)
        said += reply.predictions
    return [(each["label"], it) for each, it in zip(rows, said, strict=True)], reply.baseline


def verdicts(stream, baseline):
    parts = [
        shift.sums_of(stream[at : at + AT_ONCE], baseline) for at in range(0, len(stream), AT_ONCE)
    ]
    recent = drift.RECENT_PERIODS * drift.PERIOD_ITEMS // AT_ONCE
    windows = (parts[:end][-recent:] for end in range(1, len(parts) + 1))
    return {shift.compare(shift.total(each)).verdict for each in windows}


def kept(stream):
    sieve = Sieve(np.empty((0, 2), np.float32), 0)
    return [each for each in stream if sieve.sift([each[1]], 1, 0.05, 1)]


def report(name, draw, baseline):
    rng, alarms, seen, chosen = random.Random(0), Counter(), [], []
    for number in range(STREAMS):
        rng.shuffle(stream := draw(rng))
        found = verdicts([said for _, said in stream], baseline)
        alarms.update(stale="stale" in found, either=bool(found & {"stale", "shifted"}))
        seen += stream
        chosen += kept(stream) if number < STREAMS // 10 else []
    shares = [
        fmean(said.unfamiliar for _, said in seen),
        alarms["stale"] / STREAMS,
        alarms["either"] / STREAMS,
        10 * len(chosen) / len(seen),
        *(fmean(label != said.label for label, said in each) for each in (seen, chosen)),
    ]
    print(f"| {name} | {' | '.join(f'{each:.1%}' for each in shares)} |", flush=True)


@click.command(help=__doc__)
@click.argument("pool", type=Path)
@click.argument("test", type=Path)
@click.option("--other", type=Path, help="Texts of another data set.")
@click.option("--home", type=Path, help="Keep the project in this folder, for later runs.")
def main(pool, test, other, home):
    pool, test = read(pool), read(test)
    classes = sorted({each["label"] for each in pool})
    missing = set(random.Random(0).sample(classes, max(len(classes) // 5, 1)))
    pool = [each for each in pool if each["label"] not in missing][:POOL]
    known = [each for each in test if each["label"] not in missing][:USUAL]
    unusual = {"new classes": [each for each in test if each["label"] in missing][:UNUSUAL]}
    unusual |= {"another set": read(other)[:UNUSUAL]} if other else {}
    with tempfile.TemporaryDirectory() as scratch, built(home or Path(scratch), pool) as site:
        usual, baseline = predicted(site, known)
        unusual = {name: predicted(site, rows)[0] for name, rows in unusual.items()}
    print("| stream | unfamiliar | stale | stale or shifted | kept | wrong | wrong of kept |")
    print("| --- " * 7 + "|")
    report("the same set", lambda rng: rng.choices(usual, k=LENGTH), baseline)
    for name, others in unusual.items():
        for count in (LENGTH // 20, LENGTH // 10, LENGTH // 4):

            def draw(rng, count=count, others=others):
                return rng.choices(usual, k=LENGTH - count) + rng.choices(others, k=count)

            report(f"{count / LENGTH:.0%} {name}", draw, baseline)


if __name__ == "__main__":
    main()
