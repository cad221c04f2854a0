"""A project's answers and reviews, read as the votes and the Gold that a judgement takes."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Row, Select, select
from sqlalchemy.orm import Session

from goldloop.chunks import chunked
from goldloop.crowd import rules, sources
from goldloop.labelling import labels
from goldloop.scheme import classes, recalls
from goldloop.store.states import GOLD, HUMAN, Chosen, ItemState, Origin, Tier
from goldloop.store.tables import Answer, Flag, Item, Label, Project, Review, Source
from goldloop.tasks import TASKS, Value
from goldloop.tasks.marks import renumber
from goldloop_workers.jobs.rounds import evidence
from goldloop_workers.jobs.rounds.evidence import Known
from goldloop_workers.learning.crowd import Votes

Said = Row[*tuple[Any, ...]]


class Ruling(NamedTuple):
    """An item's right answers, under the classes of one version."""

    accepted: list[Value]
    version: int


@dataclass(frozen=True, eq=False)
class Hearing:
    """An item is its place in `known`, and a class its place in the scheme.

    A source has two voices: its place in `sources`, and for grid answers that plus their number.
    """

    scheme: classes.Scheme
    known: list[Known]
    texts: list[str] | None  # Only where answers point into them.
    sources: list[Source]
    votes: Votes  # Oldest first.
    seconds: NDArray[np.float64]  # [V], NaN where unknown
    gold: dict[int, list[Value]]
    # By voice, for rules that are not heard as votes: whether each checked answer was borne out.
    checks: dict[int, list[bool]]
    # The items that a change of classes sent back to review.
    waiting: set[int]
    # By item, the last answer under the latest classes that any answer to it knew.
    newest: dict[int, Said]

    @property
    def voice_count(self) -> int:
        return 2 * len(self.sources)

    def foreseeable(self, place: int, guess: Value) -> bool:
        """Whether the item's answers knew the classes well enough to be held against a guess."""
        if (answer := self.newest.get(place)) is None:
            return True
        if place in self.waiting or self.scheme.outdated(answer.value, answer.version):
            return False
        since, classes = self.scheme.lineage.since, self.scheme.classes
        return all(since[classes[each].id] <= answer.version for each in self.scheme.named(guess))


def hear(session: Session, project: Project) -> Hearing:
    known = evidence.read(session, project, Label.origin != Origin.MODEL)
    recalled = select(Flag.item_id).where(Flag.project_id == project.id, recalls.WAITING)
    known += _unlabelled(session, recalled, {each.item_id for each in known})
    places = {each.item_id: place for place, each in enumerate(known)}
    waiting = {places[each] for each in session.scalars(recalled) if each in places}
    reviews = session.execute(
        select(Review.item_id, Review.user_id, Review.chosen, Review.created_at)
        .add_columns(Review.accepted, Review.version)
        .where(Review.project_id == project.id)
        .order_by(Review.id)
    ).all()
    answers = _answers(session, project, {row.item_id: row.created_at for row in reviews[::-1]})
    # Read last, so that they include whatever the answers name.
    session.refresh(project)
    scheme, task = classes.scheme(session, project), TASKS[project.task]
    everyone = sources.of(session, project)
    voices = {each.id: place for place, each in enumerate(everyone)}

    def placed(value: Value) -> Value:
        return renumber(task, scheme.complete(value), scheme.places)

    last_review = {row.item_id: row for row in reviews}
    by_age = sorted((each for each in answers if each.item_id in places), key=lambda a: a.version)
    newest = {places[each.item_id]: each for each in by_age}
    # Imported Gold is as old as the answer that came with it.
    first = {each.item_id: each.version for each in reversed(by_age)}
    rulings, gold = {}, {}
    for place, each in enumerate(known):
        review = last_review.get(each.item_id)
        if each.tier in GOLD:
            version = review.version if review else first.get(each.item_id, project.version)
            rulings[place] = Ruling(each.accepted, version)
        elif place in waiting and review and review.accepted:
            # It is no longer Gold, and still says who was right at the time.
            rulings[place] = Ruling(review.accepted, review.version)
        # A list that was confirmed in one stroke says too little about any one item.
        if place in rulings and not (review and review.chosen == Chosen.BULK):
            gold[place] = list(map(placed, rulings[place].accepted))

    named = Counter(each.item_id for each in answers if everyone[voices[each.source_id]].annotator)

    def counts(answer: Said) -> bool:
        source, place = everyone[voices[answer.source_id]], places.get(answer.item_id)
        if place is None or source.set_aside or not labels.is_heard(project.task, source.origin):
            return False
        if review := last_review.get(answer.item_id):
            # Nobody is a witness to their own answer.
            return bool(review.user_id != source.user_id)
        if place in gold and known[place].origin == Origin.PERSON:
            # With no review, it is the answer of someone who worked alone.
            return False
        if source.annotator:
            # Imported Gold with one annotator is only their own word.
            return place not in gold or named[answer.item_id] > 1
        return source.origin != Origin.IMPORT or place not in gold

    def first_shown(answer: Said) -> Value | None:
        shown = answer.shown[0] if answer.shown else None
        return placed(shown) if shown is not None and scheme.knows(shown) else None

    said, values = [], []
    for answer in filter(counts, answers):
        place = places[answer.item_id]
        if (value := _as_meant(scheme, answer, rulings.get(place), newest[place])) is not None:
            said.append(answer)
            values.append(placed(value))
    votes = Votes(
        np.array([places[each.item_id] for each in said], np.int64),
        np.array([voices[each.source_id] + each.grid * len(everyone) for each in said], np.int64),
        values,
        list(map(first_shown, said)),
    )
    seconds = np.array([each.milliseconds for each in said], np.float64) / 1000
    texts = _texts(session, project, known) if task.UNIT != "item" else None
    checks = defaultdict(list)
    for answer in answers if task.PARTIAL else ():
        voice, at = voices[answer.source_id], places.get(answer.item_id)
        if (
            everyone[voice].origin == Origin.RULE
            and at is not None
            and known[at].origin in HUMAN
            and not scheme.outdated(answer.value, answer.version)
        ):
            checks[voice].append(rules.borne_out(scheme, answer.value, known[at].accepted))
    return Hearing(scheme, known, texts, everyone, votes, seconds, gold, checks, waiting, newest)


def _unlabelled(session: Session, recalled: Select[int], labelled: set[int]) -> list[Known]:
    """Items that lost their label with its class. Their answers still speak for their sources."""
    lost = select(Item.id, Item.split).where(Item.id.in_(recalled), Item.state == ItemState.FLAGGED)
    return [
        Known(item_id, split, Tier.SILVER_AMBIGUOUS, Origin.PERSON, 0.0, [], 0.0, None, None)
        for item_id, split in session.execute(lost)
        if item_id not in labelled
    ]


def _as_meant(
    scheme: classes.Scheme, answer: Said, ruling: Ruling | None, newest: Said
) -> Value | None:
    """What an answer counts as. Where a change of classes explains a difference, it is no error.

    An answer that was right in its time counts as today's Gold. If it cannot be told whether it
    was, or the Gold is the older of the two, it is not counted at all.
    """
    others, version = ruling or ([newest.value], newest.version)
    if version == answer.version or scheme.complete(answer.value) in map(scheme.complete, others):
        return answer.value
    for other in others:
        if version < answer.version:
            if scheme.agrees(other, version, answer.value, answer.version):
                return None
        elif scheme.agrees(answer.value, answer.version, other, version):
            return other if ruling else None
    return answer.value


def _answers(session: Session, project: Project, first_reviewed: dict[int, float]) -> list[Said]:
    """Each source's last answer to each item, leaving out changes made in sight of a review."""
    rows = session.connection().execute(
        labels.SAID.add_columns(Answer.shown, Answer.grid, Answer.milliseconds, Answer.created_at)
        .where(Answer.project_id == project.id)
        .order_by(Answer.id)
    )
    latest: dict[tuple[int, int], Said] = {}
    for row in rows:
        earlier, reviewed = latest.get(row[:2]), first_reviewed.get(row.item_id)
        if not (earlier and reviewed and earlier.created_at <= reviewed < row.created_at):
            latest[row[:2]] = row
    return [each for each in latest.values() if each.value is not None]


def _texts(session: Session, project: Project, known: Sequence[Known]) -> list[str]:
    found: dict[int, str] = {}
    for ids in chunked(each.item_id for each in known):
        found.update(session.execute(select(Item.id, Item.text).where(Item.id.in_(ids))).all())
    return [found[each.item_id] for each in known]
