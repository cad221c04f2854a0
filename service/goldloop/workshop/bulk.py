"""Acting on many items at once: a few in the request, more in a job."""

import secrets
from collections import Counter
from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator
from sqlalchemy import select
from sqlalchemy.orm import Session

from goldloop import jobs, values
from goldloop.errors import NotFound, Refusal
from goldloop.jobs import JobView
from goldloop.models import rounds
from goldloop.pool import attributes, items, moves, seal
from goldloop.pool.attributes import Name
from goldloop.store import Store
from goldloop.store.tables import Item, Job, Label, Project
from goldloop.values import Input, Note, View
from goldloop.words import counted

# Items in one transaction. A request acts on so many itself.
CHUNK = 500
MAX_LISTED = 10_000
MAX_REVIEWED = 20_000
MAX_PAIR = 100

Kind = Literal[
    "tag", "untag", "set", "pair", "unpair", "queue", "unqueue", "review", "exclude", "restore"
]
DONE: dict[Kind, str] = {
    "tag": "Tagged {}",
    "untag": "Untagged {}",
    "set": "Updated {}",
    "pair": "Paired {}",
    "unpair": "Unpaired {}",
    "queue": "Queued {} for labelling",
    "unqueue": "Took {} out of the queue",
    "review": "Sent {} to review",
    "exclude": "Excluded {}",
    "restore": "Restored {}",
}
SEALED = "in the sealed test set"


class Action(Input):
    action: Kind
    value: values.Name | None = None
    """The tag, the pair's name, or the attribute's value. With none, `set` clears it."""
    attribute: Literal["grade", "scope", "source", "subclass", "weight"] | None = None
    """What `set` sets."""
    note: Note = ""
    """Why. Reviewers see it, and it stays in the history of what is excluded or restored."""

    @model_validator(mode="before")
    @classmethod
    def _numbers_as_text(cls, given: Any) -> Any:
        if isinstance(given, dict) and isinstance(given.get("value"), int | float):
            return given | {"value": str(given["value"])}
        return given

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if (self.action == "set") != (self.attribute is not None):
            raise ValueError("give an attribute with `set`, and with nothing else")
        if self.action in ("tag", "untag", "unpair") and not self.value:
            raise ValueError(f"{self.action} needs a value")
        if self.action in ("tag", "pair") and attributes.SEPARATORS.search(self.value or ""):
            raise ValueError(f"a {self.action} cannot hold , ; | or 、")
        return self


class Outcome(View):
    changed: int = 0
    skipped: dict[str, int] = Field(default_factory=dict)
    """How many items were left alone, by the reason."""

    def __add__(self, other: Outcome) -> Outcome:
        skipped = Counter(self.skipped) + Counter(other.skipped)
        return Outcome(changed=self.changed + other.changed, skipped=skipped)


class Acted(Outcome):
    summary: str
    job: JobView | None = None
    """For many items, the job that does the work. Its result has the same fields."""


def summary(action: Action, outcome: Outcome) -> str:
    text = DONE[action.action].format(counted(outcome.changed, "item"))
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in outcome.skipped.items())
    return f"{text}. Left alone: {reasons}." if reasons else f"{text}."


def apply(
    session: Session, project: Project, user_id: int, action: Action, item_ids: Sequence[int]
) -> Outcome:
    """Act on up to `CHUNK` items of a locked project. They are queued in the order given."""
    session.flush()
    # The sum keeps the planner on the ids.
    mine = (Item.project_id + 0 == project.id, Item.id <= project.last_item_id)
    rows = session.execute(
        select(Item, Label)
        .outerjoin(Label)
        .where(Item.id.in_(item_ids), *mine)
        .execution_options(populate_existing=True)
    )
    found = {item.id: (item, label) for item, label in rows}
    chosen = [found[each] for each in dict.fromkeys(item_ids) if each in found]
    allowed = [each for each in chosen if not seal.hides(project, each[0].split)]
    if action.action in moves.MOVES:
        skipped = moves.MOVES[action.action](
            moves.Move(session, project, user_id, action.note), allowed
        )
    else:
        same = len(allowed) - _describe(session, project, action, [it.id for it, _ in allowed])
        skipped = Counter({"already so": same})
    skipped[SEALED] = len(chosen) - len(allowed)
    session.flush()
    return Outcome(changed=len(chosen) - skipped.total(), skipped=+skipped)


def _describe(session: Session, project: Project, action: Action, ids: Sequence[int]) -> int:
    given = [action.value] if action.value else []
    if action.attribute:
        changed = attributes.put(session, project, ids, Name(action.attribute), *given)
        project.changes += changed * (action.attribute == "weight")
        return changed
    name = Name(action.action.removeprefix("un"))
    if action.action != name:
        return attributes.remove(session, project, ids, name, *given)
    return attributes.add(session, project, ids, name, *given or [f"pair-{secrets.token_hex(4)}"])


def check(action: Action, count: int | None) -> None:
    """Refuse what cannot work, before any item is touched."""
    if action.attribute and action.value:
        attributes.checked(Name(action.attribute), [action.value])
    if count is None:
        return
    if action.action == "review" and count > MAX_REVIEWED:
        raise Refusal(f"Send up to {MAX_REVIEWED:,} items to review at once. These are {count:,}.")
    if action.action == "pair" and not (1 if action.value else 2) <= count <= MAX_PAIR:
        raise Refusal(f"A pair takes from 2 to {MAX_PAIR} items, and these are {count:,}.")


def act(
    store: Store,
    session: Session,
    project: Project,
    user_id: int,
    action: Action,
    item_ids: Sequence[int],
) -> Acted:
    """Act on any number of items: at once if they are few, and otherwise through a job."""
    check(action, len(item_ids))
    if len(item_ids) > CHUNK:
        path = keep(store, project, item_ids)
        return pending(submit(session, project, user_id, action, path=path))
    outcome = apply(session, project, user_id, action, item_ids)
    conclude(session, project, action, outcome)
    return Acted(**outcome.model_dump(), summary=summary(action, outcome))


def keep(store: Store, project: Project, item_ids: Sequence[int]) -> str:
    path = f"projects/{project.id}/bulk/{secrets.token_hex(8)}"
    store.files.put_arrays(path, {"ids": np.array(item_ids, dtype=np.int64)})
    return path


def submit(session: Session, project: Project, user_id: int, action: Action, **items: Any) -> Job:
    """`items` is the `path` of a file of ids, or a `filter`."""
    message = f"{action.action.capitalize()} many items"
    arguments = {"user_id": user_id, "action": action.model_dump(), **items}
    return jobs.submit(session, project, jobs.Kind.BULK, message, **arguments)


def pending(job: Job) -> Acted:
    return Acted(summary="A job is working through the items.", job=JobView.model_validate(job))


def conclude(session: Session, project: Project, action: Action, outcome: Outcome) -> None:
    """Let the loop catch up, once every chunk is done."""
    if outcome.changed and (
        action.action in ("exclude", "restore") or action.attribute == "weight"
    ):
        rounds.refresh(session, project)
    elif outcome.changed and action.action in moves.MOVES:
        rounds.keep_up(session, project)


def ids_of(session: Session, project: Project, keys: Sequence[str]) -> list[int]:
    """From the user's own ids, in the order given."""
    found = items.by_key(session, project, keys)
    if missing := [key for key in keys if key not in found]:
        raise NotFound(f"This project has no item with id {missing[0]!r}.")
    return [found[key] for key in dict.fromkeys(keys)]


Keys = Annotated[list[values.ItemId], Field(min_length=1, max_length=MAX_LISTED)]
