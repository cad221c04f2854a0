"""What every page has around it."""

from dataclasses import dataclass
from typing import Any, TypeVar

from flask import Response, g, make_response, redirect, render_template, request
from pydantic import BaseModel, ValidationError

from goldloop import access
from goldloop.access import Rule
from goldloop.addresses import API_PREFIX
from goldloop.errors import Refusal
from goldloop.store.states import Role
from goldloop.values import describe

Query = TypeVar("Query", bound=BaseModel)

POLICY = "Content-Security-Policy"
STRICT_POLICY = (
    "default-src 'self'; img-src 'self' data:; object-src 'none'; "
    "base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
)


@dataclass(frozen=True)
class Tab:
    endpoint: str
    title: str
    rule: Rule
    # Whether someone who works alone has it too. The settings link to the others.
    alone: bool = True


TABS = (
    Tab("project.dashboard", "Dashboard", Rule.WATCH),
    Tab("project.label", "Label", Rule.LABEL),
    Tab("project.review", "Review", Rule.REVIEW, alone=False),
    Tab("project.labels", "Labels", Rule.REVIEW),
    Tab("explore_pages.items", "Workshop", Rule.MANAGE),
    Tab("project.data", "Data", Rule.MANAGE),
    Tab("models_pages.model", "Model", Rule.WATCH),
    Tab("sources.overview", "Team", Rule.WATCH, alone=False),
    Tab("sources.automate", "Automate", Rule.MANAGE, alone=False),
    Tab("project.settings", "Settings", Rule.MANAGE),
)


def rights(role: Role) -> set[str]:
    """The names of the rules that a role meets, for templates."""
    return {rule.value for rule in access.ROLES if access.permits(role, rule)}


def query(model: type[Query]) -> Query:
    """What the address asks for. A form's empty field is one that was left out."""
    given = {name: request.args[name] for name in model.model_fields if request.args.get(name)}
    try:
        return model.model_validate(given)
    except ValidationError as error:
        raise Refusal(describe(error)) from error


def render(template: str, status: int = 200, **context: Any) -> Response:
    caller: access.Caller | None = g.get("caller")
    may = rights(caller.role) if caller and caller.project_id else set()
    alone = getattr(context.get("project"), "alone", False)
    html = render_template(
        template,
        user=caller and caller.user,
        csrf=access.csrf_token() if caller else "",
        api=API_PREFIX,
        may=may,
        tabs=[tab for tab in TABS if tab.rule.value in may and (tab.alone or not alone)],
        **context,
    )
    return make_response(html, status)


def go_to(address: str) -> Response:
    return make_response(redirect(address))


def with_inline_styles(response: Response) -> Response:
    """For pages that run plotly or Swagger UI, which write their own style elements."""
    response.headers[POLICY] = f"{STRICT_POLICY}; style-src 'self' 'unsafe-inline'"
    return response
