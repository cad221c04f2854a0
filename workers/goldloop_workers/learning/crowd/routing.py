"""Whom to ask, and which labels deserve more money: whatever buys most for its price.

Everything is valued in labels that are known to be right. docs/routing.md has the reasoning.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from goldloop.tasks import TASKS, Mark
from goldloop_workers.learning.crowd import Votes
from goldloop_workers.learning.crowd.settling import places_by_item
from goldloop_workers.learning.crowd.teamwork import Team, luck
from goldloop_workers.learning.crowd.votes import Flags, Floats, sums
from goldloop_workers.learning.items import Rows
from goldloop_workers.learning.model import Guesses

# The variance that even right labels have for a learner, where a wholly random one has 1.
NOISE = 0.4
# A doubtful label lies where the model or a person errs, so settling it counts for more than a
# usual new label does.
DOUBT_WORTH = 2.0
MOST_OPINIONS = 4  # On one item. After that only a review can follow.
OPTIONS = 4  # An item's likeliest classes, which are all that a further answer is played out on.
# Mistakes go to look-alike classes, so at least this share of them goes to any one option.
LOOK_ALIKE = 0.1
DOUBTFUL = 0.02  # A mark that is nearer than this to certain, either way, is left alone.
ITEMS_WEIGHED, ITEMS_PER_FOLLOW_UP = 2000, 4


def usefulness(accuracy: Floats, chance: float) -> Floats:
    """How many right labels one is worth that is right so often: its share of signal in noise."""
    signal = ((accuracy - chance) / (1 - chance)).clip(0, 1) ** 2
    found: Floats = NOISE * signal / (NOISE * signal + 1 - signal)
    return found


def first_askers(
    task: str,
    count: int,
    guesses: Guesses | None,
    team: Team,
    rng: np.random.Generator,
    able: Flags | None = None,
) -> Rows:
    """The source to ask about each of `count` picks. The team has at least one person.

    A person's chance on an item is their accuracy on each class, weighed by the model's belief in
    it (Li et al. 2017). It is drawn from what the evidence allows, so that newcomers get tried.
    `able` [count, P] says who can take which, where not everyone can.
    """
    class_count = team.accuracy.shape[1]
    beliefs = np.full((count, class_count), 1e-3 / class_count)
    if guesses is not None and isinstance(guesses.chances, np.ndarray):
        beliefs += guesses.chances
    elif guesses is not None:
        for belief, spans in zip(beliefs, guesses.chances, strict=True):
            belief += sums(spans[:, 2].astype(np.int64), spans[:, 3], class_count)
    accuracy = beliefs @ team.accuracy.T / beliefs.sum(1, keepdims=True) + team.draw(count, rng)
    # Among people who all seem useless, the cheapest.
    rates = (usefulness(accuracy, luck(task, class_count)) + 1e-6) / team.prices
    best = (rates if able is None else rates * able).argmax(1)
    chosen: Rows = team.sources[best]
    return chosen


def follow_ups(
    task: str,
    posterior: Any,
    worth: Floats,
    votes: Votes,
    team: Team,
    most: int,
    able: Flags | None = None,
) -> list[tuple[int, int | None]]:
    """Items and whom to ask next, or None for a review; best first, and one for each item.

    Only those are listed that bring more for the money than a new item would. `posterior` is
    `Judgement.chances`. An item whose `worth` is 0 is left out, as are those with no vote. Where
    pay goes by length, divide each worth by the item's length over the usual one. `able` [N, P]
    says who can take which, where not everyone can.
    """
    if not len(team.sources) or not len(votes.items):
        return []
    class_count = team.accuracy.shape[1]
    ask = _of_classes if task == "single" else _of_marks
    questions = ask(task, posterior, votes)
    weights = DOUBT_WORTH * worth * questions.weight
    now = usefulness((questions.chances * questions.given).max(1), questions.luck)
    reviewed = sums(questions.items, 1 - now, len(worth)) * weights

    # No answer brings more than a review, so only the items that a review helps most are weighed.
    items = np.argsort(-reviewed, kind="stable")[: max(ITEMS_WEIGHED, ITEMS_PER_FOLLOW_UP * most)]
    among = np.flatnonzero(np.isin(questions.items, items))
    full = np.bincount(votes.items, minlength=len(worth)) >= MOST_OPINIONS
    rates = np.zeros((len(team.sources) + 1, len(items)))
    for place, source in enumerate(team.sources.tolist()):
        after = questions.after_asking(among, team.accuracy[place])
        gains = sums(questions.items[among], after - now[among], len(worth)) * weights * ~full
        gains[votes.items[votes.sources == source]] = 0
        rates[place] = gains[items] / team.prices[place] * (able is None or able[items, place])
    if team.review_price is not None:
        rates[-1] = reviewed[items] / team.review_price

    new = (usefulness(team.accuracy.mean(1), luck(task, class_count)) / team.prices).max()
    best, askers = rates.max(0), [*team.sources.tolist(), None]
    order = np.argsort(-best, kind="stable")[: min(most, int((best > new).sum()))]
    return [(int(items[each]), askers[rates[:, each].argmax()]) for each in order.tolist()]


@dataclass(frozen=True, eq=False)
class _Questions:
    """What is open about the items: which class is right, or whether each mark belongs."""

    items: Rows  # [Q]
    # Each [Q, C], for the C options. The chances leave out the other classes.
    classes: Rows
    chances: Floats
    given: Flags  # Whether someone has said it, without which it cannot be the label.
    luck: float
    stray: float  # The share of a person's mistakes that goes to any one other option.
    weight: float  # The part of a usual item that one question is.

    def after_asking(self, among: Rows, accuracy: Floats) -> Floats:
        """The expected usefulness after one more answer, from someone of that accuracy [K]."""
        chances, given, right = (
            self.chances[among],
            self.given[among],
            accuracy[self.classes[among]],
        )
        same = np.eye(chances.shape[1], dtype=bool)
        hit = right[:, None]
        miss = self.stray * (1 - hit)
        likelihood = np.where(same, hit, miss)
        joint = chances[:, None] * likelihood  # [Q, answer, truth]
        rest = (1 - chances.sum(1, keepdims=True)).clip(min=0)
        answers = joint.sum(2) + rest * self.stray * (1 - accuracy.mean())
        best = (joint * (given[:, None] | same)).max(2) / (answers + 1e-9)
        # An answer that is none of the options settles nothing.
        unsettled = (1 - answers.sum(1)) * usefulness((chances * given).max(1), self.luck)
        found: Floats = (answers * usefulness(best, self.luck)).sum(1) + unsettled
        return found


def _of_classes(task: str, posterior: Floats, votes: Votes) -> _Questions:
    items, count = np.unique(votes.items), posterior.shape[1]
    width = min(OPTIONS, count)
    chances = posterior[items]
    classes = np.argpartition(chances, -width, axis=1)[:, -width:]
    given = np.isin(items[:, None] * count + classes, votes.items * count + np.array(votes.values))
    stray = max(1 / max(count - 1, 1), LOOK_ALIKE)
    chances = np.take_along_axis(chances, classes, 1)
    return _Questions(items, classes, chances, given, luck(task, count), stray, 1.0)


def _of_marks(task: str, posterior: Any, votes: Votes) -> _Questions:
    rows, marks, answered = [], 0.0, places_by_item(votes)
    for item, places in answered.items():
        said = [set(TASKS[task].marks(votes.values[place])) for place in places]
        made, agreed = set.union(*said), set.intersection(*said)
        chances = dict.fromkeys(made, 0.0) | _mark_chances(posterior[item])
        marks += sum(chances.values())
        rows += [
            (item, mark[0], chance, mark in made, mark not in agreed)
            for mark, chance in chances.items()
            if (mark in made and chance < 1 - DOUBTFUL)
            or (mark not in agreed and chance > DOUBTFUL)
        ]
    items, classes, present, *given = np.array(rows, np.float64).reshape(-1, 5).T
    return _Questions(
        items.astype(np.int64),
        np.stack([classes, classes], 1).astype(np.int64),
        np.stack([present, 1 - present], 1),
        np.stack(given, 1).astype(bool),
        luck=0.0,
        stray=1.0,
        weight=1 / max(marks / len(answered), 1),
    )


def _mark_chances(chances: Floats) -> dict[Mark, float]:
    if chances.ndim == 1:
        classes = np.flatnonzero(chances > DOUBTFUL).tolist()
        return {(each, 0, 0): float(chances[each]) for each in classes}
    return {(int(each), int(start), int(end)): p for start, end, each, p in chances.tolist()}
