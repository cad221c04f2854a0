"""What the latest round noticed in its labels."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from goldloop.scheme import classes
from goldloop.store.tables import Project, Round
from goldloop.tasks import TASKS, Value
from goldloop.values import View

# Classes that come together less often than this give a model little to learn the pair from.
RARE_BELOW = 5
RAREST_KEPT = 30


class Threshold(View):
    name: str
    threshold: float
    overridden: bool


class Combination(View):
    labels: list[str]
    count: int


class RareCombinations(View):
    fewer_than: int
    total: int
    """How many sets of classes have fewer training labels than that."""
    rarest: list[Combination]


def of_round(
    scheme: classes.Scheme, values: Iterable[Value], thresholds: Sequence[float]
) -> dict[str, Any]:
    """`values` are its training labels, and `thresholds` are in the order of the classes."""
    if not TASKS[scheme.task].HIERARCHICAL:
        return {}
    counts = Counter(tuple(scheme.complete(value)) for value in values if value)
    rare = sorted((n, len(ids), ids) for ids, n in counts.items() if n < RARE_BELOW)
    return {
        "thresholds": list(zip(scheme.names, map(float, thresholds), strict=False)),
        "rare": len(rare),
        "rarest": [(ids, n) for n, _, ids in rare[:RAREST_KEPT]],
    }


def latest(session: Session, project: Project) -> dict[str, Any]:
    mine = select(Round.findings).where(Round.project_id == project.id)
    return session.scalar(mine.order_by(Round.number.desc()).limit(1)) or {}


def thresholds(session: Session, project: Project) -> list[Threshold]:
    tuned = dict(latest(session, project).get("thresholds", ()))
    return [
        Threshold(
            name=each.name,
            threshold=each.threshold or tuned[each.id],
            overridden=each.threshold is not None,
        )
        for each in classes.scheme(session, project).classes
        if each.threshold or each.id in tuned
    ]


def rare_combinations(session: Session, project: Project) -> RareCombinations | None:
    found, scheme = latest(session, project), classes.scheme(session, project)
    if "rare" not in found:
        return None
    rarest = [Combination(labels=scheme.render(ids), count=n) for ids, n in found["rarest"]]
    return RareCombinations(fewer_than=RARE_BELOW, total=found["rare"], rarest=rarest)
