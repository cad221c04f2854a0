"""Which items a person gets next."""

import random
import time
from collections.abc import Callable
from functools import cached_property

from sqlalchemy import Select, asc, bindparam, desc, exists, select
from sqlalchemy.orm import Session

from goldloop import jobs
from goldloop.crowd import sources
from goldloop.dashboard import testing
from goldloop.models import rounds
from goldloop.pool import items
from goldloop.store.states import (
    MACHINES,
    AssignmentState,
    Errand,
    ItemState,
    JobState,
    Origin,
    Role,
    Split,
    Tier,
)
from goldloop.store.tables import Assignment, Item, Label, Order, Project, Review, Source
from goldloop.words import phrase

Pick = tuple[Item, Errand]
# Runs one of the queries below for up to so many items.
Take = Callable[[Select[Item], int], list[Item]]

_ITEMS = select(Item).where(Item.id + 0 <= bindparam("last")).limit(bindparam("count"))
_THEIRS = (Assignment.item_id == Item.id, Assignment.user_id == bindparam("user"))
_SKIPPED = exists().where(*_THEIRS, Assignment.state == AssignmentState.SKIPPED)
_SEEN = exists().where(*_THEIRS, Assignment.state != AssignmentState.EXPIRED)
_OUT = exists().where(Assignment.item_id == Item.id, Assignment.state == AssignmentState.OPEN)
_REVIEWED = exists().where(Review.item_id == Item.id, Review.user_id == bindparam("user"))


def _in_state(state: ItemState) -> Select[Item]:
    return _ITEMS.where(Item.project_id == bindparam("project"), Item.state == state)


# Test items come back first, because the score waits for the earliest one with no label.
_RETURNED = _in_state(ItemState.RETURNED).where(~_SKIPPED).order_by(Item.split, Item.rank)
_QUEUED = _in_state(ItemState.QUEUED).where(Item.split == Split.TRAIN).order_by(Item.rank)
_RANDOM = _in_state(ItemState.FREE).where(Item.split == Split.TRAIN).order_by(Item.rank)
_TEST = (
    _in_state(ItemState.FREE)
    .where(Item.split == Split.TEST, Item.drawn == bindparam("drawn"))
    .order_by(Item.rank)
)
_OTHER_SPLITS = (
    _in_state(ItemState.FREE)
    .where(Item.split.in_([Split.VAL, Split.DIAG, Split.CHALLENGE]))
    .order_by(Item.split, Item.rank)
)
_LEFTOVER = _in_state(ItemState.FREE).order_by(Item.split, Item.rank)
_IMPERSONAL = {_TEST, _OTHER_SPLITS}
_QUEUED_FOR_ME = _QUEUED.where(Item.route.is_(None) | (Item.route == bindparam("person")))
_QUEUED_FOR_OTHERS = _QUEUED.where(Item.route != bindparam("person"))

_ORDERED = _ITEMS.join(Order).where(Order.project_id == bindparam("project"), ~_SEEN)
_ORDERED = _ORDERED.order_by(Order.rank)
_ORDERED_OF_ME = _ORDERED.where(Order.route.is_(None) | (Order.route == bindparam("person")))
_ORDERED_OF_OTHERS = _ORDERED.where(Order.route != bindparam("person"))

_LABELLED = _ITEMS.join(Label).where(Label.project_id == bindparam("project"), ~_SEEN)
_MACHINE_MADE = _LABELLED.where(
    Label.priority.is_not(None), Label.origin.in_([Origin.RULE, Origin.PREDICTIONS]), ~_OUT
).order_by(Label.priority.desc())
_GOLD = _LABELLED.where(Label.tier == Tier.GOLD_VERIFIED, Label.split == Split.TRAIN, ~_REVIEWED)
# With one tier to equal, PostgreSQL would bet on an early row, and read all labels if none is Gold.
_VERIFIED = select(Label.item_id).where(
    Label.project_id == bindparam("project"),
    Label.tier.between(Tier.GOLD_VERIFIED, Tier.GOLD_VERIFIED),
)
_GOLD_IDS = select(
    *(
        _VERIFIED.order_by(way(Label.tier), way(Label.item_id)).limit(1).scalar_subquery()
        for way in (asc, desc)
    )
)


OVERDUE = select(Assignment).where(
    Assignment.project_id == bindparam("project"),
    Assignment.state == AssignmentState.OPEN,
    Assignment.expires_at < bindparam("now"),
)
# Each is rare, so one query looks for all three.
_WAITING = select(
    OVERDUE.exists(),
    exists().where(Order.project_id == bindparam("project")),
    items.FIRST_IN_STATE.scalar_subquery().is_not(None),
)


class Stock:
    """What the requests of one transaction draw on, read once for all of them."""

    def __init__(self, session: Session, project: Project, count: int) -> None:
        self.session, self.project = session, project
        self.given = {"project": project.id, "last": project.last_item_id, "count": count}
        self.head = list(session.scalars(_QUEUED, self.given))
        self.is_whole_queue = len(self.head) < count
        asked = self.given | {"state": ItemState.RETURNED, "now": time.time()}
        waiting = session.connection().execute(_WAITING, asked).one()
        self.has_overdue, self.has_orders, self.has_returned = waiting
        # Queries that are the same for everyone, and have found nothing.
        self.used_up: set[Select[Item]] = set()

    def queued(self, person: Source, take: Take, count: int) -> list[Item]:
        """First those that are meant for this person or for anyone."""
        still = [each for each in self.head if each.state == ItemState.QUEUED]
        theirs = [each for each in still if each.route in (None, person.id)]
        if len(theirs) >= count or self.is_whole_queue:
            return list(dict.fromkeys(theirs + still))[:count]
        found = take(_QUEUED_FOR_ME, count)
        return found + take(_QUEUED_FOR_OTHERS, count - len(found))

    @cached_property
    def free(self) -> list[Item]:
        return list(self.session.scalars(_RANDOM, self.given))

    @cached_property
    def why_random(self) -> str | None:
        """For an empty queue. None if a batch is coming soon."""
        session, project = self.session, self.project
        rounds.keep_up(session, project)
        if not rounds.stalled(session, project):
            return None
        last = jobs.latest(session, project, jobs.Kind.ROUND)
        if last and last.state == JobState.FAILED:
            # The cause may quote any item or label, so annotators are not told it.
            return phrase(
                "Items come in random order, because the last round failed. The dashboard says why."
            )
        if jobs.Queue.ROUNDS in jobs.unserved_queues(session):
            return phrase("Items come in random order, because no worker is running.")
        return ""


def _taking(session: Session, project: Project, person: Source) -> Take:
    given = {"project": project.id, "last": project.last_item_id, "user": person.user_id}
    given |= {"person": person.id, "drawn": not project.test_supplied}

    def take(query: Select[Item], count: int) -> list[Item]:
        return list(session.scalars(query, given | {"count": count})) if count > 0 else []

    return take


def rest_of_test(session: Session, project: Project, person: Source, count: int) -> list[Pick]:
    """What the test sample's goal still needs, once nothing else goes out."""
    take, count = _taking(session, project, person), sources.quota_left(session, person, count)
    if project.test_goal is None:
        return []
    found = take(_RETURNED.where(Item.split == Split.TEST), count)
    found += take(_TEST, testing.room(session, project, count - len(found)))
    return [(item, Errand.FIRST) for item in found]


def choose(
    session: Session, project: Project, person: Source, role: Role, count: int, stock: Stock
) -> tuple[list[Pick], str]:
    """Up to `count` items, and why the model is not choosing them if it is not."""
    query_for = _taking(session, project, person)
    chosen: dict[Item, Errand] = {}

    def take(query: Select[Item], count: int) -> list[Item]:
        found = [] if query in stock.used_up else query_for(query, count)
        if count > 0 and not found and query in _IMPERSONAL:
            stock.used_up.add(query)
        return found

    def add(found: list[Item], errand: Errand) -> None:
        for item in found:
            further = errand == Errand.OPINION or item.state == ItemState.LABELLED
            order = session.get(Order, item.id) if further else None
            piloted = order is not None and order.wanted is None
            chosen.setdefault(
                item, Errand.PILOT if piloted else Errand.OPINION if further else errand
            )

    if stock.has_orders:
        add(take(_ORDERED_OF_ME, count), Errand.OPINION)
    if stock.has_returned:
        add(take(_RETURNED, count - len(chosen)), Errand.FIRST)
    new, message = _new_items(stock, person, take, count - len(chosen))
    add(new, Errand.FIRST)
    # Routes are preferences: nobody waits while there is something that they can do.
    if stock.has_orders:
        add(take(_ORDERED_OF_OTHERS, count - len(chosen)), Errand.OPINION)

    work = list(chosen.items())
    if role == Role.ANNOTATOR and new:
        places = [place for place in range(len(work)) if random.random() < project.check_share]
        for place, item in zip(places, _checks(session, person, take, len(places)), strict=False):
            work.insert(place, (item, Errand.CHECK))
    return work[:count], message


def _new_items(stock: Stock, person: Source, take: Take, count: int) -> tuple[list[Item], str]:
    """From the queue, with test items among them."""
    session, project = stock.session, stock.project
    pool, message = stock.queued(person, take, count), ""
    if len(pool) < count:
        if not (free := [each for each in stock.free if each.state == ItemState.FREE]):
            pool += (
                take(_MACHINE_MADE, count - len(pool)) if _has_machines(session, project) else []
            )
            if len(pool) < count:
                # The pool is used up, so what is left of the other splits needs no share.
                return pool + take(_LEFTOVER, count - len(pool)), message
        elif not pool and stock.why_random is not None:
            pool, message = free[:count], stock.why_random

    # Test items fall at random places, but their count keeps close to the share.
    places, share = [], testing.share(session, project)
    for place in range(len(pool)):
        project.test_credit += share
        if project.test_credit > random.random():
            project.test_credit -= 1
            places.append(place)
    held_out = take(_TEST, testing.room(session, project, len(places)))
    held_out += take(_OTHER_SPLITS, len(places))
    # Test keeps its order, and the other evaluation splits fall before or after it.
    turns = sorted(held_out, key=lambda item: random.random() if item.split != Split.TEST else 0.5)
    for place, item in zip(places, turns, strict=False):
        pool.insert(place, item)
    return pool[:count], message


def _has_machines(session: Session, project: Project) -> bool:
    return any(each.origin in MACHINES for each in sources.voices(session, project).values())


def pilot_waits(session: Session, project: Project, person: Source) -> bool:
    return bool(_taking(session, project, person)(_ORDERED.where(Order.wanted.is_(None)), 1))


def _checks(session: Session, person: Source, take: Take, count: int) -> list[Item]:
    """Gold items whose answer the person cannot know, from a random place on."""
    if not count:
        return []
    first, last = session.execute(_GOLD_IDS, {"project": person.project_id}).one()
    if first is None:
        return []
    start = random.randint(first, last)
    unknown = _GOLD.where(Item.id.not_in(person.practice or ())).order_by(Label.item_id)
    found = take(unknown.where(Label.item_id >= start), count)
    return found + take(unknown.where(Label.item_id < start), count - len(found))
