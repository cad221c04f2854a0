"""Which items a filter picks. Explore and its actions take the same filter."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, StringConstraints
from sqlalchemy import Text, cast, func, select
from sqlalchemy.orm import Session

from goldloop.crowd import sources
from goldloop.errors import Forbidden, NotFound, Refusal
from goldloop.pool import attributes, items, seal
from goldloop.scheme import classes
from goldloop.search import facts, segments, text
from goldloop.search.facts import ANY, Condition
from goldloop.search.postings import Ids, mask
from goldloop.store import Store
from goldloop.store.states import GOLD, SILVER, ItemState, Split
from goldloop.store.tables import Finding, FindingItem, Project
from goldloop.tasks.marks import class_id
from goldloop.values import Input, ItemId, Name, Note, RowId
from goldloop.words import class_key
from goldloop.workshop import atlas

MAX_VALUES = 1_000
MAX_TERMS = 10
# `like` looks among so many of the nearest items.
NEAREST = 500
TIERS: dict[str, tuple[str, ...]] = {"silver": SILVER, "gold": GOLD, "none": ()}
YES_OR_NO = dict.fromkeys(["true", "yes", "1"], ANY) | dict.fromkeys(["false", "no", "0"], "")
ATTRIBUTES = ("source", "tag", "grade", "scope", "subclass", "pair", "seed")


def _listed(given: Any) -> Any:
    """JSON may give one value in place of a list, and a grade as a number."""
    values = given if isinstance(given, list) else [given]
    return [str(each).lower() if isinstance(each, int) else each for each in values]


def _few_terms(query: str) -> str:
    if len(text.terms(query)) > MAX_TERMS:
        raise ValueError(f"takes up to {MAX_TERMS} words; put a longer phrase in double quotes")
    return query


# A `type` statement would hide the default and the list from pydantic and flask-openapi.
Value = TypeVar("Value")
AnyOf = Annotated[
    list[Value], Field(default_factory=list, max_length=MAX_VALUES), BeforeValidator(_listed)
]
Share = Annotated[float, Field(ge=0, le=1)] | None
TierName = Literal[
    "none", "silver", "silver_ambiguous", "gold", "gold_verified", "gold_free_variation"
]


class Filter(Input):
    """An item must meet every field that is given, and within a field any one value."""

    model_config = ConfigDict(serialize_by_alias=True, validate_by_name=True)

    q: Annotated[Note, StringConstraints(max_length=500), AfterValidator(_few_terms)] = ""
    """Words and "quoted phrases" that must all occur. Case and width do not count."""
    split: AnyOf[Split]
    classes: AnyOf[Name] = Field(alias="class")
    """With their subclasses."""
    tier: AnyOf[TierName]
    state: AnyOf[ItemState]
    annotator: AnyOf[Name]
    """Who has answered: a person, a file, a rule or the model."""
    source: AnyOf[Name]
    tag: AnyOf[Name]
    """For this and the other attributes, `*` is any value."""
    grade: AnyOf[Name]
    scope: AnyOf[Name]
    subclass: AnyOf[Name]
    pair: AnyOf[Name]
    seed: AnyOf[Name]
    generated: AnyOf[Name]
    """`true`, `false`, or how it was generated."""
    min_score: Share = None
    """The C-score, from the latest checks."""
    max_score: Share = None
    min_confidence: Share = None
    """Of a model that did not learn from the item, from the latest checks."""
    max_confidence: Share = None
    min_label_confidence: Share = None
    max_label_confidence: Share = None
    finding: RowId | None = None
    item: AnyOf[ItemId]
    like: ItemId | None = None
    """The items nearest to this one, the nearest first."""


@dataclass(frozen=True)
class Selection:
    ids: Ids
    # By item id, where there is one.
    scores: NDArray[np.float32] | None
    similarities: dict[int, float]
    # At least so many items were not seen as they are now, because indexing is behind.
    behind: int


def _conditions(
    session: Session, project: Project, wanted: Filter, with_test: bool
) -> list[Condition]:
    if Split.TEST in wanted.split and not (project.unsealed or with_test):
        raise Forbidden("Test is sealed, so its items cannot be listed.")
    splits = wanted.split or [each for each in Split if not seal.hides(project, each)]
    given: dict[str, list[Any]] = {"split": splits, "state": wanted.state}
    given["class"] = _with_subclasses(classes.scheme(session, project), wanted.classes)
    given["annotator"] = _answerers(session, project, wanted.annotator)
    for name in ATTRIBUTES:
        given[name] = [
            each if each == ANY else attributes.checked(attributes.Name(name), [each])[0]
            for each in getattr(wanted, name)
        ]
    if ANY in given["source"]:
        del given["source"]
    found = [Condition([(name, it) for it in values]) for name, values in given.items() if values]
    if wanted.tier:
        tiers = [("tier", tier) for each in wanted.tier for tier in TIERS.get(each, [each])]
        found.append(Condition(tiers, ("tier", ANY) if "none" in wanted.tier else None))
    if ways := [YES_OR_NO.get(each.lower(), each) for each in wanted.generated]:
        lacking = ("generated", ANY) if "" in ways else None
        found.append(Condition([("generated", each) for each in ways], lacking))
    return found


def _with_subclasses(scheme: classes.Scheme, names: list[str]) -> list[int]:
    found = {class_id(name, scheme.ids) for name in names}
    while below := {child for child, parent in scheme.parents.items() if parent in found} - found:
        found |= below
    return list(found)


def _answerers(session: Session, project: Project, names: list[str]) -> list[int]:
    voices, keys = sources.voices(session, project) if names else {}, set(map(class_key, names))
    known = {class_key(voice.name) for voice in voices.values()}
    if unknown := [name for name in names if class_key(name) not in known]:
        raise Refusal(f"Nobody called {unknown[0]!r} has answered in this project.")
    return [source_id for source_id, voice in voices.items() if class_key(voice.name) in keys]


def _ranges(wanted: Filter) -> dict[str, tuple[float, float]]:
    ends = {it: [getattr(wanted, f"{end}_{it}") for end in ("min", "max")] for it in facts.NUMBERS}
    return {
        name: (-np.inf if low is None else low, np.inf if high is None else high)
        for name, (low, high) in ends.items()
        if (low, high) != (None, None)
    }


def _of_finding(session: Session, project: Project, finding_id: int) -> Ids:
    if (found := session.get(Finding, finding_id)) is None or found.project_id != project.id:
        raise NotFound("This finding is gone: the checks may have run again since.")
    # One string is several times quicker to fetch than a row for each item.
    joined = select(func.aggregate_strings(cast(FindingItem.item_id, Text), " "))
    ids = session.scalar(joined.where(FindingItem.finding_id == finding_id))
    return np.sort(np.fromstring(ids or "", dtype=np.int64, sep=" "))


def select_items(
    store: Store,
    session: Session,
    project: Project,
    wanted: Filter,
    *,
    thorough: bool = False,
    scored: bool = False,
    with_test: bool = False,
) -> Selection:
    """In order of `like` or `item`, or else oldest first. A job can afford to be `thorough`."""
    read = segments.Reading(store, session, project, thorough)
    matcher = facts.Matcher(_conditions(session, project, wanted, with_test), _ranges(wanted))
    # By item id. A segment may have come in since the project was read.
    size = project.last_item_id + 1
    picked, scores = mask(size + 1), np.zeros((size + 1) * scored, np.float32)
    for segment, alive in read("facts"):
        rows = matcher(segment, alive)
        ids = np.minimum(segment["ids"].compress(rows), size)
        picked[ids] = True
        if scored:
            scores[ids] = segment["score"].compress(rows)

    lists, similarities = [], {}
    if wanted.finding is not None:
        lists.append(_of_finding(session, project, wanted.finding))
    if wanted.item:
        known = items.by_key(session, project, wanted.item)
        lists.append(np.array([known[it] for it in dict.fromkeys(wanted.item) if it in known], int))
    if wanted.like:
        like = items.get(session, project, wanted.like)
        similarities = dict(atlas.similar(store, session, project, like, NEAREST))
        lists.append(np.array(list(similarities), int))
    lists = [each[each < size] for each in lists]
    for each in lists:
        picked &= mask(size + 1, each)

    if terms := text.terms(wanted.q):
        candidates, picked = picked, mask(size + 1)
        for segment, alive in read("text"):
            ids = np.minimum(segment["ids"], size)
            picked[ids.compress(text.match(segment, terms, alive & candidates[ids]))] = True
    ids = lists[-1][picked[lists[-1]]] if lists else np.flatnonzero(picked[:size])
    return Selection(ids, scores if scored else None, similarities, read.behind)
