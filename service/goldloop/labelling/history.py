"""Labels as they stand, and how each came to be."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import Field
from sqlalchemy import select
from sqlalchemy.orm import Session

from goldloop.crowd import sources
from goldloop.errors import Forbidden
from goldloop.labelling import labels, reviews, slots
from goldloop.labelling.slots import Slots
from goldloop.pool import items, seal
from goldloop.pool.items import ItemView
from goldloop.scheme import classes
from goldloop.store.states import GOLD, SILVER, AssignmentState, ItemState, Origin, Split
from goldloop.store.tables import Assignment, Exclusion, Flag, Item, Label, Project, Review, User
from goldloop.values import Input, ItemId, RowId, View
from goldloop.words import phrase


class LabelView(View):
    item: ItemView
    split: str
    tier: str | None
    accepted: list[Any]
    """The label, or every right one. Empty for an item with none."""
    slots: Slots
    confidence: float | None
    origin: str | None
    """Who made it: a `person`, an `import`, `predictions`, a `rule` or the `model`."""
    excluded: bool
    stamp: float


class Event(View):
    kind: Literal[
        "answer",
        "import",
        "predictions",
        "rule",
        "model",
        "undo",
        "skip",
        "flag",
        "reply",
        "review",
        "exclude",
        "restore",
    ]
    source: str | None
    accepted: list[Any] = Field(default_factory=list)
    slots: Slots = None
    note: str = ""
    at: datetime


class History(LabelView):
    events: list[Event]


class HistoryQuery(Input):
    item: ItemId


class LabelsQuery(Input):
    tier: Literal["all", "silver", "gold", "excluded"] = "all"
    count: Annotated[int, Field(ge=1, le=500)] = 50
    after: RowId = 0
    """The `next` of the page before."""


class Labels(View):
    labels: list[LabelView]
    next: int | None


def _user_names(session: Session) -> dict[int | None, str]:
    return {user.id: user.name for user in session.execute(select(User.id, User.name))}


def view(project: Project, scheme: classes.Scheme, item: Item, label: Label | None) -> LabelView:
    return LabelView(
        item=items.view(project, item),
        split=item.split,
        tier=label and label.tier,
        accepted=[scheme.render(value) for value in label.accepted] if label else [],
        slots=slots.within(scheme, label.accepted, label.slots) if label else None,
        confidence=label and label.confidence,
        origin=label and label.origin,
        excluded=item.state == ItemState.EXCLUDED,
        stamp=reviews.stamp(label),
    )


def page(session: Session, project: Project, query: LabelsQuery) -> Labels:
    both = select(Item, Label)
    if query.tier == "excluded":
        key, both = Item.id, both.outerjoin(Label)
        both = both.where(Item.project_id == project.id, Item.state == ItemState.EXCLUDED)
    else:
        tiers = {"silver": SILVER, "gold": GOLD, "all": SILVER + GOLD}[query.tier]
        key, both = Label.item_id, both.join(Label)
        both = both.where(Label.project_id == project.id, Label.tier.in_(tiers))
    wanted = both.where(key > query.after, key <= project.last_item_id).order_by(key)
    if not project.unsealed:
        wanted = wanted.where(Item.split != Split.TEST)
    rows = session.execute(wanted.limit(query.count + 1)).all()
    scheme = classes.scheme(session, project)
    return Labels(
        labels=[view(project, scheme, item, label) for item, label in rows[: query.count]],
        next=rows[-2][0].id if len(rows) > query.count else None,
    )


def of_item(session: Session, project: Project, key: str, user_id: int) -> History:
    item = items.get(session, project, key)
    if seal.hides(project, item.split):
        label = session.get(Label, item.id)
        theirs = select(Review.id).where(Review.item_id == item.id, Review.user_id == user_id)
        if label and label.tier in GOLD and not session.scalar(theirs.limit(1)):
            raise Forbidden(
                phrase("Test is sealed: only those who reviewed this item can open it.")
            )
    scheme = classes.scheme(session, project)
    users, voices = _user_names(session), sources.voices(session, project)
    events: list[Event] = []

    def add(
        kind: str, who: str | None, at: float, values: list[Any], note: str = "", said: Slots = None
    ) -> None:
        accepted = [scheme.as_given(value) for value in values if value is not None]
        events.append(Event(kind=kind, source=who, at=at, accepted=accepted, slots=said, note=note))

    for answer in labels.answers_of(session, item):
        voice = voices[answer.source_id]
        kind: str = "answer" if voice.origin == Origin.PERSON else voice.origin
        if answer.value is None:
            kind = "skip" if voice.origin == Origin.IMPORT else "undo"
        note = phrase("Set aside") * voice.set_aside
        add(kind, voice.name, answer.created_at, [answer.value], note, answer.slots)
    skipped = (Assignment.item_id == item.id, Assignment.state == AssignmentState.SKIPPED)
    for assignment in session.scalars(select(Assignment).where(*skipped)):
        add("skip", users[assignment.user_id], assignment.expires_at, [])
    for review in session.scalars(select(Review).where(Review.item_id == item.id)):
        kind = "review" if review.accepted else "exclude"
        add(
            kind,
            users[review.user_id],
            review.created_at,
            review.accepted,
            review.note,
            review.slots,
        )
    for each in session.scalars(select(Exclusion).where(Exclusion.item_id == item.id)):
        kind = "restore" if each.restored else "exclude"
        add(kind, users[each.user_id], each.created_at, [], each.note)
    for flag in session.scalars(select(Flag).where(Flag.item_id == item.id)):
        add("flag", users.get(flag.user_id), flag.created_at, [], flag.note)
        if flag.replied_at and flag.user_id:
            add("reply", users[flag.replier_id], flag.replied_at, [], flag.reply or "")

    current = view(project, scheme, item, session.get(Label, item.id))
    return History(**current.model_dump(), events=sorted(events, key=lambda event: event.at))
