"""Replay the loop with fallible people who cost money, in the order that the service keeps.

A round is paid answers, then a fit, then a judgement with that fit's out-of-fold guesses. Until a
label is judged again it is a weighted vote.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from goldloop.tasks import TASKS, Value
from goldloop.tasks.marks import pack
from goldloop.tasks.tally import Truth
from goldloop_workers.learning.crowd import Prior, Skill, Votes, judge, routing, settling
from goldloop_workers.learning.crowd.teamwork import Team, team_of, vote_accuracies
from goldloop_workers.learning.crowd.votes import Flags, Floats
from goldloop_workers.learning.items import Items, Rows
from goldloop_workers.learning.model import Classes, Guesses, Labels, Prepared, Request
from goldloop_workers.learning.round import BLIND_SHARE, Outcome, run_round
from goldloop_workers.learning.simulation import Step
from goldloop_workers.simulator.annotators import Subject, Workforce
from goldloop_workers.simulator.results import Standing

# Trust in each source before any judgement, and in all of them under a plain majority.
UNJUDGED = 0.85


@dataclass(frozen=True)
class PaidStep(Step):
    spent: float
    answers: int
    reviews: int
    label_score: float  # Of the labels that the model was fitted on.
    people: list[Standing]


def simulate_team(
    pool: Prepared,
    subject: Subject,
    classes: Classes,
    test: Items,
    test_truth: Sequence[Value],
    workforce: Workforce,
    request: Request,
    rounds: int,
) -> Iterator[PaidStep]:
    """One step per round, ending early if there is nothing left to ask.

    A round buys `request.size` units of answers and reviews: first the follow-ups that the last
    judgement asked for, then new items.
    """
    task, batch = TASKS[request.task], request.size
    right = Truth(task, [[value] for value in test_truth])
    job = _Job(subject, workforce, len(classes.texts), request.seed)
    everything = np.arange(len(pool.items))
    answerable = np.logical_or.reduce([each.able(everything) for each in job.people])
    units = None if task.UNIT == "item" else batch
    request = replace(request, units=units, barred=everything[~answerable])
    outcome = run_round(pool, classes, job.labels(), request)
    for done in range(1, rounds + 1):
        if not job.buy(outcome, done * batch):
            return
        labels, request = job.labels(), replace(request, start=outcome.state)
        outcome = run_round(pool, classes, labels, request, held_out=test)
        assert outcome.held_out is not None  # Any label makes a model.
        tally = right.tally(pack(task, outcome.held_out.values))
        if not workforce.majority:
            job.judge(outcome.out_of_fold, batch)
        yield PaidStep(
            labels=int(job.sizes(labels.rows.tolist()).sum()),
            score=tally.micro_f1(),
            macro_f1=tally.macro_f1(),
            seconds=sum(outcome.seconds.values()),
            spent=job.spent,
            answers=len(job.answers),
            reviews=len(job.gold),
            label_score=job.score(labels.rows.tolist(), list(labels.values)),
            people=job.standings(),
        )


@dataclass(frozen=True)
class _Answer:
    item: int
    source: int
    value: Value
    shown: Value | None


class _Job:
    """What the service would have in its database. An item is a place among the asked `rows`.

    The truth is read only to make a review, and to score.
    """

    def __init__(self, subject: Subject, workforce: Workforce, class_count: int, seed: int) -> None:
        self.subject, self.workforce, self.class_count = subject, workforce, class_count
        self.people = workforce.people(subject, seed)
        self.rng = np.random.default_rng(seed)
        self.rows: list[int] = []
        self.answers: list[_Answer] = []
        self.by_item: dict[int, list[_Answer]] = defaultdict(list)
        self.gold: dict[int, list[Value]] = {}
        self.standing: dict[int, tuple[Value, float]] = {}  # Each label and its confidence.
        self.skills: list[Skill] | None = None
        self.trust = [UNJUDGED] * len(self.people)
        self.follow_ups: list[tuple[int, int | None]] = []
        self.spent, self.bought = 0.0, 0

    def labels(self) -> Labels:
        standing = [self.standing[item] for item in range(len(self.rows))]
        confidence = np.array([1 if self.workforce.majority else sure for _, sure in standing])
        values = [value for value, _ in standing]
        return Labels(np.array(self.rows, np.int64), values, settling.weights(confidence))

    def buy(self, outcome: Outcome, units: int) -> bool:
        """Ask until so many units have been bought in all. Returns whether anything was asked."""
        before, picks = self.bought, outcome.picks.tolist()

        def has_room() -> bool:
            return self.bought < units or self.bought == before

        for item, source in self.follow_ups:
            if has_room():
                self._review(item) if source is None else self._ask(item, source, None)
        self.follow_ups = []
        blind = self.rng.random(len(picks)) < BLIND_SHARE
        offers = zip(picks, self._askers(outcome), outcome.suggestions, blind, strict=True)
        for row, sources, suggestions, hidden in offers:
            if has_room():
                self.rows.append(row)
                shown = suggestions[0] if suggestions and not hidden else None
                for source in sources.tolist():
                    self._ask(len(self.rows) - 1, source, shown)
                    shown = None  # A further opinion is always blind.
        return self.bought > before

    def _askers(self, outcome: Outcome) -> list[Rows]:
        able = self._able(outcome.picks)
        if count := self.workforce.opinions:
            return [self.rng.permutation(np.flatnonzero(each))[:count] for each in able]
        task, team = self.subject.task, self._team()
        return [
            *routing.first_askers(task, len(able), outcome.picked, team, self.rng, able)[:, None]
        ]

    def _ask(self, item: int, source: int, shown: Value | None) -> None:
        person = self.people[source]
        answer = _Answer(item, source, person.answer(self.rows[item], shown), shown)
        self._pay(item, person.price)
        self.answers.append(answer)
        (said := self.by_item[item]).append(answer)
        values, trust = [each.value for each in said], [self.trust[each.source] for each in said]
        self.standing[item] = TASKS[self.subject.task].vote(values, trust, self.class_count)

    def _review(self, item: int) -> None:
        self._pay(item, self.workforce.review_price or 0)
        truth = self.subject.truth[self.rows[item]]
        self.gold[item], self.standing[item] = [truth], (truth, 1.0)

    def _pay(self, item: int, price: float) -> None:
        units = int(self.sizes([self.rows[item]])[0])
        self.spent += price * units
        self.bought += units

    def judge(self, unseen: Guesses | None, most: int) -> None:
        task, count = self.subject.task, len(self.rows)
        votes = Votes(
            np.array([each.item for each in self.answers]),
            np.array([each.source for each in self.answers]),
            [each.value for each in self.answers],
            [each.shown for each in self.answers],
        )
        judgement = judge(
            task,
            votes,
            item_count=count,
            source_count=len(self.people),
            class_count=self.class_count,
            gold=self.gold,
            prior=Prior(np.arange(count), unseen.chances) if unseen else None,
            texts=[self.subject.texts[row] for row in self.rows],
        )
        values, confidence = settling.settle(task, votes, judgement, self.gold)
        self.standing = dict(enumerate(zip(values, confidence.tolist(), strict=True)))
        self.skills = judgement.skills
        self.trust = vote_accuracies(task, self.skills, self.class_count)
        if self.workforce.opinions:
            return
        sizes = self.sizes(self.rows)
        worth = settling.worth(task, values, unseen.values if unseen else None, self.class_count)
        worth *= sizes.mean() / sizes
        worth[list(self.gold)] = 0
        able, most = self._able(np.array(self.rows)), int(np.ceil(most / sizes.mean()))
        team = self._team()
        self.follow_ups = routing.follow_ups(
            task, judgement.chances, worth, votes, team, most, able
        )

    def _team(self) -> Team:
        prices = {source: each.price for source, each in enumerate(self.people)}
        review_price = self.workforce.review_price
        return team_of(self.subject.task, prices, self.skills, self.class_count, review_price)

    def _able(self, rows: Rows) -> Flags:
        return np.stack([each.able(rows) for each in self.people], axis=1)

    def sizes(self, rows: Sequence[int]) -> Floats:
        units = TASKS[self.subject.task].units
        return np.array([units(self.subject.texts[row]) for row in rows], np.float64)

    def score(self, rows: Sequence[int], values: Sequence[Value]) -> float:
        task = TASKS[self.subject.task]
        right = Truth(task, [[self.subject.truth[row]] for row in rows])
        return right.tally(pack(task, values)).micro_f1()

    def standings(self) -> list[Standing]:
        by_source = defaultdict(list)
        for answer in self.answers:
            by_source[answer.source].append(answer)
        found = []
        for source, person in enumerate(self.people):
            theirs = by_source[source]
            rows, values = (
                [self.rows[each.item] for each in theirs],
                [each.value for each in theirs],
            )
            score = self.score(rows, values) if theirs else None
            skill = self.skills[source] if self.skills and theirs else None
            judged = (skill.accuracy.score, skill.guessing) if skill else (None, False)
            found.append(Standing(person.name, person.price, len(theirs), score, *judged))
        return found
