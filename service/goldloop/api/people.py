"""Signing in, tokens, and a project's members."""

from typing import Annotated

from flask import Response, request
from pydantic import BaseModel, Field

from goldloop.api.shared import FORM_BYTES, Done, ProjectPath, Routes, json_response
from goldloop.people import accounts, audit, members, signins
from goldloop.people.access import COOKIE, Rule, base_url, caller, reading, sign_in, store, writing
from goldloop.people.accounts import Password, TokenKind
from goldloop.people.members import MemberView
from goldloop.values import AddressName, Input, View

route = Routes("people")


class Credentials(accounts.Named):
    password: Annotated[str, Field(max_length=200)]


class NewPassword(Input):
    password: Password


class Acceptance(NewPassword):
    token: str


class Account(View):
    name: str
    admin: bool
    creates_projects: bool


class NewToken(View):
    token: str


class TokenList(View):
    tokens: list[accounts.TokenView]


class TokenPath(BaseModel):
    token: str


class MemberList(View):
    members: list[MemberView]


class MemberPath(ProjectPath):
    name: AddressName


@route("POST", "/session", Rule.ANYONE, most_bytes=FORM_BYTES)
def open_session(body: Credentials) -> Response:
    """Sign a browser in with a password."""
    with store().read() as session:
        if accounts.find(session, body.name):
            audit.attribute(body.name)
    user = signins.check(store(), body.name, body.password)
    with store().write() as session:
        return sign_in(session, user, json_response(Done()))


@route("DELETE", "/session", Rule.SIGNED_IN)
def close_session() -> Response:
    """Sign this browser out."""
    with store().write() as session:
        accounts.revoke(session, request.cookies.get(COOKIE, ""))
    response = json_response(Done())
    response.delete_cookie(COOKIE)
    return response


@route("POST", "/invitation", Rule.ANYONE, most_bytes=FORM_BYTES)
def accept_invitation(body: Acceptance) -> Response:
    """Use an invitation: choose a password and sign in."""
    with store().read() as session:
        invited = accounts.holder(session, body.token, TokenKind.INVITATION)
    # Hashing is slow on purpose, so a stranger must not be able to ask for it.
    password_hash = accounts.hash_password(body.password) if invited else ""
    with store().write() as session:
        user = accounts.redeem(session, body.token, TokenKind.INVITATION)
        audit.attribute(user.name)
        accounts.set_password(session, user.id, password_hash, "")
        return sign_in(session, user, json_response(Done()))


@route("GET", "/me", Rule.SIGNED_IN)
def get_account() -> Account:
    """Read your account."""
    return Account.model_validate(caller().user)


@route("PUT", "/me/password", Rule.SIGNED_IN)
def set_password(body: NewPassword) -> Done:
    """Set your password, and sign your other browsers out."""
    password_hash = accounts.hash_password(body.password)
    with store().write() as session:
        accounts.set_password(
            session, caller().user.id, password_hash, request.cookies.get(COOKIE, "")
        )
    return Done()


@route("POST", "/me/tokens", Rule.SIGNED_IN, 201)
def create_token() -> NewToken:
    """Make an API token for yourself. It is shown once."""
    with store().write() as session:
        return NewToken(token=accounts.issue_token(session, caller().user.id, TokenKind.API))


@route("GET", "/me/tokens", Rule.SIGNED_IN)
def list_tokens() -> TokenList:
    """List your API tokens, newest first."""
    with store().read() as session:
        return TokenList(tokens=accounts.api_tokens(session, caller().user.id))


@route("DELETE", "/me/tokens/<token>", Rule.SIGNED_IN)
def revoke_token(path: TokenPath) -> Done:
    """End one of your API tokens, by its id in the list."""
    with store().write() as session:
        accounts.revoke_own(session, caller().user.id, path.token)
    return Done()


@route("GET", "/projects/<project>/members", Rule.MANAGE)
def list_members(path: ProjectPath) -> MemberList:
    """List a project's members."""
    with reading() as (session, project):
        return MemberList(members=members.listed(session, project))


@route("POST", "/projects/<project>/members", Rule.MANAGE, 201)
def add_member(path: ProjectPath, body: members.NewMember) -> members.Added:
    """Add a person to a project, or change their role."""
    with writing() as (session, project):
        return members.add(session, project, caller().user, body, base_url())


@route("DELETE", "/projects/<project>/members/<name>", Rule.MANAGE)
def remove_member(path: MemberPath) -> Done:
    """Take a person out of a project. Their answers stay."""
    with writing() as (session, project):
        members.remove(session, project, caller().user, path.name)
    return Done()
