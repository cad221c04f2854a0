"""People, their passwords and their tokens."""

import hashlib
import secrets
import time
from collections import defaultdict
from datetime import datetime
from enum import StrEnum
from typing import Annotated

from pydantic import StringConstraints
from sqlalchemy import bindparam, delete, or_, select, text
from sqlalchemy.orm import Session
from werkzeug.security import check_password_hash, generate_password_hash

from goldloop.errors import Conflict, Forbidden, NotFound, NotSignedIn
from goldloop.store.tables import Member, Project, SignIn, Token, User
from goldloop.values import DAY, AddressName, Input, View
from goldloop.words import phrase

# The account of whoever runs the server, who signs in by the link that it prints.
OPERATOR = "admin"
TOKEN_ID_CHARACTERS = 12
PRESENT = Project.deleted_at.is_(None)

Password = Annotated[str, StringConstraints(min_length=10, max_length=200)]


class TokenKind(StrEnum):
    API = "api"
    SESSION = "session"
    LINK = "link"
    INVITATION = "invitation"


LIFETIMES = {TokenKind.SESSION: 30 * DAY, TokenKind.LINK: DAY, TokenKind.INVITATION: 7 * DAY}


class Named(Input):
    name: AddressName


class AccountView(View):
    id: int
    name: str
    admin: bool
    disabled: bool
    has_password: bool
    inviter: str | None
    """Who made it, and so has held its first credential, unless it has been reset since."""
    roles: dict[str, str]
    """By project."""


class TokenView(View):
    id: str
    """The start of its digest, which cannot be used to sign in."""
    created_at: datetime


def digest(secret: str) -> str:
    # Tokens are 256 random bits, so a fast hash is as safe as a slow one.
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def issue_token(session: Session, user_id: int, kind: TokenKind, seconds: int | None = None) -> str:
    secret = f"gl_{secrets.token_urlsafe(32)}"
    expires_at = time.time() + seconds if (seconds := seconds or LIFETIMES.get(kind)) else None
    session.add(Token(digest=digest(secret), user_id=user_id, kind=kind, expires_at=expires_at))
    return secret


HOLDER = (
    select(User)
    .join(Token)
    .where(
        Token.digest == bindparam("digest"),
        Token.kind == bindparam("kind"),
        or_(Token.expires_at.is_(None), Token.expires_at > bindparam("now")),
        User.disabled_at.is_(None),
    )
)


def presented(secret: str, kind: TokenKind) -> dict[str, object]:
    """The parameters of `HOLDER`."""
    return {"digest": digest(secret), "kind": kind, "now": time.time()}


def invitation_link(base_url: str, secret: str) -> str:
    return f"{base_url}/invitation/{secret}"


def holder(session: Session, secret: str, kind: TokenKind) -> User | None:
    return session.scalar(HOLDER, presented(secret, kind))


def revoke(session: Session, secret: str) -> bool:
    gone = delete(Token).where(Token.digest == digest(secret)).returning(Token.digest)
    return session.scalar(gone) is not None


def api_tokens(session: Session, user_id: int) -> list[TokenView]:
    """Newest first. Those that expire are the server's and the commands' own."""
    theirs = select(Token).filter_by(user_id=user_id, kind=TokenKind.API, expires_at=None)
    return [
        TokenView(id=each.digest[:TOKEN_ID_CHARACTERS], created_at=each.created_at)
        for each in session.scalars(theirs.order_by(Token.created_at.desc()))
    ]


def revoke_own(session: Session, user_id: int, token_id: str) -> None:
    if token_id not in (each.id for each in api_tokens(session, user_id)):
        raise NotFound(phrase("You have no such token."))
    session.execute(
        delete(Token).where(Token.user_id == user_id, Token.digest.startswith(token_id))
    )


def set_password(session: Session, user_id: int, password_hash: str, own_cookie: str) -> None:
    """Whoever signed in elsewhere is signed out, and no earlier link can set another."""
    session.get_one(User, user_id).password_hash = password_hash
    ways_in = delete(Token).where(Token.user_id == user_id, Token.kind != TokenKind.API)
    session.execute(ways_in.where(Token.digest != digest(own_cookie)))


def redeem(session: Session, secret: str, kind: TokenKind) -> User:
    """Use up a one-time token."""
    user = holder(session, secret, kind)
    if user is None or not revoke(session, secret):
        raise NotSignedIn(
            phrase(
                "This link has been used or has expired. An admin can make a new one, "
                "on the Accounts page or with `goldloop user link NAME`."
            )
        )
    return user


def hash_password(password: str) -> str:
    return generate_password_hash(password)


def check_password(session: Session, name: str, password: str) -> User:
    user = find(session, name)
    if not (user and user.password_hash and check_password_hash(user.password_hash, password)):
        raise NotSignedIn(phrase("That name and password do not match."))
    if user.disabled_at:
        raise NotSignedIn(phrase("This account is disabled. An admin can enable it again."))
    return user


def find(session: Session, name: str) -> User | None:
    return session.scalar(select(User).where(User.name == name))


def get(session: Session, name: str) -> User:
    if (user := find(session, name)) is None:
        raise NotFound(f"There is no account named {name!r}.")
    return user


def confirm_identity(session: Session, user: User, actor_id: int | None, how: str) -> None:
    """Whoever made an account has held its key, and could have taken the name to gain access."""
    inviter = session.get(User, user.inviter_id) if user.inviter_id else None
    if inviter and not inviter.admin and inviter.id != actor_id:
        raise Conflict(
            f"An account named {user.name!r} exists already: {inviter.name} made it. "
            f"If that is the person you mean, {how}. Otherwise choose another name."
        )


def reset(session: Session, user: User) -> str:
    """End every way into an account, and return a new invitation to it."""
    session.execute(delete(Token).where(Token.user_id == user.id))
    session.execute(delete(SignIn).where(SignIn.name == digest(user.name)))
    user.password_hash = user.inviter_id = None
    return issue_token(session, user.id, TokenKind.INVITATION)


def other(session: Session, actor: User, name: str) -> User:
    """An admin who shut their own account might leave the server with none."""
    if actor.name == name:
        raise Conflict("You cannot reset or disable your own account. Ask another admin.")
    return get(session, name)


def disable(user: User, disabled: bool) -> None:
    user.disabled_at = (user.disabled_at or time.time()) if disabled else None


def listed(session: Session) -> list[AccountView]:
    users = {each.id: each for each in session.scalars(select(User).order_by(User.name))}
    roles = defaultdict[int, dict[str, str]](dict)
    held = select(Member.user_id, Project.name, Member.role).join(Project).where(PRESENT)
    for user_id, project, role in session.execute(held.order_by(Project.id)):
        roles[user_id][project] = role
    return [
        AccountView(
            id=user.id,
            name=user.name,
            admin=user.admin,
            disabled=bool(user.disabled_at),
            has_password=bool(user.password_hash),
            inviter=users[user.inviter_id].name if user.inviter_id else None,
            roles=roles[user.id],
        )
        for user in users.values()
    ]


def has_access(session: Session, user: User) -> bool:
    """Whether anyone holds a way into the account."""
    token = select(Token.digest).where(Token.user_id == user.id).limit(1)
    return bool(user.password_hash or session.scalar(token))


def create(session: Session, name: str, inviter_id: int | None = None) -> User:
    user = User(name=name, inviter_id=inviter_id)
    session.add(user)
    session.flush()
    return user


def operator(session: Session) -> User:
    """The first admin who is not disabled, made on first use."""
    first = select(User).where(User.admin, User.disabled_at.is_(None)).order_by(User.id).limit(1)
    if not (user := session.scalar(first)) and session.get_bind().dialect.name == "postgresql":
        # Several web processes may start at once. On SQLite, writers take turns anyway.
        session.execute(text("LOCK TABLE users IN SHARE ROW EXCLUSIVE MODE"))
        user = session.scalar(first)
    if user:
        return user
    # Someone else may have been given the usual name, and must not be promoted by it.
    taken = find(session, OPERATOR) is not None
    user = create(session, f"{OPERATOR}-{secrets.token_hex(2)}" if taken else OPERATOR)
    user.admin = True
    return user


def may_create_projects(user: User) -> bool:
    return user.admin or user.creates_projects


def require_creator(user: User) -> None:
    if not may_create_projects(user):
        raise Forbidden(phrase("Only engineers and admins can create projects."))
