"""What more money would buy, and whether to spend it."""

from enum import StrEnum
from typing import NamedTuple

import numpy as np

from goldloop.dashboard import retracing, targets
from goldloop.dashboard.scores import Scores, TestSample
from goldloop.dashboard.targets import Look
from goldloop.estimates.forecast import BAND, HORIZON, MIN_ITEMS, Forecast
from goldloop.labelling.budget import Purpose
from goldloop.stats import Estimate
from goldloop.store.tables import Project
from goldloop.values import View, from_micros

DRAWN_AHEAD, DRAWN_POINTS = 3.0, 13
SLICES = (1.25, 1.5, 2.0)
# Below so many Gold test items, a score is too vague to act on.
MIN_GOLD = 30
# A curve that is flat before so many labels may not have begun to rise.
MIN_LABELS = 100
STABLE = 0.99
# Doubling the labels is not worth it for less than this, even at best.
WORTHWHILE = 0.01
VAGUE = 0.05
# More testing is advised only if the sample can grow to so many times its Gold.
NARROWING = 1.5
NOISY_SILVER = 0.1


class Action(StrEnum):
    LABEL = "label more"
    REVIEW = "review more"
    TEST = "test more"
    STOP = "stop"
    WAIT = "not enough data yet"


class Advice(View):
    action: Action
    reason: str
    lane: str | None = None
    """Of the review queue, where the advice is to review."""


class Needs(View):
    """With these there is a forecast. Rounds that start small may give one with fewer labels."""

    labels: int = retracing.MIN_LABELS
    test_items: int = MIN_ITEMS


class Ahead(View):
    labels: int
    spent: float
    hours: float
    score: float
    low: float
    high: float


class Slice(View):
    labels: int
    """How many more."""
    cost: float
    gain: Estimate


class Prospect(View):
    """Money and hours go on at the rate for each label so far, with reviews and without testing."""

    band: float
    price: float
    """Of one more label."""
    unlabelled: int
    curve: list[Ahead]
    slices: list[Slice]
    cost_to_target: list[float | None] | None
    """At the earliest, likeliest and latest. Null is past the pool, or ten times the labels."""


class Target(View):
    score: float
    reached: bool
    look: Look | None


class Situation(NamedTuple):
    """What advice rests on, besides the scores."""

    unlabelled: int
    can_label: bool
    silver_error: Estimate | None


def target(project: Project) -> Target | None:
    if project.target is None:
        return None
    look = targets.last_look(project)
    return Target(score=project.target, reached=targets.reached(project), look=look)


def _rates(project: Project, scores: Scores) -> tuple[float, float]:
    """The money and the hours that a label takes, over the latter half of the curve."""
    first, last = scores.curve[0], scores.curve[-1]
    middle = next((it for it in reversed(scores.curve) if it.labels <= last.labels / 2), first)
    added = last.labels - middle.labels
    now, then = (each.spent - each.spent_on[Purpose.TESTING] for each in (last, middle))
    # Imported labels were free, and the next ones are not. Reviews of them are no cost of the
    # few that have been added since.
    price = max((now - then) / max(added, last.labels / 2), from_micros(project.answer_price))
    return price, (last.hours - middle.hours) / added if added > 0 else 0


def prospect(
    project: Project, scores: Scores, forecast: Forecast | None, unlabelled: int
) -> Prospect | None:
    if forecast is None:
        return None
    last, (price, hours) = scores.curve[-1], _rates(project, scores)
    most = last.labels + unlabelled

    def ahead(labels: int) -> Ahead:
        more, score = labels - last.labels, forecast.at(labels)
        spent = {"spent": last.spent + price * more, "hours": last.hours + hours * more}
        return Ahead(labels=labels, score=score.score, low=score.low, high=score.high, **spent)

    ends = {min(round(times * last.labels), most) for times in SLICES}
    if project.budget is not None and price:
        left = int(from_micros(project.budget - project.spent) / price)
        ends.add(min(last.labels + left, most, HORIZON * last.labels))
    steps = np.linspace(last.labels, min(DRAWN_AHEAD * last.labels, most), DRAWN_POINTS)
    needed = forecast.labels_to_reach(project.target) if project.target else None
    return Prospect(
        band=BAND,
        price=price,
        unlabelled=unlabelled,
        curve=list(map(ahead, sorted(set(steps.round().astype(int).tolist())))),
        slices=[
            Slice(
                labels=end - last.labels, cost=price * (end - last.labels), gain=forecast.gain(end)
            )
            for end in sorted(ends)
            if end > last.labels
        ],
        cost_to_target=needed
        and [price * (n - last.labels) if n and n <= most else None for n in needed],
    )


def advise(project: Project, scores: Scores, forecast: Forecast | None, now: Situation) -> Advice:
    measuring = _on_measuring(project, scores)
    action, reason = measuring or _on_labelling(project, scores, forecast, now)
    if project.alone and now.unlabelled and action in (Action.WAIT, Action.TEST):
        # Whatever is missing comes of going on, unless the sample itself is too small.
        action = Action.LABEL if scores.test.size >= MIN_GOLD else action
    lane = ("test" if measuring else "doubt") if action == Action.REVIEW else None
    return Advice(action=action, reason=reason, lane=lane)


def _counted(project: Project) -> str:
    return f"{'answered' if project.alone else 'reviewed'} test items"


def _can_narrow(test: TestSample) -> bool:
    return test.size - test.skipped >= NARROWING * test.gold


def _reach(scores: Scores) -> float:
    return (scores.curve[-1].high - scores.curve[-1].low) / 2


def _worth_reviewing(project: Project, scores: Scores) -> str | None:
    """Why to review the test items that have answers, while the score is in need of them."""
    test = scores.test
    if test.silver < max(10, test.gold / 4):
        return None
    waiting = f"{test.silver:,} test items have a label that does not count until it is reviewed."
    if not scores.curve or test.gold < MIN_ITEMS or test.covers < 0.9:
        return waiting
    if project.target and scores.curve[-1].score >= project.target:
        return f"The score is above the target, but not proven. {waiting}"
    if (reach := _reach(scores)) > VAGUE:
        return f"The score is only known to ±{100 * reach:.1f} points. {waiting}"
    return None


def _on_measuring(project: Project, scores: Scores) -> tuple[Action, str] | None:
    test, look = scores.test, targets.last_look(project)
    if look and targets.reached(project):
        return Action.STOP, f"The target is reached: the score is at least {look.bound:.1%}."
    if test.size < MIN_GOLD:
        few = f"Advice needs {MIN_GOLD} test items, and there are {test.size}."
        return Action.WAIT, f"{few} Import more items, or a test set."
    if project.alone and test.labelled > test.gold:
        return (
            Action.REVIEW,
            "The score waits for test items that were skipped, flagged or not yet checked.",
        )
    if reason := _worth_reviewing(project, scores):
        return Action.REVIEW, reason
    if not scores.curve or test.gold < MIN_GOLD:
        needs = f"{MIN_GOLD} {_counted(project)}, and has {test.gold}"
        held = f" Another {test.held_up:,} will count once the test items before them are done."
        return Action.WAIT, f"Advice needs a model and {needs}.{held if test.held_up else ''}"
    if test.covers < 0.9:
        return Action.TEST, f"The score speaks for only {test.covers:.0%} of the pool so far."
    if _can_narrow(test) and project.target and scores.curve[-1].score >= project.target:
        return (
            Action.TEST,
            f"The score is above the target, but {test.gold:,} items do not prove it.",
        )
    return None


def _on_labelling(
    project: Project, scores: Scores, forecast: Forecast | None, now: Situation
) -> tuple[Action, str]:
    last, test = scores.curve[-1], scores.test
    if now.silver_error and now.silver_error.low > NOISY_SILVER:
        return Action.REVIEW, f"About {now.silver_error.score:.0%} of the Silver labels are wrong."
    if not now.unlabelled:
        return Action.STOP, "The pool is used up. Only new items or reviews can add to the model."
    if forecast is None:
        needs = f"{MIN_ITEMS} {_counted(project)}, and {retracing.MIN_LABELS} labels to learn from"
        if test.gold >= MIN_ITEMS and last.labels >= retracing.MIN_LABELS:
            needs = "models of more or fewer labels to compare"
        return Action.WAIT, f"A forecast needs {needs}."
    gain = forecast.gain(min(2 * last.labels, last.labels + now.unlabelled))
    more = "Twice the labels" if now.unlabelled >= last.labels else "The rest of the pool"
    promise = (
        f"{more} would add about {100 * gain.score:.1f} points "
        f"({100 * gain.low:.1f} to {100 * gain.high:.1f})."
    )
    stable = scores.stability is not None and scores.stability >= STABLE
    flat = gain.high < WORTHWHILE or (stable and gain.score < WORTHWHILE)
    if flat and last.labels >= MIN_LABELS:
        return Action.STOP, promise + (" The last models also answer alike." if stable else "")
    reach = _reach(scores)
    if _can_narrow(test) and reach > max(VAGUE, gain.score):
        return Action.TEST, f"The score is only known to ±{100 * reach:.0f} points. {promise}"
    if project.target and forecast.labels_to_reach(project.target)[1] is None:
        promise += " Labels alone are unlikely to reach the target."
    if not now.can_label:
        promise += " That needs a larger budget."
    return Action.LABEL, promise
