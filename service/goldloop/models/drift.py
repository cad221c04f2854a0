"""A stream's drift from the pool: a bounded number of periods, and a verdict on the latest."""

import time
from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from goldloop import stats
from goldloop.estimates import shift
from goldloop.estimates.shift import Comparison, Sums
from goldloop.models.predicted import Baseline, Prediction
from goldloop.store.tables import Period, Project
from goldloop.values import View

PERIOD_ITEMS = 100
# The verdict rests on these. Older ones are merged, so that the history has a fixed size.
RECENT_PERIODS = 10
MOST_PERIODS = 50


class Drift(Comparison):
    message: str
    last_item_at: datetime


class PeriodView(View):
    started_at: datetime
    ended_at: datetime
    unfamiliar: stats.Estimate
    confidence: float
    pool_confidence: float | None
    mix_moved: float


def _newest_first(project: Project) -> Select[Period]:
    return select(Period).where(Period.project_id == project.id).order_by(Period.id.desc())


def record(session: Session, project: Project, said: Sequence[Prediction], pool: Baseline) -> None:
    """Add items to a locked project's periods."""
    last, opened = session.scalar(_newest_first(project).limit(1)), False
    while said:
        if last is None or last.sums["items"] >= PERIOD_ITEMS:
            last, opened = Period(project_id=project.id, sums=Sums().model_dump()), True
            session.add(last)
        room = PERIOD_ITEMS - last.sums["items"]
        _add(last, shift.sums_of(said[:room], pool), time.time())
        said = said[room:]
    if opened:
        _merge_old(session, list(session.scalars(_newest_first(project)))[RECENT_PERIODS:])


def _add(period: Period, sums: Sums, ended_at: float) -> None:
    period.sums, period.ended_at = shift.total([Sums(**period.sums), sums]).model_dump(), ended_at


def _merge_old(session: Session, old: list[Period]) -> None:
    """The smallest neighbours first, which keeps their sizes about even."""
    while len(old) > MOST_PERIODS - RECENT_PERIODS:
        sizes = [each.sums["items"] for each in old]
        place = min(range(len(old) - 1), key=lambda at: (sizes[at] + sizes[at + 1], -at))
        later = old.pop(place)
        _add(old[place], Sums(**later.sums), later.ended_at)
        session.delete(later)


def latest(session: Session, project: Project) -> Drift | None:
    if not (recent := session.scalars(_newest_first(project).limit(RECENT_PERIODS)).all()):
        return None
    found = shift.compare(shift.total(Sums(**each.sums) for each in recent))
    return Drift(**dict(found), message=_message(found), last_item_at=recent[0].ended_at)


def history(session: Session, project: Project) -> list[PeriodView]:
    """Oldest first."""
    return [
        PeriodView(
            **dict(shift.compare(Sums(**each.sums))),
            started_at=each.started_at,
            ended_at=each.ended_at,
        )
        for each in reversed(session.scalars(_newest_first(project)).all())
    ]


def _message(found: Comparison) -> str:
    share = found.unfamiliar
    unfamiliar = (
        f"{share.score:.1%} of the stream's last {share.n:,} items are unfamiliar "
        f"({share.low:.1%} to {share.high:.1%}), against {found.pool_unfamiliar.score:.0%} of the "
        "pool"
    )
    if found.verdict == "too_few":
        return f"A verdict needs {shift.FEWEST_ITEMS} items, and the stream has had {share.n}."
    if found.verdict == "stale":
        return (
            f"The data has gone stale: {unfamiliar}. The test score may not hold in production. "
            "Label the kept items, and import a random sample of recent ones to test on."
        )
    if found.verdict == "steady":
        return f"The stream looks like the pool: {unfamiliar}."
    changes = []
    if found.mix_moved > shift.MIX_MOVED:
        most = found.classes[0]
        changes.append(
            f"{most.name} makes up {most.stream:.0%} of its predictions, against {most.pool:.0%}"
        )
    if found.less_confident:
        changes.append(
            f"the model's confidence is {found.confidence:.0%}, against {found.pool_confidence:.0%}"
        )
    return (
        f"The stream has shifted from the pool: {', and '.join(changes)}. "
        "The test score may not hold in production."
    )
