"""Measure what routing saves with fallible annotators.

    python -m benchmarks.routing DATA [--seeds N] [--weights] [--worth]

DATA/NAME holds pool.jsonl and test.jsonl. Each run is that of `goldloop simulate --annotator`, and
goes on until the mean accuracy over seeds is 95% of what the expert alone has after 10 rounds.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from unittest import mock

import click
import numpy as np

from benchmarks.curves import ROUNDS, batch_of, encoded, read_set
from benchmarks.shared import data_argument, table
from goldloop.tasks import TASKS
from goldloop.tasks.marks import pack
from goldloop.tasks.tally import Truth
from goldloop_workers.learning.crowd import Prior, Votes, judge, settling
from goldloop_workers.learning.features.pool import Pool
from goldloop_workers.learning.items import Items
from goldloop_workers.learning.model import Classes, Labels, Request
from goldloop_workers.learning.round import run_round
from goldloop_workers.learning.single import learner as single
from goldloop_workers.simulator.annotators import Annotator, Simulated, Subject, Workforce
from goldloop_workers.simulator.dataset import Dataset
from goldloop_workers.simulator.teams import simulate_team

SETS = ("banking77", "trec")
AIM = 0.95
MOST_ROUNDS = 30
REVIEWED = 0.1

EXPERT = Annotator(1, 5)
CHEAP = [Annotator(accuracy, 1) for accuracy in (0.7, 0.75, 0.8, 0.85, 0.9)]
EXPERT_ONLY = Workforce([EXPERT], opinions=1, majority=True)
POLICIES = {
    "cheap only": Workforce(CHEAP, opinions=1, majority=True),
    "three-vote majority": Workforce(CHEAP, opinions=3, majority=True),
    "routed": Workforce([*CHEAP, EXPERT], review_price=EXPERT.price),
}

Point = tuple[float, float]  # Money spent and accuracy, each a mean over seeds.


@dataclass(frozen=True)
class Setting:
    dataset: Dataset
    pool: Pool
    test: Items
    classes: Classes
    subject: Subject

    @classmethod
    def load(cls, folder: Path) -> Setting:
        items, test, classes = encoded(dataset := read_set(folder))
        subject = Subject("single", items, dataset.pool.truth, len(dataset.classes))
        return cls(dataset, single.prepare(items), test, classes, subject)

    def curve(self, workforce: Workforce, seeds: int) -> Iterator[Point]:
        given = (self.pool, self.subject, self.classes, self.test, self.dataset.test.truth)
        requests = (Request(batch_of(self.dataset), seed=seed) for seed in range(seeds))
        runs = [simulate_team(*given, workforce, request, MOST_ROUNDS) for request in requests]
        for steps in zip(*runs, strict=False):
            spent, score = np.mean([(step.spent, step.score) for step in steps], axis=0)
            yield spent, score


def cost_to_reach(curve: Iterable[Point], aim: float) -> float:
    """Interpolated between rounds, and never less than the first round's."""
    before = None
    for spent, score in curve:
        if score >= aim:
            return (
                float(np.interp(aim, [before[1], score], [before[0], spent])) if before else spent
            )
        before = spent, score
    return np.inf


def cost_cells(setting: Setting, expert: list[Point], seeds: int) -> list[str]:
    aim = AIM * expert[-1][1]
    curves = [expert, *(setting.curve(each, seeds) for each in POLICIES.values())]
    *others, routed = costs = [cost_to_reach(curve, aim) for curve in curves]
    return [f"{aim:.1%}", *(f"{cost:,.0f}" for cost in costs), f"{routed / min(others):.2f}"]


def weight_cells(setting: Setting, expert: list[Point], seeds: int) -> list[str]:
    """What it costs to judge someone who is always right, by mean accuracy over the rounds."""

    def judged() -> list[Point]:
        return list(islice(setting.curve(replace(EXPERT_ONLY, majority=False), seeds), ROUNDS))

    with mock.patch.object(settling, "SURPRISE", 1.0):
        bare = judged()
    return [f"{np.mean(curve, axis=0)[1]:.1%}" for curve in (expert, bare, judged())]


def review_scores(setting: Setting, seed: int) -> list[list[float]]:
    """Accuracy and macro-F1 from fallible labels on random items, before and after some reviews."""
    task, count = TASKS["single"], len(setting.classes.texts)
    size = ROUNDS * batch_of(setting.dataset)
    rows = np.random.default_rng(seed).choice(len(setting.pool), size, replace=False)
    person = Simulated(Annotator(0.8, 1), setting.subject, [seed])
    said = np.array([person.answer(row, None) for row in rows.tolist()])
    true = np.array(setting.subject.truth)[rows]
    right = Truth(task, [[value] for value in setting.dataset.test.truth])

    labels = Labels(rows, said, np.ones(size))
    unseen = run_round(setting.pool, setting.classes, labels, Request(0)).out_of_fold
    assert unseen
    votes = Votes(np.arange(size), np.zeros(size, np.int64), said)
    prior = Prior(votes.items, unseen.chances)
    judged = judge("single", votes, item_count=size, source_count=1, class_count=count, prior=prior)
    values, confidence = settling.settle("single", votes, judged)
    worth = settling.worth("single", values, unseen.values, count)

    scores = []
    for priority in (np.zeros(size), 1 - confidence, (1 - confidence) * worth):
        reviewed = priority > np.quantile(priority, 1 - REVIEWED)
        weights = settling.weights(np.where(reviewed, 1, confidence))
        labels = Labels(rows, np.where(reviewed, true, said), weights)
        guesses = run_round(
            setting.pool, setting.classes, labels, Request(0), setting.test
        ).held_out
        assert guesses
        tally = right.tally(pack(task, guesses.values))
        scores.append([tally.micro_f1(), tally.macro_f1()])
    return scores


@click.command(help=__doc__)
@data_argument
@click.option("--set", "names", multiple=True, default=SETS, help="Only these sets.")
@click.option("--seeds", type=click.IntRange(min=1), default=3)
@click.option("--weights", is_flag=True, help="Instead, judge one annotator who is always right.")
@click.option("--worth", is_flag=True, help="Instead, compare orders of review.")
def main(data: Path, names: tuple[str, ...], seeds: int, weights: bool, worth: bool) -> None:
    if worth:
        rows = [["set", "no review", "by doubt", "by doubt × worth"]]
    elif weights:
        rows = [["set", "not judged", "confidence as the weight", "with its odds raised"]]
    else:
        rows = [["set", "aim", "expert only", *POLICIES, "routed over the best other"]]
    for name in names:
        setting = Setting.load(data / name)
        if worth:
            scores = np.mean([review_scores(setting, seed) for seed in range(seeds)], axis=0)
            cells = [f"{accuracy:.1%} ({macro:.1%})" for accuracy, macro in scores]
        else:
            expert = list(islice(setting.curve(EXPERT_ONLY, seeds), ROUNDS))
            cells = (weight_cells if weights else cost_cells)(setting, expert, seeds)
        rows.append([name, *cells])
    click.echo(table(rows))


if __name__ == "__main__":
    main()
