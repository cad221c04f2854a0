"""What a reviewer should look at next."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, zip_longest
from typing import Annotated, Any, Literal

from pydantic import Field
from sqlalchemy import Select, exists, func, or_, select
from sqlalchemy.orm import Session

from goldloop import stats
from goldloop.crowd import certifications, sources
from goldloop.labelling import budget, flags, labels, reviews, slots
from goldloop.labelling.slots import Slots
from goldloop.pool import items
from goldloop.pool.items import ItemView
from goldloop.scheme import classes, recalls
from goldloop.store.states import GOLD, SILVER, Chosen, ItemState, Origin, Tier
from goldloop.store.tables import (
    Answer,
    Assignment,
    Flag,
    Item,
    Label,
    Order,
    PilotItem,
    Project,
    Review,
    User,
)
from goldloop.values import Input, View
from goldloop.words import phrase

# Of the reviews of Silver labels, this share is drawn at random. It is kept over the latest few.
BLIND_SHARE = 0.2
BLIND_MEMORY = 50
# The reviewer of these sees no answer, since they measure how often answers are wrong.
BLIND = {
    Chosen.RANDOM: phrase("Drawn at random, to measure Silver"),
    Chosen.AUDIT: phrase("Drawn at random, to measure the model"),
    Chosen.SECOND: phrase("Drawn at random, to measure how often reviewers differ"),
}
# One Gold test item in so many gets a second review, if there is a second reviewer.
SECOND_EVERY = 10
# Silver's error rate rests on so many of the latest blind reviews.
ERROR_SAMPLE = 500
NOTABLE_WORTH = 1.5
# A test item in one of these states holds up the score, so a reviewer may label it.
UNANSWERED = (ItemState.FLAGGED, ItemState.RETURNED)

Turn = tuple[int, Chosen]
# A review would end its call for everyone's answer.
_PILOTED = Label.item_id.in_(select(Order.item_id).where(Order.wanted.is_(None)))


class QueueQuery(Input):
    count: Annotated[int, Field(ge=1, le=reviews.MAX_DECISIONS)] = 20
    lane: Literal["all", "test", "flag", "doubt", "random", "pilot", "audit", "second"] = "all"


class Opinion(View):
    source: str
    label: Any
    slots: Slots


class Question(View):
    source: str | None
    """Null when the item is here because people skipped it, or the classes changed."""
    note: str
    version: int | None
    """The version of the classes that sent it back."""


class Case(View):
    item: ItemView
    chosen: Chosen
    reason: str
    blind: bool
    """If so, it comes with no label, tier, guess or answers."""
    label: Any
    slots: Slots
    tier: str | None
    guess: Any
    """The model's answer, from a fit that left this item out. Never given for a test item."""
    answers: list[Opinion]
    flags: list[Question]
    stamp: float


class Waiting(View):
    test: int
    flag: int
    doubt: int
    pilot: int
    audit: int


class ReviewQueue(View):
    cases: list[Case]
    waiting: Waiting


def _lanes(project: Project) -> dict[Chosen, Select[int]]:
    return {
        Chosen.FLAG: select(Flag.item_id)
        .where(Flag.project_id == project.id, Flag.open)
        .group_by(Flag.item_id)
        .order_by(func.min(Flag.id)),
        Chosen.PILOT: select(Label.item_id)
        .join(PilotItem, PilotItem.item_id == Label.item_id)
        .where(PilotItem.project_id == project.id, Label.tier == Tier.SILVER_AMBIGUOUS)
        .order_by(Label.confidence, Label.item_id),
        Chosen.AUDIT: certifications.unaudited(project),
        Chosen.TEST: _in_test(project),
        Chosen.DOUBT: select(Label.item_id)
        .where(Label.project_id == project.id, Label.priority.is_not(None), ~_PILOTED)
        # The sum keeps the planner on the index that is in order of priority.
        .where(Label.item_id + 0 <= project.last_item_id)
        .order_by(Label.priority.desc(), Label.item_id.desc()),
    }


def _in_test(project: Project) -> Select[int]:
    """The test sample is reviewed in its one random order: doubt would bias the score.

    A partly labelled file leaves gaps in that order, and no label counts until they are filled.
    Those do not wait for whoever holds them, who may have done no more than open the page.
    """
    scored = items.scored(project)
    reach = func.max(Item.position)
    last = (
        select(Item.import_id, reach.filter(Label.tier.in_(SILVER)).label("reach"))
        .add_columns(reach.filter(Label.origin == Origin.IMPORT).label("filed"))
        .join(Label)
        .where(scored)
        .group_by(Item.import_id)
        .subquery()
    )
    gap = (Item.state == ItemState.FREE) & (Item.position < last.c.reach)
    gap |= Item.state.in_([ItemState.FREE, ItemState.LEASED]) & (Item.position < last.c.filed)
    return (
        select(Item.id)
        .outerjoin(Label)
        .outerjoin(last, last.c.import_id == Item.import_id)
        .where(scored, or_(Label.tier.in_(SILVER), Item.state.in_(UNANSWERED), gap))
        .order_by(Item.position)
    )


def waiting(session: Session, project: Project) -> Waiting:
    return Waiting.model_validate(
        {
            lane: session.scalar(select(func.count()).select_from(ids.order_by(None).subquery()))
            for lane, ids in _lanes(project).items()
        }
    )


def next_cases(
    session: Session, project: Project, reviewer_id: int, query: QueueQuery
) -> ReviewQueue:
    """The lanes take turns, so neither a long test sample nor many doubts hold up the others."""
    lanes = _lanes(project) | {
        Chosen.RANDOM: _at_random(project, reviewer_id),
        Chosen.SECOND: _again(project, reviewer_id),
    }
    found = {
        lane: [(item_id, lane) for item_id in session.scalars(ids.limit(query.count))]
        for lane, ids in lanes.items()
        if query.lane in ("all", lane)
    }
    if query.lane == "all":
        drawn = found.pop(Chosen.RANDOM)
        found[Chosen.DOUBT] = _with_blind_share(session, project, found[Chosen.DOUBT], drawn)
        # These have money kept for them, so reviews that would be refused must not block them.
        if (found[Chosen.AUDIT] or found[Chosen.TEST]) and _unaffordable(
            session, project, found[Chosen.DOUBT][:1]
        ):
            del found[Chosen.DOUBT]
    heads = found.values()
    order: dict[int, Chosen] = {}
    for item_id, lane in filter(None, chain.from_iterable(zip_longest(*heads))):
        if len(order) < query.count:
            order.setdefault(item_id, lane)
    return ReviewQueue(cases=_cases(session, project, order), waiting=waiting(session, project))


def _unaffordable(session: Session, project: Project, turns: list[Turn]) -> bool:
    units = sum(budget.units(project, session.get_one(Item, item_id)) for item_id, _ in turns)
    return not budget.affordable(project, project.review_price * units, 1)


def _at_random(project: Project, reviewer_id: int) -> Select[int]:
    """Nobody is blind to an answer of their own."""
    own = exists().where(Assignment.item_id == Label.item_id, Assignment.user_id == reviewer_id)
    drawn = (Label.project_id == project.id, Label.lot.is_not(None), ~own, ~_PILOTED)
    published = Label.item_id + 0 <= project.last_item_id
    return select(Label.item_id).where(*drawn, published).order_by(Label.lot)


def _again(project: Project, reviewer_id: int) -> Select[int]:
    reviews = select(Review.id).where(Review.item_id == Item.id)
    spoken = reviews.where((Review.user_id == reviewer_id) | (Review.chosen == Chosen.SECOND))
    own = exists().where(Assignment.item_id == Item.id, Assignment.user_id == reviewer_id)
    drawn = (items.scored(project), Item.id % SECOND_EVERY == 0, Label.tier.in_(GOLD))
    unseen = (reviews.exists(), ~spoken.exists(), ~own)
    return select(Item.id).join(Label).where(*drawn, *unseen).order_by(Item.position)


def _with_blind_share(
    session: Session, project: Project, doubts: list[Turn], drawn: list[Turn]
) -> list[Turn]:
    latest = select(Review.chosen).where(
        Review.project_id == project.id, Review.chosen.in_([Chosen.DOUBT, Chosen.RANDOM])
    )
    past = list(session.scalars(latest.order_by(Review.id.desc()).limit(BLIND_MEMORY - 1)))
    mixed: dict[int, Chosen] = {}
    while doubts:
        owed = past.count(Chosen.RANDOM) + 1 <= BLIND_SHARE * (len(past) + 1)
        item_id, lane = (drawn if owed and drawn else doubts).pop(0)
        if item_id not in mixed:
            mixed[item_id] = lane
            past.append(lane)
    return list(mixed.items())


def silver_error(session: Session, project: Project) -> stats.Estimate | None:
    """How often a Silver label that was drawn at random, and reviewed blind, was wrong."""
    blind = (Review.chosen == Chosen.RANDOM, Review.found.is_not(None))
    answered = select(func.min(Answer.version)).where(Answer.item_id == Review.item_id)
    rows = session.execute(
        # An engineer may have excluded the item since, which is no verdict on its label.
        select(Review, func.coalesce(Label.accepted, Review.accepted))
        .add_columns(func.coalesce(answered.scalar_subquery(), Review.version))
        .outerjoin(Label, Label.item_id == Review.item_id)
        .where(Review.project_id == project.id, *blind)
        .order_by(Review.id.desc())
        .limit(ERROR_SAMPLE)
    ).all()
    scheme, wrong = classes.scheme(session, project), 0
    for review, now, version in rows:
        # Where the classes have changed since, the review of the time stands.
        then = any(scheme.outdated(each, review.version) for each in review.accepted)
        right, until = (review.accepted, review.version) if then else (now, project.version)
        for was in (review.found or [])[:1]:
            wrong += not any(scheme.agrees(was, version, each, until) for each in right)
    return stats.wilson(wrong, len(rows)) if rows else None


def _cases(session: Session, project: Project, order: dict[int, Chosen]) -> list[Case]:
    scheme = classes.scheme(session, project)
    voices = sources.voices(session, project)
    rows = session.execute(select(Item, Label).outerjoin(Label).where(Item.id.in_(order)))
    found: dict[int, tuple[Item, Label | None]] = {item.id: (item, label) for item, label in rows}
    answers = labels.standing(
        session.scalars(select(Answer).where(Answer.item_id.in_(order)).order_by(Answer.id)),
        voices,
    )
    questions = defaultdict(list)
    for item_id, name, note, version in session.execute(
        select(Flag.item_id, User.name, Flag.note, Flag.version)
        .outerjoin(User, User.id == Flag.user_id)
        .where(Flag.item_id.in_(order), Flag.open)
        .order_by(Flag.id)
    ):
        questions[item_id].append(Question(source=name, note=note, version=version))

    def case(item: Item, label: Label | None) -> Case:
        chosen, stamp = order[item.id], reviews.stamp(label)
        label = None if chosen in BLIND else label
        draft = None
        if not (label or chosen in BLIND) and any(each.version for each in questions[item.id]):
            draft = recalls.draft(session, scheme, item.id)
        return Case(
            item=items.view(project, item),
            chosen=chosen,
            reason=_reason(chosen, label, questions[item.id]),
            blind=chosen in BLIND,
            label=scheme.render(label.accepted[0] if label else draft),
            slots=slots.within(scheme, label.accepted, label.slots) if label else None,
            tier=label and label.tier,
            guess=label and scheme.render(label.guess),
            answers=[
                Opinion(
                    source=voices[each.source_id].name,
                    label=scheme.render(each.value),
                    slots=each.slots,
                )
                for each in answers[item.id]
                if label
            ],
            flags=[] if chosen in BLIND else questions[item.id],
            stamp=stamp,
        )

    return [case(*found[item_id]) for item_id in order]


def _reason(chosen: Chosen, label: Label | None, questions: Sequence[Question]) -> str:
    if chosen in BLIND:
        return BLIND[chosen]
    if any(each.version for each in questions):
        return phrase("Sent back: the classes have changed")
    if questions and all(each.note.startswith(flags.SENT) for each in questions):
        return phrase("Sent by an engineer")
    if questions and label and label.tier in GOLD:
        return (
            phrase("Disputed")
            if any(each.source for each in questions)
            else phrase("Reviewers differ")
        )
    if questions:
        return phrase("Flagged") if any(each.source for each in questions) else phrase("Skipped")
    if label is None or chosen == Chosen.TEST:
        return phrase("Next in the test sample")
    if chosen == Chosen.PILOT:
        return phrase("The pilot's answers disagree")
    doubt = 1 - label.confidence
    causes = [phrase("the answers disagree")] if label.tier == Tier.SILVER_AMBIGUOUS else []
    if label.guess is None:
        causes.append(phrase("not yet checked by the model"))
    elif label.guess in label.accepted:
        causes.append(phrase("the model agrees"))
    else:
        causes.append(phrase("the model disagrees"))
    if (label.priority or 0) >= labels.ROUTED:
        causes.append(phrase("a review buys more here than a new label would"))
    elif (label.priority or 0) > NOTABLE_WORTH * doubt > 0:
        causes.append(phrase("a fix would be worth more than most"))
    return phrase(
        "%(share)s likely wrong: %(our_causes)s",
        share=format(doubt, ".0%"),
        our_causes="; ".join(causes),
    )
