"""The seal on Test: what it hides, who may break it, and the record of that."""

from datetime import datetime
from typing import Literal

from sqlalchemy import select
from sqlalchemy.orm import Session

from goldloop.errors import Forbidden
from goldloop.store.states import Role, Split
from goldloop.store.tables import Disclosure, Project, User
from goldloop.values import View


class DisclosureView(View):
    kind: Literal["export", "unseal"]
    name: str
    at: datetime


class Seal(View):
    sealed: bool
    disclosures: list[DisclosureView]
    """Each time that an admin exported or unsealed Test, newest first."""


def hides(project: Project, split: str) -> bool:
    return split == Split.TEST and not project.unsealed


def view(session: Session, project: Project) -> Seal:
    rows = session.execute(
        select(Disclosure.kind, User.name, Disclosure.created_at.label("at"))
        .join(User)
        .where(Disclosure.project_id == project.id)
        .order_by(Disclosure.id.desc())
    )
    found = [DisclosureView.model_validate(row) for row in rows]
    return Seal(sealed=not project.unsealed, disclosures=found)


def unseal(session: Session, project: Project, user_id: int) -> None:
    """For good: what has been seen cannot be sealed again."""
    if not project.unsealed:
        project.unsealed = True
        session.add(Disclosure(project_id=project.id, user_id=user_id, kind="unseal"))


def lets_test_out(project: Project, role: Role, wanted: bool | None) -> bool:
    if wanted is False or project.unsealed or role == Role.ADMIN:
        return wanted is not False
    if wanted:
        raise Forbidden("Test is sealed. Only an admin can export it, and that is recorded.")
    return False


def record_export(session: Session, project: Project, user_id: int) -> None:
    """Test is going out."""
    if not project.unsealed:
        session.add(Disclosure(project_id=project.id, user_id=user_id, kind="export"))
