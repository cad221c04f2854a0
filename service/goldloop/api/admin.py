"""What belongs to the server and no project: its accounts, and its audit log."""

from pydantic import BaseModel

from goldloop.api.shared import Done, Routes
from goldloop.people import accounts, audit
from goldloop.people.access import Rule, base_url, caller, store
from goldloop.values import AddressName, Input, View

route = Routes("admin")


class AccountList(View):
    accounts: list[accounts.AccountView]


class AccountPath(BaseModel):
    name: AddressName


class Standing(Input):
    disabled: bool
    """While it is, none of its credentials works. Its roles, answers and pay stay."""


class Invitation(View):
    link: str


@route("GET", "/accounts", Rule.SERVER)
def list_accounts() -> AccountList:
    """List every account, with its roles."""
    with store().read() as session:
        return AccountList(accounts=accounts.listed(session))


@route("PATCH", "/accounts/<name>", Rule.SERVER)
def change_account(path: AccountPath, body: Standing) -> Done:
    """Disable an account, or enable it again."""
    with store().write() as session:
        accounts.disable(accounts.other(session, caller().user, path.name), body.disabled)
    return Done()


@route("POST", "/accounts/<name>/reset", Rule.SERVER, 201)
def reset_account(path: AccountPath) -> Invitation:
    """End a person's password, tokens and sessions, and make a link to set a new password."""
    with store().write() as session:
        secret = accounts.reset(session, accounts.other(session, caller().user, path.name))
    return Invitation(link=accounts.invitation_link(base_url(), secret))


@route("GET", "/audit", Rule.SERVER)
def read_audit_log(query: audit.Wanted) -> audit.Page:
    """Read who did what, newest first."""
    with store().read() as session:
        return audit.page(session, query)
