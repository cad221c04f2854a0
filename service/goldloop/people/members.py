"""Who is in a project, and in what role."""

from typing import Literal

from sqlalchemy import select
from sqlalchemy.orm import Session

from goldloop.errors import Conflict, NotFound
from goldloop.people import accounts
from goldloop.people.accounts import PRESENT, TokenKind
from goldloop.store.states import Role
from goldloop.store.tables import Member, Project, User
from goldloop.values import View


class NewMember(accounts.Named):
    role: Literal["engineer", "reviewer", "annotator", "viewer"]
    token: bool = False
    """Give a new account an API token instead of an invitation link."""
    existing: bool = False
    """Confirms that an account which another engineer made is the person you mean."""


class MemberView(View):
    name: str
    role: str


class Added(MemberView):
    """A link or token is given only for a new account: an engineer cannot become someone else."""

    link: str | None = None
    token: str | None = None


def add(session: Session, project: Project, actor: User, new: NewMember, base_url: str) -> Added:
    """Or change a member's role."""
    _keep_own_role(actor, new.name)
    added = Added(name=new.name, role=new.role)
    if (user := accounts.find(session, new.name)) is None:
        user = accounts.create(session, new.name, actor.id)
        if new.token:
            added.token = accounts.issue_token(session, user.id, TokenKind.API)
        else:
            secret = accounts.issue_token(session, user.id, TokenKind.INVITATION)
            added.link = accounts.invitation_link(base_url, secret)
    elif not new.existing and session.get(Member, (project.id, user.id)) is None:
        how = "confirm that it is an existing account"
        accounts.confirm_identity(session, user, actor.id, how)
    set_role(session, project, user, new.role)
    return added


def set_role(session: Session, project: Project, user: User, role: str) -> None:
    session.merge(Member(project_id=project.id, user_id=user.id, role=role))
    project.alone = False


def remove(session: Session, project: Project, actor: User, name: str) -> None:
    _keep_own_role(actor, name)
    member = session.get(Member, (project.id, accounts.get(session, name).id))
    if member is None:
        raise NotFound(f"{name!r} is not a member of this project.")
    session.delete(member)


def _keep_own_role(actor: User, name: str) -> None:
    if actor.name == name and not actor.admin:
        raise Conflict("You cannot change your own role. Ask another engineer or an admin.")


def listed(session: Session, project: Project) -> list[MemberView]:
    rows = session.execute(
        select(User.name, Member.role)
        .join(Member)
        .where(Member.project_id == project.id)
        .order_by(User.name)
    )
    return [MemberView.model_validate(row) for row in rows]


def memberships(session: Session, user: User) -> list[tuple[Project, Role]]:
    """The projects that a person can open, with their role in each."""
    if user.admin:
        every = session.scalars(select(Project).where(PRESENT).order_by(Project.id))
        return [(project, Role.ADMIN) for project in every]
    rows = session.execute(
        select(Project, Member.role)
        .join(Member)
        .where(Member.user_id == user.id, PRESENT)
        .order_by(Project.id)
    )
    return [(project, Role(role)) for project, role in rows]
