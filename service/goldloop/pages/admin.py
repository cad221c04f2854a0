"""An admin's pages: every account, and the audit log."""

from flask import Blueprint, Response

from goldloop.pages.layout import query, render
from goldloop.people import accounts, audit
from goldloop.people.access import Rule, allow, store

pages = Blueprint("admin_pages", __name__)


@pages.get("/accounts")
@allow(Rule.SERVER)
def all_accounts() -> Response:
    with store().read() as session:
        return render("accounts.html", accounts=accounts.listed(session))


@pages.get("/audit")
@allow(Rule.SERVER)
def audit_log() -> Response:
    wanted = query(audit.Wanted)
    with store().read() as session:
        return render("audit.html", wanted=wanted, page=audit.page(session, wanted))
