"""A reviewer's decisions, which make labels Gold."""

from typing import Annotated, Any

from pydantic import Field
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from goldloop.crowd import certifications, sources
from goldloop.dashboard import retracing, targets
from goldloop.errors import Conflict, Refusal
from goldloop.labelling import assignments, budget, flags, labels, orders, slots
from goldloop.labelling.answers import Verdict
from goldloop.models import rounds
from goldloop.pool import items
from goldloop.scheme import classes
from goldloop.store.states import GOLD, SILVER, Chosen, ItemState
from goldloop.store.tables import Charge, Flag, Item, Label, Project, Review
from goldloop.tasks import TASKS, Value
from goldloop.values import Input, ItemId, Note, View, from_micros
from goldloop.words import phrase

MAX_DECISIONS = 500


class Gold(Verdict):
    accepted: Annotated[list[Any], Field(min_length=1, max_length=20)] | None = None
    """Every right answer, where there is more than one."""
    exclude: bool = False
    """The item cannot be labelled: it leaves training and the score."""
    reply: Note = ""
    """Why: for whoever flagged the item or answered otherwise, and for practice."""
    chosen: Chosen = Chosen.DIRECT

    def values(self, scheme: classes.Scheme, text: str) -> list[Value]:
        if sum((self.given(scheme) is not None, self.accepted is not None, self.exclude)) > 1:
            raise Refusal(f"Give one of {TASKS[scheme.task].FIELD}, accepted and exclude.")
        return [] if self.exclude else scheme.parse_all(self.accepted or [self.given(scheme)], text)


class Ruling(Gold):
    item: ItemId
    stamp: float | None = None
    """The stamp the item had in the queue. If its label has changed since, it is left alone."""


class Rulings(Input):
    reviews: Annotated[list[Ruling], Field(min_length=1, max_length=MAX_DECISIONS)]


class Reviewed(View):
    reviewed: int
    stale: list[str]
    """Items that someone else answered or reviewed in the meantime."""


class SendBack(Input):
    item: ItemId
    reply: Annotated[Note, Field(min_length=1)]


def stamp(label: Label | None) -> float:
    return label.updated_at if label else 0.0


def review(session: Session, project: Project, reviewer_id: int, key: str, gold: Gold) -> None:
    _decide_all(session, project, reviewer_id, [(items.get(session, project, key), gold, None)])


def review_many(session: Session, project: Project, reviewer_id: int, given: Rulings) -> Reviewed:
    found = [(items.get(session, project, each.item), each, each.stamp) for each in given.reviews]
    stale = _decide_all(session, project, reviewer_id, list(found))
    return Reviewed(reviewed=len(found) - len(stale), stale=stale)


def _decide_all(
    session: Session,
    project: Project,
    reviewer_id: int,
    decisions: list[tuple[Item, Gold, float | None]],
) -> list[str]:
    assignments.expire(session, project)
    scheme = classes.scheme(session, project)
    stale = []
    for item, gold, seen in decisions:
        if item.erased_at:
            raise Conflict(
                phrase("The item %(id)s has been erased, and takes no label.", id=repr(item.key))
            )
        accepted = gold.values(scheme, item.text)
        label = session.get(Label, item.id)
        # A review that says nothing of the slots confirms those of the label.
        kept = slots.within(scheme, accepted, label.slots if label else None)
        said = kept if gold.slots is None else slots.parse(scheme, accepted, gold.slots)
        gold = gold.model_copy(update={"slots": said})
        if gold.chosen == Chosen.SECOND and label and label.tier in GOLD:
            _second(session, project, reviewer_id, item, label, accepted, gold)
            continue
        repeat = _already_so(item, label, accepted) and said == kept
        if not repeat and seen is not None and seen != stamp(label):
            stale.append(item.key)
            continue
        assignments.free_review_money(session, project, item)
        if not repeat:
            _record(session, project, reviewer_id, item, label, accepted, gold)
            orders.cancel(session, [item.id])
            if accepted:
                labels.make_gold(session, project, item, accepted, said)
            else:
                items.move(item, ItemState.EXCLUDED)
                if label:
                    labels.remove(session, project, label)
        elif _explains_own(session, item, reviewer_id, gold.reply):
            _record(session, project, reviewer_id, item, label, accepted, gold)
        flags.settle(session, project, item, reviewer_id, accepted, gold.reply)
    if any(items.is_scored(project, item) for item, *_ in decisions):
        targets.look(session, project)
        retracing.keep_up(session, project)
    rounds.keep_up(session, project)
    sources.keep_up(session, project)
    certifications.keep_up(session, project)
    return stale


def _second(
    session: Session,
    project: Project,
    reviewer_id: int,
    item: Item,
    label: Label,
    accepted: list[Value],
    gold: Gold,
) -> None:
    """A blind second review measures the first. Where they differ, a third look settles it."""
    if not _has_reviewed(session, reviewer_id, item):
        _record(session, project, reviewer_id, item, label, accepted, gold)
        if not any(each in label.accepted for each in accepted):
            flags.raise_flag(
                session, project, item, None, phrase("A second reviewer answered otherwise.")
            )


def _has_reviewed(session: Session, reviewer_id: int, item: Item) -> bool:
    """Since a change of classes last sent it back, if one has."""
    recalled = select(func.coalesce(func.max(Flag.version), 0)).where(Flag.item_id == item.id)
    before = select(Review.id).where(Review.item_id == item.id, Review.user_id == reviewer_id)
    before = before.where(Review.version >= recalled.scalar_subquery())
    return session.scalar(before.limit(1)) is not None


def _already_so(item: Item, label: Label | None, accepted: list[Value]) -> bool:
    if not accepted:
        return item.state == ItemState.EXCLUDED
    return label is not None and label.tier in GOLD and label.accepted == accepted


def _explains_own(session: Session, item: Item, reviewer_id: int, note: str) -> bool:
    """Whether a reviewer has gone back to give their own decision a new note."""
    latest = select(Review).where(Review.item_id == item.id).order_by(Review.id.desc())
    last = session.scalar(latest.limit(1)) if note else None
    return last is not None and last.user_id == reviewer_id and last.note != note


def _record(
    session: Session,
    project: Project,
    reviewer_id: int,
    item: Item,
    label: Label | None,
    accepted: list[Value],
    gold: Gold,
) -> None:
    """Append a review. A reviewer is paid once for an item, and changes their mind for free."""
    paid = _has_reviewed(session, reviewer_id, item)
    measures = {Chosen.RANDOM: SILVER, Chosen.SECOND: GOLD}.get(gold.chosen, ())
    row = Review(
        project_id=project.id,
        item_id=item.id,
        user_id=reviewer_id,
        accepted=accepted,
        slots=gold.slots,
        chosen=gold.chosen,
        found=label.accepted if label and label.tier in measures else None,
        note=gold.reply,
        version=project.version,
    )
    session.add(row)
    session.flush()
    project.unjudged += 1
    price = budget.review_price(project, sources.person(session, project, reviewer_id), item)
    charge = Charge(user_id=reviewer_id, review_id=row.id, amount=price)
    audited = certifications.awaits(session, project, item)
    if not (paid or budget.charge(session, project, item, charge, audited=audited)):
        raise Conflict(
            phrase(
                "The budget cannot pay for this: a review costs %(price)s. "
                "An engineer can raise the budget in the project's settings.",
                price=from_micros(price),
            )
        )
