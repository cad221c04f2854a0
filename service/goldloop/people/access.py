"""Who may call what. Every route states a rule, and one that states none is closed."""

import hmac
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from enum import Enum
from ipaddress import ip_address
from typing import Any

from flask import Response, current_app, g, request
from sqlalchemy import ColumnElement, Select, and_, bindparam, select
from sqlalchemy.orm import Session

from goldloop import projects
from goldloop.errors import Forbidden, NotFound, NotSignedIn
from goldloop.people import accounts
from goldloop.people.accounts import TokenKind
from goldloop.store import Store
from goldloop.store.states import Role
from goldloop.store.tables import Assignment, Job, Member, Project, User
from goldloop.words import phrase

COOKIE = "goldloop_session"
CSRF_HEADER = "X-CSRF-Token"
SAFE_METHODS = ("GET", "HEAD", "OPTIONS")
_USER_COLUMNS = User.__table__.c.keys()


class Rule(Enum):
    ANYONE = "anyone"
    SIGNED_IN = "signed in"
    # An admin, for what belongs to no project.
    SERVER = "server"
    # The rest are about the project that the address names.
    MEMBER = "member"
    LABEL = "label"
    REVIEW = "review"
    WATCH = "watch"
    PREDICT = "predict"
    MANAGE = "manage"
    ADMIN = "admin"


ROLES = {
    Rule.MEMBER: {Role.ENGINEER, Role.REVIEWER, Role.ANNOTATOR, Role.VIEWER},
    Rule.LABEL: {Role.ENGINEER, Role.REVIEWER, Role.ANNOTATOR},
    Rule.REVIEW: {Role.ENGINEER, Role.REVIEWER},
    Rule.WATCH: {Role.ENGINEER, Role.REVIEWER, Role.VIEWER},
    # Whoever labels or reviews test items must not read the model's answers for them.
    Rule.PREDICT: {Role.ENGINEER, Role.VIEWER},
    Rule.MANAGE: {Role.ENGINEER},
    Rule.ADMIN: {Role.ADMIN},
}


def permits(role: Role, rule: Rule) -> bool:
    return role == Role.ADMIN or role in ROLES[rule]


def allow[ViewFunction: Callable[..., Any]](rule: Rule) -> Callable[[ViewFunction], ViewFunction]:
    """Put this under the route's decorator."""

    def mark(view: ViewFunction) -> ViewFunction:
        view.rule = rule  # type: ignore[attr-defined]
        return view

    return mark


@dataclass(frozen=True)
class Caller:
    user: User
    # Set where the address names a project, or a job or assignment of one.
    project_id: int = 0
    role: Role = Role.VIEWER


def store() -> Store:
    found: Store = current_app.extensions["goldloop"]
    return found


def caller() -> Caller:
    found: Caller = g.caller
    return found


@contextmanager
def reading() -> Iterator[tuple[Session, Project]]:
    with store().read() as session:
        yield session, session.get_one(Project, caller().project_id)


@contextmanager
def writing(*, synced: bool = True) -> Iterator[tuple[Session, Project]]:
    with store().write(synced=synced) as session:
        yield session, projects.lock(session, caller().project_id)


def _with_role_where(condition: ColumnElement[bool]) -> Select[*tuple[Any, ...]]:
    """One query says who calls, which project is meant, and what they are in it."""
    mine = and_(Member.project_id == Project.id, Member.user_id == User.id)
    found = accounts.HOLDER.add_columns(Project.id, Member.role)
    return found.outerjoin(Project, condition).outerjoin(Member, mine)


def _owns(table: type[Job | Assignment], *conditions: ColumnElement[bool]) -> ColumnElement[bool]:
    owner = select(table.project_id).where(table.id == bindparam("key"), *conditions)
    return Project.id == owner.correlate(User).scalar_subquery()


# By the name of the address's variable. An assignment is only ever its holder's, admins included.
_SCOPES = {
    phrase("project"): _with_role_where(Project.name == bindparam("key")),
    phrase("job"): _with_role_where(_owns(Job)),
    phrase("assignment"): _with_role_where(_owns(Assignment, Assignment.user_id == User.id)),
}


def authorise() -> None:
    """Runs before each request, and so before its body is parsed or validated."""
    if request.endpoint is None or request.endpoint.rpartition(".")[2] == "static":
        return
    rule = getattr(current_app.view_functions[request.endpoint], "rule", None)
    if rule is None:
        raise Forbidden("This address has no access rule.")
    if rule in ROLES:
        _enter_project(rule)
    elif rule != Rule.ANYONE:
        _authenticate(accounts.HOLDER)
        if rule == Rule.SERVER and not caller().user.admin:
            raise Forbidden(phrase("This needs an admin."))


def _authenticate(query: Select[*tuple[Any, ...]], key: object = None) -> Sequence[Any]:
    """Returns the columns that the query has after the user's."""
    if by_token := "Authorization" in request.headers:
        token = request.authorization and request.authorization.token
        given = accounts.presented(token or "", TokenKind.API)
    else:
        given = accounts.presented(request.cookies.get(COOKIE, ""), TokenKind.SESSION)
    if (found := store().lookups.first(query, given | {"key": key})) is None:
        if by_token:
            raise NotSignedIn("That token is not valid. Send `Authorization: Bearer TOKEN`.")
        raise NotSignedIn(phrase("Sign in, or send `Authorization: Bearer TOKEN`."))
    if not by_token and request.method not in SAFE_METHODS:
        sent = request.headers.get(CSRF_HEADER, "").encode()
        if not hmac.compare_digest(sent, csrf_token().encode()):
            raise Forbidden(phrase("This page is out of date. Reload it and try again."))
    g.caller = Caller(User(**dict(zip(_USER_COLUMNS, found, strict=False))))
    rest: Sequence[Any] = found[len(_USER_COLUMNS) :]
    return rest


def _enter_project(rule: Rule) -> None:
    scope, key = next(pair for pair in (request.view_args or {}).items() if pair[0] in _SCOPES)
    storable = "\0" not in key if isinstance(key, str) else key < 2**63
    project_id, member_role = _authenticate(_SCOPES[scope], key if storable else None)
    user = caller().user
    # Outsiders are not told whether it exists.
    if project_id is None or not (user.admin or member_role):
        raise NotFound(
            phrase(
                "There is no %(our_kind)s %(name)s that you have access to.",
                our_kind=scope,
                name=repr(key),
            )
        )
    role = Role.ADMIN if user.admin else Role(member_role)
    if not permits(role, rule):
        needed = " or ".join(sorted(ROLES[rule]))
        raise Forbidden(
            phrase(
                "Your role in this project is %(our_role)s. This needs %(our_roles)s.",
                our_role=role,
                our_roles=needed,
            )
        )
    g.caller = Caller(user, project_id, role)


def csrf_token() -> str:
    """Derived from the session cookie, which other sites cannot read."""
    return accounts.digest(f"csrf:{request.cookies.get(COOKIE, '')}")


def base_url() -> str:
    return store().settings.public_url or request.host_url.rstrip("/")


def address() -> str:
    """Behind a TLS proxy, whom it names as well. Whoever reaches the port can claim any name."""
    peer, named = request.remote_addr or "", request.headers.get("X-Forwarded-For", "")
    if (store().settings.public_url or "").startswith("https:"):
        with suppress(ValueError):
            return f"{ip_address(named.rpartition(',')[2].strip().partition('%')[0])} via {peer}"
    return peer


def sign_in(session: Session, user: User, response: Response) -> Response:
    response.set_cookie(
        COOKIE,
        accounts.issue_token(session, user.id, TokenKind.SESSION),
        max_age=accounts.LIFETIMES[TokenKind.SESSION],
        httponly=True,
        samesite="Lax",
        secure=base_url().startswith("https:"),
    )
    return response
