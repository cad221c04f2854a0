"""Measure how much of a pool is certified, and how often the certified error rate is exceeded.

    python -m benchmarks.certification DATA

DATA/NAME holds pool.jsonl and test.jsonl. A model is what `goldloop simulate` has after so many
rounds. Each of a few is audited many times, with the pool's own labels as the reviewers' answers.
"""

from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np
from numpy.typing import NDArray

from benchmarks.curves import batch_of
from benchmarks.routing import SETS, Setting
from benchmarks.shared import data_argument, table
from goldloop_workers.learning import certification
from goldloop_workers.learning.crowd.votes import Floats
from goldloop_workers.learning.model import Labels, Request, no_rows
from goldloop_workers.learning.round import run_round

MODELS, AUDITS = 4, 50
ROUNDS = (3, 10)
AIMS = ((0.05, 300), (0.05, 1000), (0.1, 300))  # Error rates and audit sizes.

# For each unlabelled item, the model's sureness and confidence, and whether it is wrong.
Answers = tuple[Floats, Floats, NDArray[np.bool_]]


def models(setting: Setting, seed: int) -> Iterator[Answers]:
    """One after each of `ROUNDS`."""
    truth, asked = np.array(setting.subject.truth), no_rows()
    request = Request(batch_of(setting.dataset), seed=seed)
    for done in range(max(ROUNDS) + 1):
        free = np.setdiff1d(np.arange(len(truth)), asked)
        items = setting.pool.items.take(free) if done in ROUNDS else None
        labels = Labels(asked, truth[asked], np.ones(len(asked)))
        outcome = run_round(setting.pool, setting.classes, labels, request, items)
        if guesses := outcome.held_out:
            sureness = certification.sureness("single", guesses)
            yield sureness, guesses.confidence, truth[free] != guesses.values
        asked = np.concatenate([asked, outcome.picks])


def cells(fitted: tuple[Answers, ...], error_rate: float, audit_size: int) -> list[str]:
    rng, shares, exceeded = np.random.default_rng(0), [], 0
    for confidence, _, wrong in fitted * AUDITS:
        plan = certification.plan(confidence, error_rate, audit_size, 1, rng)
        rows = certification.certify(plan, wrong[plan.audit]).rows
        shares.append(len(rows) / len(wrong))
        exceeded += wrong[rows].sum() > error_rate * len(rows)
    return [f"{np.mean(shares):.1%}", str(shares.count(0)), str(exceeded)]


def foreseen(fitted: tuple[Answers, ...]) -> list[str]:
    """Over every audit that the models' forecasts list: what they said, and what happened."""
    rng, found = np.random.default_rng(0), []
    for sureness, right, wrong in fitted:
        for each in certification.prospects(sureness, right, len(wrong), 1, rng):
            for _ in range(AUDITS):
                plan = certification.plan(sureness, each.error_rate, each.audit_size, 1, rng)
                share = len(certification.certify(plan, wrong[plan.audit]).rows) / len(wrong)
                found.append(
                    (each.chance, share > 0, each.chance * each.labelled / len(wrong), share)
                )
    return [f"{mean:.0%}" for mean in np.mean(found, axis=0)]


@click.command(help=__doc__)
@data_argument
@click.option("--set", "names", multiple=True, default=SETS, help="Only these sets.")
def main(data: Path, names: tuple[str, ...]) -> None:
    runs = f"of {MODELS * AUDITS} runs: none certified"
    rows = [["set", "labels", "error rate", "audit", "certified", runs, "rate exceeded"]]
    forecasts = [["set", "labels", "chance: forecast", "real", "share: forecast", "real"]]
    for name in names:
        setting = Setting.load(data / name)
        by_round = zip(*(models(setting, seed) for seed in range(MODELS)), strict=True)
        for done, fitted in zip(ROUNDS, by_round, strict=True):
            labels = str(done * batch_of(setting.dataset))
            forecasts.append([name, labels, *foreseen(fitted)])
            for rate, size in AIMS:
                rows.append([name, labels, f"{rate:.0%}", str(size), *cells(fitted, rate, size)])
    click.echo(f"{table(rows)}\n\n{table(forecasts)}")


if __name__ == "__main__":
    main()
