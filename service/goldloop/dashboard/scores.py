"""Each round's model, scored on today's test labels."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from goldloop import stats
from goldloop.dashboard import evaluation, retracing
from goldloop.dashboard.evaluation import Predictions, Sample, Scored
from goldloop.estimates import forecast, sampling
from goldloop.labelling import budget
from goldloop.pool import items
from goldloop.store.states import GOLD, SILVER
from goldloop.store.tables import Project, Round
from goldloop.tasks import TASKS
from goldloop.values import HOUR, View, from_micros

# A longer curve is thinned evenly, and keeps its first and last points.
MAX_POINTS = 100
# Stability is the mean over so many changes of model.
STABLE_ROUNDS = 3


class Point(View):
    round: int
    spent: int | float
    spent_on: dict[budget.Purpose, int | float]
    labels: int
    hours: float
    """Of answering, as the browsers reported it."""
    score: float
    low: float
    high: float
    n: int
    powered: bool
    """Whether the model's confidence on the pool has narrowed the interval."""


class TestSample(View):
    supplied: bool
    """True for a test set that the user brought, false for one drawn at import."""
    size: int
    gold: int
    """Items in the Gold prefix, which the score rests on."""
    groups: int
    """The independent groups that those make. An item with no group is one by itself."""
    labelled: int
    """Items in the labelled prefix, which agreement rests on."""
    silver: int
    """Items with a label that nobody has reviewed, wherever they are in the order."""
    held_up: int
    """Gold items that do not count yet, since one before them in the order is not Gold."""
    skipped: int
    covers: float
    """The share of the pool that is in imports with a Gold test item so far."""


class Scores(View):
    curve: list[Point]
    """The task's metric on Gold test labels. A round appears once it can be scored."""
    agreement: list[Point]
    """The same figure on Silver and Gold together. It is not accuracy: Silver may be wrong."""
    retraced: list[Point]
    """The metric on Gold of models that learned from random parts of one round's labels."""
    macro_f1: stats.Estimate | None
    """The mean of each class's F1 on Gold, for the last point of the curve."""
    stability: float | None
    """How alike the last few models answer: Cohen's kappa, or the F1 between them."""
    test: TestSample


@dataclass(frozen=True)
class Measured:
    scores: Scores
    forecast: forecast.Forecast | None


def measure(session: Session, project: Project, only: int | None = None) -> Measured:
    """`only` is the number of the one round to score."""
    test, exact = evaluation.of(session, project), TASKS[project.task].EXACT
    fitted = [Round.project_id == project.id, Round.predictions.is_not(None)]
    fitted += [] if only is None else [Round.number == only]
    ids = session.scalars(select(Round.id).where(*fitted).order_by(Round.number)).all()
    places = np.linspace(0, len(ids) - 1, min(len(ids), MAX_POINTS)).round().astype(int)
    rounds = session.execute(
        select(Round.number, Round.labels, Round.spending, Round.reference, Round.predictions)
        .where(Round.id.in_([ids[place] for place in places]))
        .order_by(Round.number)
    ).all()
    imports = session.scalar(select(func.count()).where(items.imported(project)))
    answers = [Predictions.from_bytes(each.predictions) for each in rounds]

    def points(sample: Sample) -> list[tuple[Point, Scored]]:
        found = []
        for row, predictions in zip(rounds, answers, strict=True):
            if scored := sample.score(predictions):
                counts, confidence = scored.tally.by_item, None
                # The pool says nothing of a test set from elsewhere, or of items added since.
                alike = test.draws and row.reference and row.reference["imports"] == imports
                # Nor does the correction allow for groups.
                if alike and sample.group_count == len(sample.used):
                    pool = (row.reference[name] for name in ("confidence", "n", "labelled"))
                    confidence = sampling.Confidence(scored.confidence, *pool)
                score = sample.estimate(counts, confidence)
                powered = bool(confidence) and sampling.powered(counts, exact=exact)
                found.append((_point(row.number, row.labels, row.spending, score, powered), scored))
        return found

    gold = points(test.gold)
    parts = _retraced(session, project, test.gold) if gold and only is None else []
    all_gold = len(test.labelled.used) == len(test.gold.used)
    scores = Scores(
        curve=[point for point, _ in gold],
        agreement=[point for point, _ in (gold if all_gold else points(test.labelled))],
        retraced=[point for point, _ in parts],
        macro_f1=gold[-1][1].tally.macro_estimate() if gold else None,
        stability=_stability([each.labels for each in rounds], answers, exact),
        test=TestSample(
            supplied=project.test_supplied,
            size=len(test.members),
            gold=len(test.gold.used),
            groups=test.gold.group_count,
            labelled=len(test.labelled.used),
            silver=sum(each.tier in SILVER for each in test.members),
            held_up=sum(each.tier in GOLD for each in test.members) - len(test.gold.used),
            skipped=sum(each.state in evaluation.SKIPPED for each in test.members),
            covers=test.gold.covers,
        ),
    )
    return Measured(scores, _forecast(parts + gold, test.gold))


def _retraced(session: Session, project: Project, sample: Sample) -> list[tuple[Point, Scored]]:
    if not (row := retracing.retraced(session, project)):
        return []
    found = []
    for labels, predictions in retracing.from_bytes(row.retraced):
        if scored := sample.score(predictions):
            score = sample.estimate(scored.tally.by_item)
            found.append((_point(row.number, labels, row.spending, score, False), scored))
    return found


def _point(
    number: int, labels: int, spending: dict[str, int], score: stats.Estimate, powered: bool
) -> Point:
    spent_on = {purpose: spending[purpose] for purpose in budget.Purpose}
    return Point(
        round=number,
        labels=labels,
        spent=from_micros(sum(spent_on.values())),
        spent_on={purpose: from_micros(amount) for purpose, amount in spent_on.items()},
        hours=spending["milliseconds"] / 1000 / HOUR,
        powered=powered,
        **vars(score),
    )


def _forecast(gold: list[tuple[Point, Scored]], sample: Sample) -> forecast.Forecast | None:
    places = forecast.points_for([point.labels for point, _ in gold]) if gold else []
    if not places:
        return None
    counts = np.stack([gold[place][1].tally.by_item for place in places])
    return forecast.forecast([gold[place][0].labels for place in places], counts, sample.weights)


def _stability(labels: list[int], answers: list[Predictions], exact: bool) -> float | None:
    """Only rounds with new labels count: a model that is fitted again agrees with itself."""
    last = list(dict(zip(labels, answers, strict=True)).values())[-STABLE_ROUNDS - 1 :]
    if len(last) <= STABLE_ROUNDS:
        return None
    common = last[0].item_ids
    places = [each.places(common) for each in last]
    marks = [each.at(at) for each, at in zip(last, places, strict=True) if at is not None]
    changes = [forecast.stability(*pair, exact=exact) for pair in pairwise(marks)]
    return float(np.mean(changes)) if changes else None
