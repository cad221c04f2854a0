"""The target score, at which automatic rounds stop."""

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from goldloop.dashboard import evaluation
from goldloop.dashboard.evaluation import Predictions
from goldloop.estimates import looks
from goldloop.store.states import ItemState
from goldloop.store.tables import Item, Project, Round
from goldloop.values import View


class Look(View):
    number: int
    rung: int
    round: int
    n: int
    bound: float
    """One-sided. All of a project's looks hold together at 95% confidence."""


def last_look(project: Project) -> Look | None:
    return Look(**project.look) if project.look else None


def reached(project: Project) -> bool:
    return bool(project.target and project.look and project.look["bound"] >= project.target)


def dilute(project: Project, share: float) -> None:
    """Items have come in, so the last look speaks for only this share of what is scored."""
    if last := last_look(project):
        was_reached, last.bound = reached(project), last.bound * share
        project.look = last.model_dump()
        if not share or was_reached != reached(project):
            project.look = project.look | {"rung": 0}


def look(session: Session, project: Project) -> None:
    """Hold the latest model against the target, if a look is due. The project is locked."""
    fitted = (Round.project_id == project.id, Round.predictions.is_not(None))
    latest = select(Round).where(*fitted).order_by(Round.number.desc()).limit(1)
    if project.target is None or reached(project) or not (played := session.scalar(latest)):
        return
    gold, last = evaluation.of(session, project).gold, last_look(project)
    n, number = len(gold.used), last.number + 1 if last else 1
    rung = looks.rung(played.labels, n)
    if rung <= (last.rung if last else 0) or not looks.could_pass(n, project.target, number):
        return
    if scored := gold.score(Predictions.from_bytes(played.predictions)):
        # Of an import with no Gold test item yet, the model might get everything wrong.
        bound = looks.lower_bound(*gold.independent(scored.tally.by_item), number) * gold.covers
        taken = Look(number=number, rung=rung, round=played.number, n=n, bound=bound)
        project.look = taken.model_dump()
    if reached(project):
        by_itself = select(Round.id).where(Round.project_id == project.id, Round.automatic)
        queued = (Item.project_id == project.id, Item.state == ItemState.QUEUED)
        unwanted = update(Item).where(*queued, Item.round_id.in_(by_itself))
        session.execute(
            unwanted.values(
                state=ItemState.FREE, rank=Item.position, round_id=None, suggestions=None
            )
        )
