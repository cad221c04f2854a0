"""Streams: each production item gets a prediction, and the few worth a label are kept."""

import time
from collections.abc import Sequence
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from goldloop import projects
from goldloop.estimates.sieve import Sieve
from goldloop.labelling import budget
from goldloop.models import arrivals, drift, serving
from goldloop.models.drift import Drift, PeriodView
from goldloop.models.inquiries import Batch, Given, Predicted, Reply
from goldloop.store import Store
from goldloop.store.states import ItemState, Split
from goldloop.store.tables import Arrival, Item, Project, Stream
from goldloop.values import DAY, Input, Name, View

Amount = Annotated[int, Field(ge=0, lt=2**31)]
Limit = Literal["per_day", "total", "budget", "queue"]
REACHED: dict[Limit, str] = {
    "per_day": "Today's limit is reached, so nothing more is kept until midnight UTC.",
    "total": "The limit in all is reached, so nothing more is kept.",
    "budget": "The budget pays for no more than is queued, so nothing more is kept.",
    "queue": "The queue is full, so nothing more is kept until some of it is labelled.",
}


class Limits(Input):
    """A field that is left out stays as it is."""

    share: Annotated[float, Field(ge=0, le=1)] = 0.05
    """The most of the stream to keep. With 0, it is only watched."""
    per_day: Amount | None = 200
    """The most items to keep in a UTC day. Null for no limit."""
    total: Amount | None = None
    """The most items to keep in all."""
    minutes: Annotated[int, Field(ge=0, le=1_440)] = 5
    """The least time between two imports of kept items."""


class Delivery(Batch):
    source: Name = "stream"
    """What kept items are marked with."""


class Sifted(Predicted):
    kept: bool
    duplicate: bool
    """The project or the stream has one like it already."""
    item: str | None
    """Its id in the project, if it or its like was kept."""


class Streamed(View):
    round: int
    latest_round: int
    kept: int
    limit_reached: str | None
    predictions: list[Sifted]


class StreamView(View):
    limits: Limits
    seen: int
    kept: int
    kept_today: int
    waiting: int
    """Kept, and not yet imported."""
    failed: int
    """Those of them that imports keep failing on."""
    limit_reached: str | None
    drift: Drift | None
    history: list[PeriodView]


def _find(session: Session, project: Project) -> Stream:
    """With the defaults if there is none yet. Add it to the session to store it."""
    counts = ("seen", "kept", "day", "seen_today", "kept_today", "seen_before", "credit")
    return session.get(Stream, project.id) or Stream(
        project_id=project.id, **dict(Limits()), **dict.fromkeys([*counts, "imported_at"], 0)
    )


def _today() -> int:
    return int(time.time() // DAY)


def _kept_today(stream: Stream) -> int:
    return stream.kept_today if stream.day == _today() else 0


def change(session: Session, project: Project, limits: Limits) -> None:
    session.add(stream := _find(session, project))
    for name in limits.model_fields_set:
        setattr(stream, name, getattr(limits, name))
    if stream.due_at:
        arrivals.schedule(stream, sooner=True)


def _room(session: Session, project: Project, stream: Stream) -> tuple[int, Limit]:
    """How many more may be kept, and by which limit. Rounds' picks give way to kept items."""
    pool = (Item.project_id == project.id, Item.split == Split.TRAIN)
    by_hand = select(func.count()).where(*pool, Item.state == ItemState.QUEUED, Item.rank < 0)
    owed = session.scalars(by_hand).one() + arrivals.count(session, project)
    rooms: dict[Limit, int] = {"queue": projects.MAX_BATCH - owed}
    rooms["budget"] = budget.answers_left(project, projects.MAX_BATCH) - owed
    if stream.per_day is not None:
        rooms["per_day"] = stream.per_day - _kept_today(stream)
    if stream.total is not None:
        rooms["total"] = stream.total - stream.kept
    tightest = min(rooms, key=rooms.__getitem__)
    return rooms[tightest], tightest


def _rate(stream: Stream) -> float:
    """Low enough that a day's places last through a day like the one before."""
    if stream.per_day is None:
        return stream.share
    return min(stream.share, stream.per_day / max(stream.seen_before, stream.seen_today))


def receive(store: Store, project_id: int, delivery: Delivery) -> Streamed:
    given = serving.items_of(delivery)
    reply, found = serving.ask(store, project_id, given, delivery.wait, compare=True)
    with store.write() as session:
        project = projects.lock(session, project_id)
        session.add(stream := _find(session, project))
        if (today := _today()) != stream.day:
            stream.day, stream.seen_before = today, stream.seen_today
            stream.seen_today = stream.kept_today = 0
        stream.seen += len(given)
        stream.seen_today += len(given)
        if reply.baseline:
            drift.record(session, project, reply.predictions, reply.baseline)
        prints = [each.fingerprint for each in reply.likenesses]
        earlier = select(Arrival.fingerprint, Arrival.key).where(Arrival.project_id == project.id)
        keys = dict(session.execute(earlier.where(Arrival.fingerprint.in_(prints))).all())
        firsts: dict[str, int] = {}
        for place, each in enumerate(reply.likenesses):
            if not (each.known or each.fingerprint in keys):
                firsts.setdefault(each.fingerprint, place)
        room, limit = _room(session, project, stream)
        kept = _sift(stream, reply, new := list(firsts.values()), room)
        rows = [_arrival(project, reply, given[at], at, delivery.source) for at in kept]
        arrivals.add(session, project, stream, rows)
        keys |= {each.fingerprint: each.key for each in rows}
    chosen, fresh = set(kept), set(new)
    return Streamed(
        round=found.round,
        latest_round=found.latest_round,
        kept=len(kept),
        limit_reached=REACHED[limit] if len(kept) >= room else None,
        predictions=[
            Sifted(
                **dict(it), kept=at in chosen, duplicate=at not in fresh, item=keys.get(prints[at])
            )
            for at, it in enumerate(found.predictions)
        ],
    )


def _sift(stream: Stream, reply: Reply, places: Sequence[int], room: int) -> list[int]:
    sieve = Sieve(np.frombuffer(stream.scores or b"", "<f4").reshape(-1, 2), stream.credit)
    said = [reply.predictions[place] for place in places]
    kept = sieve.sift(said, len(reply.predictions), _rate(stream), room)
    stream.scores, stream.credit = sieve.scores.astype("<f4").tobytes(), sieve.credit
    stream.kept += len(kept)
    stream.kept_today += len(kept)
    return [places[each] for each in kept]


def _arrival(project: Project, reply: Reply, item: Given, place: int, source: str) -> Arrival:
    likeness, content = reply.likenesses[place], item.content()
    wanted = {"text", "predicate", *["embedding"] * bool(project.embedding_width)}
    fields: dict[str, Any] = item.model_dump(include=wanted, exclude_none=True)
    return Arrival(
        project_id=project.id,
        fingerprint=likeness.fingerprint,
        key=(item.id or "").strip(),
        source=source,
        fields=fields | ({"record": likeness.record} if likeness.record else {}),
        image=content if isinstance(content, bytes) else None,
    )


def view(session: Session, project: Project) -> StreamView:
    stream = _find(session, project)
    room, limit = _room(session, project, stream)
    return StreamView(
        limits=Limits(**{name: getattr(stream, name) for name in Limits.model_fields}),
        seen=stream.seen,
        kept=stream.kept,
        kept_today=_kept_today(stream),
        waiting=arrivals.count(session, project),
        failed=arrivals.count(session, project, arrivals.GIVEN_UP),
        limit_reached=REACHED[limit] if room <= 0 else None,
        drift=drift.latest(session, project),
        history=drift.history(session, project),
    )
