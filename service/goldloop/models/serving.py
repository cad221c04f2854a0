"""Predictions on request. The service checks the items, and the predictor answers."""

from collections.abc import Sequence

from goldloop.errors import Refusal
from goldloop.models import packages
from goldloop.models.inquiries import (
    CONTENTS,
    MAX_ITEMS,
    Batch,
    Given,
    Predicted,
    Predictions,
    Question,
    Reply,
)
from goldloop.store import Store
from goldloop.store.tables import Project


def items_of(batch: Batch) -> list[Given]:
    own = batch.model_dump(include=set(Given.model_fields), exclude_none=True)
    if bool(own) == bool(batch.items):
        raise Refusal(
            f"Give either one `text`, `record` or `image`, or 1 to {MAX_ITEMS:,} as `items`."
        )
    return batch.items or [Given(**own)]


def ask(
    store: Store,
    project_id: int,
    given: Sequence[Given],
    wait: float,
    number: int | None = None,
    *,
    compare: bool = False,
) -> tuple[Reply, Predictions]:
    """The predictor's reply, and the caller's part of it. No transaction is open meanwhile."""
    with store.read() as session:
        project = session.get_one(Project, project_id)
        played = packages.find_round(session, project, number)
        latest = packages.find_round(session, project) if number else played
    wanted = CONTENTS[project.modality or "text"]
    for place, item in enumerate(given, 1):
        if [name for name in CONTENTS.values() if getattr(item, name)] != [wanted]:
            raise Refusal(f"This project reads {wanted}s. Give item {place} only as `{wanted}`.")
    question = Question(
        project_id=project.id,
        version=project.version,
        round=played.number,
        exact=number is not None,
        wait=wait,
        items=list(given),
        compare=compare,
    )
    reply = Reply.model_validate_json(store.predictor.ask(question.model_dump_json()))
    pairs = zip(given, reply.predictions, strict=True)
    return reply, Predictions(
        round=reply.round,
        latest_round=max(latest.number, reply.round),
        predictions=[Predicted(id=item.id, **dict(said)) for item, said in pairs],
    )
