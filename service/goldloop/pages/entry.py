"""The ways in: a password, a one-time link or an invitation. And a person's own account."""

import re
from urllib.parse import quote

from flask import Blueprint, Response, request, url_for

from goldloop.errors import NotSignedIn
from goldloop.pages.layout import go_to, render
from goldloop.people import access, accounts, audit
from goldloop.people.access import Rule, allow
from goldloop.people.accounts import TokenKind
from goldloop.words import phrase

pages = Blueprint("entry", __name__)

# Browsers read a backslash as a slash and drop tabs, so either could lead to another site.
_SAME_SITE = re.compile(r"/(?!/)[^\\\x00-\x1f]*")


def _destination() -> str:
    wanted = request.args.get("next", "")
    return wanted if _SAME_SITE.fullmatch(wanted) else "/"


def _signed_in() -> bool:
    with access.store().read() as session:
        cookie = request.cookies.get(access.COOKIE, "")
        return accounts.holder(session, cookie, TokenKind.SESSION) is not None


def _spent(message: str) -> Response:
    """People open an old link again to get back in, so a signed-in browser just goes on."""
    if _signed_in():
        return go_to(_destination())
    return render("signin.html", 401, destination=_destination(), message=message)


def ask_to_sign_in() -> Response:
    here = quote(request.path)
    if request.query_string:
        here += f"?{request.query_string.decode(errors='replace')}"
    return go_to(url_for("entry.signin", next=None if here == "/" else here))


@pages.get("/signin")
@allow(Rule.ANYONE)
def signin() -> Response:
    return render("signin.html", destination=_destination())


@pages.get("/link/<token>")
@allow(Rule.ANYONE)
def sign_in_by_link(token: str) -> Response:
    try:
        with access.store().write() as session:
            user = accounts.redeem(session, token, TokenKind.LINK)
            audit.attribute(user.name)
            return access.sign_in(session, user, go_to(_destination()))
    except NotSignedIn as refusal:
        return _spent(str(refusal))


@pages.get("/invitation/<token>")
@allow(Rule.ANYONE)
def invitation(token: str) -> Response:
    """Uses nothing up, because chat programs open the links they are sent."""
    with access.store().read() as session:
        if invited := accounts.holder(session, token, TokenKind.INVITATION):
            return render("invitation.html", name=invited.name, token=token)
    return _spent(
        phrase("This invitation has been used or has expired. Sign in, or ask for a new link.")
    )


@pages.get("/account")
@allow(Rule.SIGNED_IN)
def account() -> Response:
    with access.store().read() as session:
        user = access.caller().user
        tokens = accounts.api_tokens(session, user.id)
    programs = bool(tokens) or accounts.may_create_projects(user)
    return render("account.html", tokens=tokens, programs=programs)
