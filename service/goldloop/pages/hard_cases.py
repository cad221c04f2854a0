"""Items that are generated from labelled ones."""

from typing import Any

from flask import Blueprint, Response
from sqlalchemy import select
from sqlalchemy.orm import Session

from goldloop import jobs
from goldloop.errors import Refusal
from goldloop.labelling import history
from goldloop.pages.layout import query, render
from goldloop.people.access import Rule, allow, caller, reading
from goldloop.pool import items
from goldloop.store.states import Split
from goldloop.store.tables import Item, Label, Project
from goldloop.values import Input, ItemId
from goldloop.workshop import hard_cases, variants

pages = Blueprint("hard_cases_pages", __name__, url_prefix="/projects/<project>")
pages.add_app_template_global(hard_cases.offers, "can_seed")

OFFERED_SEEDS = 6
SHOWN_IMPORTS = 2


class Choice(Input):
    item: ItemId | None = None


def _offered(session: Session, project: Project) -> list[items.ItemView]:
    labelled = select(Item).join(Label).where(Label.project_id == project.id)
    labelled = labelled.where(Label.item_id <= project.last_item_id, Label.split == Split.TRAIN)
    real = labelled.where(~hard_cases.generated()).order_by(Label.item_id.desc())
    return [items.view(project, each) for each in session.scalars(real.limit(OFFERED_SEEDS))]


@pages.get("/hard-cases")
@allow(Rule.MANAGE)
def overview(project: str) -> Response:
    context: dict[str, Any] = {}
    with reading() as (session, row):
        try:
            if key := query(Choice).item:
                hard_cases.seed(session, row, key)
                context["seed"] = history.of_item(session, row, key, caller().user.id)
        except Refusal as refusal:
            context |= {"refusal": str(refusal), "status": refusal.status}
        return render(
            "hard-cases.html",
            project=row,
            obstacle=hard_cases.obstacle(row),
            offered=[] if "seed" in context else _offered(session, row),
            kinds=variants.KINDS.get(row.modality or "text"),
            defaults=hard_cases.Recipe.model_construct(item=""),
            most=hard_cases.MAX_KEPT,
            generations=hard_cases.recorded(session, row),
            imports=jobs.recent(session, row, SHOWN_IMPORTS, [jobs.Kind.IMPORT]),
            unserved=jobs.unserved_queues(session),
            **context,
        )
