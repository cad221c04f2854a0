"""`goldloop user`: accounts, as whoever runs the server manages them."""

from typing import TYPE_CHECKING

import click

from goldloop.addresses import project_path, segment
from goldloop.cli.shared import DEFAULT_PORT, connect, json_option, open_store, remote, show, table
from goldloop.errors import Refusal

if TYPE_CHECKING:
    from goldloop.settings import Settings

ROLES = ["admin", "engineer", "reviewer", "annotator", "viewer"]


def _invitation(settings: Settings, secret: str) -> str:
    from goldloop.people import accounts

    url = settings.public_url or f"http://127.0.0.1:{DEFAULT_PORT}"
    if not settings.public_url and settings.url_file.exists():
        url = settings.url_file.read_text(encoding="utf-8")
    return accounts.invitation_link(url, secret)


def _add_member(name: str, role: str, project: str | None, existing: bool, as_json: bool) -> None:
    """What an engineer can do from afar: a role in one project, and one way in for a newcomer."""
    if role == "admin" or not project:
        raise Refusal(
            "Admins, and people outside any project, are added on the server's own machine. "
            "From here, give --project and another --role."
        )
    with connect() as api:
        path = project_path(project, "/members")
        added = api.post(path, name=name, role=role, existing=existing)
    text = f"Invitation link, for one use: {added['link']}"
    text = text if added["link"] else f"{name} is now {role} in {project}."
    show(added | {"project": project}, as_json, text)


@click.group()
def user() -> None:
    """Add people, let them sign in, and stop them."""


@user.command()
@click.argument("name")
@click.option("--role", required=True, type=click.Choice(ROLES))
@click.option("--project", "project_name", help="The project that the role is for.")
@click.option("--existing", is_flag=True, help="An account that an engineer made is this person.")
@json_option
def add(name: str, role: str, project_name: str | None, existing: bool, as_json: bool) -> None:
    """Give a person a role, an API token and an invitation link.

    An engineer may also create projects. Run it again to add someone to another project.
    With a server's --url, it gives a role in one project, and a link if the account is new.
    """
    if remote()[0]:
        _add_member(name, role, project_name, existing, as_json)
        return
    store = open_store()

    from pydantic import ValidationError

    from goldloop import projects
    from goldloop.people import accounts, audit, members
    from goldloop.people.accounts import TokenKind
    from goldloop.values import describe

    try:
        name = accounts.Named(name=name).name
    except ValidationError as error:
        raise Refusal(describe(error)) from error
    with store.write() as session:
        person = accounts.find(session, name) or accounts.create(session, name)
        if not existing:
            accounts.confirm_identity(session, person, None, "add --existing")
        person.admin |= role == "admin"
        person.creates_projects |= role == "engineer"
        if project_name and role != "admin":
            members.set_role(session, projects.get(session, project_name), person, role)
        token = accounts.issue_token(session, person.id, TokenKind.API)
        secret = accounts.issue_token(session, person.id, TokenKind.INVITATION)
    audit.note(store, "add_account", project_name, name=name, role=role)
    if not project_name and role not in ("admin", "engineer"):
        click.echo(f"{name} is in no project yet. Give --project to add them to one.", err=True)
    link = _invitation(store.settings, secret)
    reply = {"name": name, "role": role, "project": project_name, "token": token, "link": link}
    show(reply, as_json, f"Invitation link, for one use: {link}\nAPI token: {token}")


@user.command()
@click.argument("name")
@json_option
def link(name: str, as_json: bool) -> None:
    """End a person's password, tokens and sessions, and make a link to set a new password."""
    if remote()[0]:
        with connect() as api:
            address = api.post(f"{_path(name)}/reset")["link"]
    else:
        # Not through the API, so that the only admin can get back in.
        store = open_store()

        from goldloop.people import accounts, audit

        with store.write() as session:
            secret = accounts.reset(session, accounts.get(session, name))
        audit.note(store, "reset_account", name=name)
        address = _invitation(store.settings, secret)
    show({"link": address}, as_json, address)


def _path(name: str) -> str:
    return f"/accounts/{segment(name)}"


@user.command()
@click.argument("name")
@click.option("--undo", is_flag=True, help="Enable it again.")
@json_option
def disable(name: str, undo: bool, as_json: bool) -> None:
    """Stop an account's password, tokens and sessions from working. Its answers stay."""
    with connect() as api:
        reply = api.call("PATCH", _path(name), {"disabled": not undo})
    show(reply, as_json, f"{name} is {'enabled' if undo else 'disabled'}.")


@user.command("list")
@json_option
def list_accounts(as_json: bool) -> None:
    """List every account, with its roles."""
    with connect() as api:
        reply = api.get("/accounts")
    rows = [
        (
            each["name"],
            ", ".join(state for state in ("admin", "disabled") if each[state]),
            ", ".join(f"{role} in {project}" for project, role in each["roles"].items()),
        )
        for each in reply["accounts"]
    ]
    show(reply, as_json, table(["name", "account", "roles"], rows))
