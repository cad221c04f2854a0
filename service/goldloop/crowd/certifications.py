"""Model-made Silver: a fixed model labels the share of the pool that a blind audit certifies."""

import math
from datetime import datetime
from enum import StrEnum
from typing import Annotated

from pydantic import Field
from sqlalchemy import ColumnElement, Select, delete, func, or_, select, update
from sqlalchemy.orm import Session

from goldloop import jobs
from goldloop.errors import Conflict
from goldloop.labelling import budget
from goldloop.pool import items
from goldloop.store.states import SILVER, ItemState, Split
from goldloop.store.tables import AuditItem, Certification, Item, Job, Label, Project, Source
from goldloop.values import Input, View, from_micros

MAX_AUDIT = 10_000
# With prices by the token, so many items are measured to tell what an audit costs.
PRICED_ITEMS = 500


class Stage(StrEnum):
    AUDITING = "auditing"
    DECIDING = "deciding"
    DONE = "done"
    CANCELLED = "cancelled"


class NewCertification(Input):
    error_rate: Annotated[float, Field(gt=0, le=0.5)] = 0.05
    """The share of the model's labels that may be wrong."""
    audit_size: Annotated[int, Field(ge=1, le=MAX_AUDIT)] = 300


class Prospect(View):
    error_rate: float
    audit_size: int
    cost: int | float
    chance: float
    """That the audit certifies anything."""
    labelled: int
    """About how many items the model then labels."""


class Forecast(View):
    """From the model's own confidence, which only an audit can put to the test."""

    pool: int
    labels: int
    prospects: list[Prospect]

    def summary(self) -> str:
        text = f"The model learned from {self.labels:,} labels, and {self.pool:,} items have none."
        if self.prospects:
            return text
        return f"{text} No audit that the pool and the budget allow is likely to pass."


class LargerAudit(View):
    audit_size: int
    more_items: int
    """A forecast from the errors that this audit found."""


class Outcome(View):
    labelled: int
    audited: int
    """The audited items above the threshold, of which `wrong` were."""
    wrong: int
    bound: float
    """On the error rate there, at 95% confidence over all of the project's attempts."""
    threshold: float | None
    larger_audits: list[LargerAudit]


class CertificationView(View):
    attempt: int
    state: Stage
    error_rate: float
    pool: int
    """Unlabelled items when the model was fixed."""
    labels: int
    audit_size: int
    waiting: int
    """Audit items that have no review yet."""
    outcome: Outcome | None
    source_id: int | None
    withdrawn: bool
    summary: str
    created_at: datetime


def current(session: Session, project: Project) -> Certification | None:
    unfinished = Certification.state.in_([Stage.AUDITING, Stage.DECIDING])
    return session.scalar(
        select(Certification).where(Certification.project_id == project.id, unfinished)
    )


def unaudited(project: Project) -> Select[int]:
    """The items of the audit under way that wait for a review, in its random order."""
    return (
        select(AuditItem.item_id)
        .join(Certification)
        .join(Item)
        .outerjoin(Label)
        .where(Certification.project_id == project.id, Certification.state == Stage.AUDITING)
        .where(Item.state != ItemState.EXCLUDED, or_(Label.tier.is_(None), Label.tier.in_(SILVER)))
        .order_by(AuditItem.place)
    )


def awaits(session: Session, project: Project, item: Item) -> bool:
    """Whether money is kept for its review. Someone may have answered it as the audit was drawn."""
    wanted = unaudited(project).where(AuditItem.item_id == item.id)
    return bool(project.audit_money and session.scalar(wanted))


def usual_price(session: Session, project: Project, *among: ColumnElement[bool]) -> int:
    """Of reviewing a pool item, at the highest price that anyone has."""
    own = select(func.max(Source.review_price)).where(Source.project_id == project.id)
    among = among or (items.published(project), Item.split == Split.TRAIN)
    price = max(project.review_price, session.scalar(own) or 0)
    return math.ceil(price * budget.usual_units(session, project, *among, most=PRICED_ITEMS))


def _submit(session: Session, project: Project, message: str, **arguments: float) -> Job:
    return jobs.submit(session, project, jobs.Kind.CERTIFY, message, **arguments)


def _require_idle(session: Session, project: Project) -> None:
    if current(session, project) or jobs.under_way(session, project, jobs.Kind.CERTIFY):
        raise Conflict("A certification is under way. Finish its audit, or cancel it.")
    if not project.last_item_id:
        raise Conflict("This project has no items yet.")


def forecast(session: Session, project: Project) -> Job:
    """The job's result is a `Forecast`. It is no attempt, and costs nothing."""
    _require_idle(session, project)
    return _submit(session, project, "Forecast what an audit would certify")


def start(session: Session, project: Project, new: NewCertification) -> Job:
    """If the last audit is done and its labelling broke off, that is taken up again instead."""
    found = current(session, project)
    if (
        found
        and found.state == Stage.DECIDING
        and not jobs.under_way(session, project, jobs.Kind.CERTIFY)
    ):
        return _decide(session, project, found)
    _require_idle(session, project)
    if not budget.affordable(project, cost := usual_price(session, project) * new.audit_size, 1):
        raise Conflict(
            f"The audit would cost {from_micros(cost):,}, more than the budget has left."
        )
    return _submit(session, project, "Fix a model and draw its audit", **new.model_dump())


def keep_up(session: Session, project: Project) -> None:
    """Keep back what the audit still costs, and decide once its last item has a review."""
    if (found := current(session, project)) and found.state == Stage.AUDITING:
        waiting = session.scalars(unaudited(project)).all()
        sample = Item.id.in_(waiting[:PRICED_ITEMS])
        project.audit_money = len(waiting) * usual_price(session, project, sample)
        if not waiting:
            _decide(session, project, found)


def _decide(session: Session, project: Project, found: Certification) -> Job:
    found.state = Stage.DECIDING
    return _submit(session, project, "Label what the audit certifies", certification=found.id)


def cancel(session: Session, project: Project) -> None:
    """Once its audit has a review it counts as an attempt, since that may be the reason."""
    found, running = current(session, project), jobs.under_way(session, project, jobs.Kind.CERTIFY)
    if not (found or running):
        raise Conflict("No certification is under way.")
    if running:
        jobs.cancel(session, running.id)
    if found:
        drawn = AuditItem.certification_id == found.id
        size = session.scalar(select(func.count()).where(drawn))
        untouched = len(session.scalars(unaudited(project)).all()) == size
        found.state, project.audit_money = Stage.CANCELLED, 0
        if untouched:
            session.execute(delete(AuditItem).where(drawn))
            session.delete(found)
    waiting = (Item.project_id == project.id, Item.state == ItemState.AUDITED)
    session.execute(update(Item).where(*waiting).values(state=ItemState.FREE))


def summary(row: Certification, waiting: int) -> str:
    if row.outcome is None:
        return {
            Stage.AUDITING: f"{waiting:,} items wait for a blind review.",
            Stage.DECIDING: "The audit is done, and labelling has begun. "
            "If that job fails, start again to resume it.",
        }.get(Stage(row.state), "Cancelled.")
    found = Outcome(**row.outcome)
    seen = f"Of the model's {found.audited:,} surest audited answers, {found.wrong:,} were wrong."
    text = f"{seen} That certifies nothing at {100 * row.error_rate:g}% errors."
    if found.labelled:
        text = (
            f"{seen} It labelled {found.labelled:,} of {row.pool:,} items, with at most "
            f"{found.bound:.1%} wrong at 95% confidence. Any others stay in the pool."
        )
    for larger in found.larger_audits[:1]:
        text += f" An audit of {larger.audit_size:,} would allow about {larger.more_items:,} more."
    if not (found.labelled or found.larger_audits):
        text += " Nor would a larger audit: label more first, or tolerate more errors."
    return text


def recorded(session: Session, project: Project) -> list[CertificationView]:
    """Newest first."""
    size = select(func.count()).where(AuditItem.certification_id == Certification.id)
    rows = session.execute(
        select(Certification, size.scalar_subquery(), Source.set_aside)
        .outerjoin(Source, Source.id == Certification.source_id)
        .where(Certification.project_id == project.id)
        .order_by(Certification.attempt.desc())
    ).all()
    waiting = len(session.scalars(unaudited(project)).all())
    return [
        CertificationView(
            **{
                name: getattr(row, name)
                for name in CertificationView.model_fields
                if hasattr(row, name)
            },
            audit_size=audit_size,
            waiting=waiting if row.state == Stage.AUDITING else 0,
            summary=summary(row, waiting),
            withdrawn=bool(withdrawn),
        )
        for row, audit_size, withdrawn in rows
    ]
