"""A project's answers and reviews, read as the votes and the Gold that a judgement takes."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Row, select
from sqlalchemy.orm import Session

from goldloop import classes, labels, rules, sources
from goldloop.store.states import GOLD, HUMAN, Chosen, Origin
from goldloop.store.tables import Answer, Item, Label, Project, Review, Source
from goldloop.tasks import TASKS, Value
from goldloop.tasks.marks import renumber
from goldloop_workers.jobs import evidence
from goldloop_workers.jobs.evidence import Known
from goldloop_workers.learning.crowd import Votes

Said = Row[*tuple[Any, ...]]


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

    @property
    def voice_count(self) -> int:
        return 2 * len(self.sources)


def hear(session: Session, project: Project) -> Hearing:
    known = evidence.read(session, project, Label.origin != Origin.MODEL)
    places = {each.item_id: place for place, each in enumerate(known)}
    reviews = session.execute(
        select(Review.item_id, Review.user_id, Review.chosen, Review.created_at)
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
    gold = {
        place: list(map(placed, each.accepted))
        for place, each in enumerate(known)
        # A list that was confirmed in one stroke says too little about any one item.
        if each.tier in GOLD and getattr(last_review.get(each.item_id), "chosen", "") != Chosen.BULK
    }

    def counts(answer: Said) -> bool:
        source, place = everyone[voices[answer.source_id]], places.get(answer.item_id)
        if place is None or source.set_aside or not labels.is_heard(project.task, source.origin):
            return False
        if review := last_review.get(answer.item_id):
            # Nobody is a witness to their own answer.
            return bool(review.user_id != source.user_id)
        return source.origin != Origin.IMPORT or place not in gold

    def first_shown(answer: Said) -> Value | None:
        shown = answer.shown[0] if answer.shown else None
        current = shown is not None and all(each in scheme.places for each, *_ in task.marks(shown))
        return placed(shown) if current else None

    said = list(filter(counts, answers))
    votes = Votes(
        np.array([places[each.item_id] for each in said], np.int64),
        np.array([voices[each.source_id] + each.grid * len(everyone) for each in said], np.int64),
        [placed(each.value) for each in said],
        list(map(first_shown, said)),
    )
    seconds = np.array([each.milliseconds for each in said], np.float64) / 1000
    texts = _texts(session, project, known) if task.UNIT != "item" else None
    checks = defaultdict(list)
    for answer in answers if task.PARTIAL else ():
        voice, place = voices[answer.source_id], places.get(answer.item_id)
        if (
            everyone[voice].origin == Origin.RULE
            and place is not None
            and known[place].origin in HUMAN
        ):
            checks[voice].append(rules.borne_out(project.task, answer.value, known[place].accepted))
    return Hearing(scheme, known, texts, everyone, votes, seconds, gold, checks)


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
    for start in range(0, len(known), evidence.CHUNK):
        ids = [each.item_id for each in known[start : start + evidence.CHUNK]]
        found.update(session.execute(select(Item.id, Item.text).where(Item.id.in_(ids))).all())
    return [found[each.item_id] for each in known]
