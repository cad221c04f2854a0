"""Check the dashboard's intervals, stops and forecasts against simulated runs.

    python -m benchmarks.trust DATA [--set NAME] [--seeds N] [--keep FOLDER]

A quarter of each pool is held back as the items that the model will meet: its accuracy on them is
the truth, and test samples are drawn from them. Each learning run is played once, and then serves
many test samples. Forecasts are held against the whole test file.
"""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import click
import numpy as np

from benchmarks.curves import ROUNDS, batch_of, default_encoders, encoded, read_set
from benchmarks.shared import FOLDER, data_argument, table
from goldloop.dashboard.evaluation import Evaluation, Member
from goldloop.estimates import forecast, looks, sampling
from goldloop.scheme.classes import Scheme
from goldloop.store.states import ItemState, Split, Tier
from goldloop_workers.learning.features.pool import prepare_pool
from goldloop_workers.learning.items import Items
from goldloop_workers.learning.model import Labels, Request, no_rows
from goldloop_workers.learning.round import probe_confidence, run_round

SETS = ("banking77", "trec", "polarity", "livedoor_ja", "sms_spam", "agnews", "clinc150")
# The figures hold for any learner, so some sets get only the first encoder.
ONE_ENCODER = ("polarity", "sms_spam", "agnews", "clinc150")
PROBED, SAMPLE, SAMPLES = 2_000, 400, 250
ANNOTATOR_ACCURACY = 0.8
# The reviewer has reached this share of the answered test items, and confirms easy ones beyond.
REVIEWED = 0.6
FROM_ROUND = 5
EASY_TARGET = 0.08  # Under the true accuracy.


def play(items, truth, classes, test, test_truth, batch, seed):
    """By round: the labels, and the model's results on the held-back items and the test file."""
    rng = np.random.default_rng(seed)
    order = rng.permutation(len(items))
    held, kept = order[: len(order) // 4], order[len(order) // 4 :]
    pool, outside = prepare_pool(items.take(kept)), items.take(held)
    joined = {
        name: np.vstack([each, test.embeddings[name]]) for name, each in outside.embeddings.items()
    }
    outside = Items([*outside.texts, *test.texts], joined)
    answers = truth[kept].copy()
    # Every other run learns from imperfect annotators.
    slips = (rng.random(len(kept)) > ANNOTATOR_ACCURACY) & bool(seed % 2)
    count = len(classes.texts)
    answers[slips] = (answers[slips] + rng.integers(1, count, slips.sum())) % count
    request = Request(batch, seed=seed, probe=rng.permutation(len(kept))[:PROBED])
    asked, found = no_rows(), defaultdict(list)
    for done in range(ROUNDS + 1):
        labels = Labels(asked, answers[asked], np.ones(len(asked)))
        outcome = run_round(
            pool, classes, labels, replace(request, size=batch * (done < ROUNDS)), outside
        )
        asked = np.r_[asked, outcome.picks]
        if done:
            right = np.array(outcome.held_out.values) == np.r_[truth[held], test_truth]
            found["labels"].append(len(labels.rows))
            found["right"].append(right[: len(held)])
            found["confidence"].append(outcome.held_out.confidence[: len(held)])
            found["pool"].append(probe_confidence(request.probe, labels, outcome))
            found["on_test"].append(right[len(held) :])
    return {name: np.array(values) for name, values in found.items()} | {
        "probed": len(request.probe)
    }


def runs(data, name, seeds, keep):
    loaded = None
    for seed in range(seeds):
        path = keep and keep / f"{name}-{seed}.npz"
        if path and path.exists():
            yield dict(np.load(path))
            continue
        if loaded is None:
            dataset = read_set(data / name)
            names = default_encoders(dataset)[: 1 if name in ONE_ENCODER else None]
            items, test, classes = encoded(dataset, names)
            truths = (np.array(part.truth) for part in (dataset.pool, dataset.test))
            loaded = (items, next(truths), classes, test, next(truths), batch_of(dataset))
        run = play(*loaded, seed)
        if path:
            np.savez(path, **run)
        yield run


def counts_of(right):
    return np.stack([right, np.ones_like(right), np.ones_like(right)], -1).astype(np.int64)


def accuracy(run, number, rows, powered):
    labelled = run["labels"][number] / (3 * run["right"].shape[1])
    pool = (run["pool"][number], int(run["probed"]), labelled)
    known = sampling.Confidence(run["confidence"][number, rows], *pool)
    counts = counts_of(run["right"][number, rows])
    return sampling.estimate(
        counts, np.ones(len(rows)), exact=True, confidence=known if powered else None
    )


def reviewed_so_far(run, rows, rng):
    """The rows that the service would score, and what Silver says of the model on all of them."""
    right, slipped = run["right"][-1, rows], rng.random(len(rows)) > ANNOTATOR_ACCURACY
    # Past where they have come, the reviewer has confirmed what was quick to confirm.
    easy = run["confidence"][-1, rows] > np.median(run["confidence"][-1])
    gold = (np.arange(len(rows)) < REVIEWED * len(rows)) | (easy & ~slipped)
    tiers = np.where(gold, Tier.GOLD_VERIFIED, Tier.SILVER).tolist()
    members = [
        Member(at, 1, at, ItemState.LABELLED, tier, "person", [0]) for at, tier in enumerate(tiers)
    ]
    sample = Evaluation(Scheme("single", []), Split.TEST, members, {}).gold
    return rows[sample.item_ids], right & (gold | ~slipped)


def stops(run, rows, target):
    """Whether any look passes, as the test sample grows evenly with the rounds."""
    taken = last = 0
    for number, labels in enumerate(run["labels"].tolist()):
        used = rows[: len(rows) * (number + 1) // ROUNDS]
        rung = looks.rung(labels, len(used))
        if rung > last and looks.could_pass(len(used), target, taken + 1):
            taken, last = taken + 1, rung
            counts = counts_of(run["right"][number, used])
            if looks.lower_bound(counts, np.ones(len(used)), taken) >= target:
                return True
    return False


def check(run, rng, found):
    truths = run["right"].mean(1)
    for _ in range(SAMPLES):
        rows = rng.integers(run["right"].shape[1], size=SAMPLE)
        number = int(rng.integers(ROUNDS))
        for powered in (False, True):
            score = accuracy(run, number, rows, powered)
            found[f"covers {powered}"].append(score.low <= truths[number] <= score.high)
            found[f"width {powered}"].append(score.high - score.low)
        gold, agreed = reviewed_so_far(run, rows, rng)
        score = accuracy(run, -1, gold, True)
        found["lagging"].append(score.low <= truths[-1] <= score.high)
        silver = sampling.estimate(counts_of(agreed), np.ones(SAMPLE), exact=True)
        found["silver"].append(silver.low <= truths[-1] <= silver.high)
        found["false stops"].append(stops(run, rows, truths.max() + 1e-9))
        found["true stops"].append(stops(run, rows, truths[-1] - EASY_TARGET))

        rows = rng.choice(run["on_test"].shape[1], SAMPLE, replace=False)
        counts = counts_of(run["on_test"][:FROM_ROUND, rows])
        ahead = forecast.forecast(run["labels"][:FROM_ROUND].tolist(), counts, np.ones(SAMPLE))
        told, came = ahead.at(run["labels"][-1]), run["on_test"][-1].mean()
        found["miss"].append(abs(told.score - came))
        found["no change"].append(abs(counts[-1, :, 0].mean() - came))
        found["band"].append(told.low <= came <= told.high)
        found["band width"].append(told.high - told.low)


INTERVALS = {
    "covers False": "covers",
    "width False": "width",
    "covers True": "prediction-powered: covers",
    "width True": "width",
    "lagging": "lagging reviewer: covers",
    "silver": "Silver would cover",
    "false stops": "false stops",
    "true stops": f"stops at a target {100 * EASY_TARGET:g} points under",
}
FORECASTS = {
    "miss": "median miss",
    "no change": "if the score were taken to stay",
    "band": "band covers",
    "band width": "band's width",
}


def summary(results, columns):
    def cell(name, values):
        return f"{100 * (np.median if name in ('miss', 'no change') else np.mean)(values):.1f}"

    rows = [[name, *(cell(c, found[c]) for c in columns)] for name, found in results.items()]
    pooled = (cell(c, np.concatenate([found[c] for found in results.values()])) for c in columns)
    return table([["set", *columns.values()], *rows, ["all", *pooled]])


@click.command(help=__doc__)
@data_argument
@click.option("--set", "names", multiple=True, default=SETS)
@click.option("--seeds", type=click.IntRange(min=1), default=2)
@click.option("--keep", type=FOLDER, help="Keep the learning runs here, and use those it has.")
def main(data: Path, names: tuple[str, ...], seeds: int, keep: Path | None) -> None:
    results = {name: defaultdict(list) for name in names}
    for name, found in results.items():
        for seed, run in enumerate(runs(data, name, seeds, keep)):
            check(run, np.random.default_rng(seed), found)
    click.echo(summary(results, INTERVALS))
    click.echo(summary(results, FORECASTS))


if __name__ == "__main__":
    main()
