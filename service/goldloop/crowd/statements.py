"""What each person is owed for a period, from the ledger."""

from datetime import UTC, date, datetime, time, timedelta
from typing import Annotated

from pydantic import Field
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from goldloop.errors import Refusal
from goldloop.store.tables import Charge, Project, User
from goldloop.values import HOUR, Input, View, from_micros

Day = Annotated[date, Field(lt=date.max)]


class Period(Input):
    """Whole days in UTC, both ends included. An end that is left out is open."""

    start: Day | None = None
    end: Day | None = None


class Line(View):
    name: str
    answers: int
    reviews: int
    hours: float
    """Those that are paid by the hour."""
    amount: int | float


class Statement(View):
    start: date | None
    end: date | None
    currency: str
    lines: list[Line]
    total: int | float


def _midnight(day: date) -> float:
    return datetime.combine(day, time(), UTC).timestamp()


def of(session: Session, project: Project, period: Period) -> Statement:
    if period.start and period.end and period.start > period.end:
        raise Refusal(f"The period ends on {period.end}, before it starts on {period.start}.")
    query = (
        select(User.name, func.count(Charge.assignment_id), func.count(Charge.review_id))
        .add_columns(func.sum(Charge.milliseconds), func.sum(Charge.amount))
        .join(Charge)
        .where(Charge.project_id == project.id)
    )
    if period.start:
        query = query.where(Charge.created_at >= _midnight(period.start))
    if period.end:
        query = query.where(Charge.created_at < _midnight(period.end + timedelta(days=1)))
    rows = session.execute(query.group_by(User.name).order_by(User.name)).all()
    lines = [
        Line(
            name=name,
            answers=answers,
            reviews=reviews,
            hours=round(int(milliseconds or 0) / (1000 * HOUR), 4),
            amount=from_micros(int(amount)),
        )
        for name, answers, reviews, milliseconds, amount in rows
    ]
    total = from_micros(sum(int(row[-1]) for row in rows))
    return Statement(
        start=period.start, end=period.end, currency=project.currency, lines=lines, total=total
    )
