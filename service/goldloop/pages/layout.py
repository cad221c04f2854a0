"""What every page has around it."""

from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

from flask import Response, g, make_response, redirect, render_template, request
from pydantic import BaseModel, ValidationError

from goldloop import languages
from goldloop.addresses import API_PREFIX
from goldloop.errors import Refusal
from goldloop.people import access
from goldloop.people.access import Rule
from goldloop.store.states import Role
from goldloop.values import describe
from goldloop.words import phrase

POLICY = "Content-Security-Policy"
STRICT_POLICY = (
    "default-src 'self'; img-src 'self' data:; object-src 'none'; "
    "base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
)
# What annotators and reviewers see. Every other page is wholly in English.
TRANSLATED = {
    f"{name}.html"
    for name in (
        *("signin", "invitation", "work-list", "account", "problem"),
        *("label", "grid", "practice", "corrections", "review", "labels", "history"),
    )
}


@dataclass(frozen=True)
class Tab:
    endpoint: str
    title: str
    rule: Rule
    # Whether someone who works alone has it too. The settings link to the others.
    alone: bool = True


TABS = (
    Tab("project.dashboard", phrase("Dashboard"), Rule.WATCH),
    Tab("project.label", phrase("Label"), Rule.LABEL),
    Tab("project.review", phrase("Review"), Rule.REVIEW, alone=False),
    Tab("project.labels", phrase("Labels"), Rule.REVIEW),
    Tab("explore_pages.items", phrase("Workshop"), Rule.MANAGE),
    Tab("project.data", phrase("Data"), Rule.MANAGE),
    Tab("models_pages.model", phrase("Model"), Rule.WATCH),
    Tab("sources.overview", phrase("Team"), Rule.WATCH, alone=False),
    Tab("sources.automate", phrase("Automate"), Rule.MANAGE, alone=False),
    Tab("project.settings", phrase("Settings"), Rule.MANAGE),
)


def rights(role: Role) -> set[str]:
    """The names of the rules that a role meets, for templates."""
    return {rule.value for rule in access.ROLES if access.permits(role, rule)}


def query[Query: BaseModel](model: type[Query]) -> Query:
    """What the address asks for. A form's empty field is one that was left out."""
    given = {name: request.args[name] for name in model.model_fields if request.args.get(name)}
    try:
        return model.model_validate(given)
    except ValidationError as error:
        raise Refusal(describe(error)) from error


def _other_languages() -> list[tuple[str, str, str]]:
    """Each one's code and name, and this page's address in it."""
    return [
        (code, name, f"?{urlencode(request.args.to_dict() | {languages.PARAMETER: code})}")
        for code, name in languages.LANGUAGES.items()
        if code != g.language
    ]


def render(template: str, status: int = 200, *, english: bool = False, **context: Any) -> Response:
    translated = template in TRANSLATED and not english
    g.language = languages.preferred() if translated else languages.ENGLISH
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
        language=g.language,
        words=languages.catalogue(g.language).for_scripts,
        other_languages=_other_languages() if translated else [],
        **context,
    )
    return languages.remembered(make_response(html, status))


def go_to(address: str) -> Response:
    return make_response(redirect(address))


def with_inline_styles(response: Response) -> Response:
    """For pages that run plotly or Swagger UI, which write their own style elements."""
    response.headers[POLICY] = f"{STRICT_POLICY}; style-src 'self' 'unsafe-inline'"
    return response
