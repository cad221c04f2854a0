"""Hard cases: new items that are made from a labelled one, and how people answered them."""

import base64
from collections import Counter, defaultdict
from typing import Annotated, Any

from pydantic import Field, field_validator
from sqlalchemy import ColumnElement, exists, select
from sqlalchemy.orm import Session

from goldloop import jobs
from goldloop.errors import Conflict, Refusal
from goldloop.formats.files.pictures import picture_type
from goldloop.labelling import budget
from goldloop.labelling.history import LabelView
from goldloop.pool import attributes, items, modalities
from goldloop.pool.items import ItemView
from goldloop.scheme import classes
from goldloop.store import Store
from goldloop.store.states import ItemState, Split
from goldloop.store.tables import Attribute, Item, Job, Label, Project
from goldloop.tasks import TASKS, Value
from goldloop.values import Input, ItemId, Name, View, from_micros
from goldloop.workshop import variants
from goldloop.workshop.variants import Kind

# Nothing generated enters these splits, or derives from them.
BARRED = (Split.DIAG, Split.TEST)
MAX_SEED_CHARACTERS = 5_000
MAX_KEPT = 100
SHOWN = 20

Share = Annotated[float, Field(ge=0, le=1)]


class Recipe(Input):
    item: ItemId
    """The seed: a labelled item outside Diag and Test."""
    phrase: Name | None = None
    """For a text, the words that decide its label."""
    region: tuple[Share, Share, Share, Share] = (0.2, 0.2, 0.8, 0.8)
    """For an image, what decides its label: left, top, right and bottom, as shares of its sides."""
    kinds: Annotated[list[Kind], Field(min_length=1, max_length=len(Kind))] | None = None
    """All that suit the items, if left out."""
    keep: Annotated[int, Field(ge=1, le=MAX_KEPT)] = 10
    """How many the model picks for people to answer."""

    @field_validator("region")
    @classmethod
    def _has_area(cls, region: tuple[float, ...]) -> tuple[float, ...]:
        if region[0] >= region[2] or region[1] >= region[3]:
            raise ValueError("left must be less than right, and top less than bottom")
        return region


class Candidate(View):
    kind: Kind
    text: str | None = None
    image: str | None = None
    """A thumbnail, as a data URL."""


class Proposal(View):
    counts: dict[Kind, int]
    keep: int
    cost: int | float
    """Of one answer for each that is kept, at the project's price."""
    affordable: bool
    candidates: list[Candidate]


class HardCase(View):
    item: ItemView
    kind: str
    accepted: list[Any]
    """What people answered. Empty while it waits, or if it was excluded."""
    excluded: bool
    like_seed: bool | None
    """Whether the answer has the classes of the seed's label."""


class Generation(View):
    job: jobs.JobView
    seed: ItemView
    phrase: str | None
    cases: list[HardCase]


def generated() -> ColumnElement[bool]:
    """The hard cases and paraphrases. Only a person may answer them."""
    return exists().where(Attribute.item_id == Item.id, Attribute.name == attributes.Name.GENERATED)


def related(project: Project) -> ColumnElement[bool]:
    """Those, and their seeds. One that changed its split alone would leak into the other."""
    seeds = select(Attribute.value).where(
        Attribute.project_id == project.id, Attribute.name == attributes.Name.SEED
    )
    return generated() | Item.key.in_(seeds)


def obstacle(project: Project) -> str | None:
    """Why nothing can be generated in this project."""
    if project.modality == "table":
        return "Hard cases are made from texts and images, and this project's items are records."
    if project.embedding_width:
        return "This project's embeddings came with its files, so a new item would have none."
    return None


def offers(project: Project, row: LabelView) -> bool:
    """Whether a page that shows this item should offer it as a seed."""
    fits = not row.item.predicate and len(row.item.text) <= MAX_SEED_CHARACTERS
    return bool(row.tier) and row.split not in BARRED and fits and not obstacle(project)


def seed(session: Session, project: Project, key: str) -> Item:
    if cause := obstacle(project):
        raise Conflict(cause)
    item = items.get(session, project, key)
    if item.split in BARRED:
        raise Conflict(
            f"The item {key!r} is in {item.split.capitalize()}. Nothing may derive from Diag or "
            "Test, or a model would learn what it is judged on. Choose an item of Train."
        )
    if item.state != ItemState.LABELLED:
        raise Conflict(f"The item {key!r} has no label. Choose one that has.")
    if item.predicate:
        raise Conflict("An item with a predicate cannot be a seed: a change may move or cut it.")
    if len(item.text) > MAX_SEED_CHARACTERS:
        raise Refusal(f"A seed may have {MAX_SEED_CHARACTERS:,} characters. Choose a shorter one.")
    return item


def candidates(
    store: Store, project: Project, item: Item, recipe: Recipe, *, small: bool = False
) -> dict[Any, Kind]:
    """Texts, or images' files. `small` makes them from the thumbnail, which is quick."""
    suited = variants.KINDS[project.modality or "text"]
    if not set(recipe.kinds or ()) <= set(suited):
        raise Refusal(f"The kinds for this project's items are {', '.join(suited)}.")
    kinds = [each for each in suited if each in (recipe.kinds or suited)]
    if project.modality == "image":
        if recipe.phrase:
            raise Refusal("An image has no key phrase. Give its key region (--region) instead.")
        file = store.files.read(modalities.picture_path(project.id, item.text, thumbnail=small))
        return variants.of_image(file, recipe.region, kinds)
    if not recipe.phrase:
        raise Refusal("Give the key phrase (--phrase): the words that decide the text's label.")
    return variants.of_text(item.text, recipe.phrase, kinds)


def _shown(content: str | bytes, kind: Kind) -> Candidate:
    if isinstance(content, str):
        return Candidate(kind=kind, text=content)
    data = base64.b64encode(content).decode()
    return Candidate(kind=kind, image=f"data:{picture_type(content)};base64,{data}")


def preview(store: Store, session: Session, project: Project, recipe: Recipe) -> Proposal:
    item = seed(session, project, recipe.item)
    found = candidates(store, project, item, recipe, small=True)
    keep, price = min(recipe.keep, len(found)), project.answer_price * budget.units(project, item)
    return Proposal(
        counts=Counter(found.values()),
        keep=keep,
        cost=from_micros(keep * price),
        affordable=budget.affordable(project, price, keep) == keep,
        candidates=[_shown(*each) for each in found.items()],
    )


def start(
    session: Session, project: Project, user_id: int, recipe: Recipe, proposal: Proposal
) -> Job:
    if not proposal.keep:
        raise Refusal("That makes nothing new. Choose more kinds, or another phrase or region.")
    message = f"Generate hard cases from {recipe.item}"
    given = {"user_id": user_id, "recipe": recipe.model_dump(mode="json")}
    return jobs.submit(session, project, jobs.Kind.GENERATE, message, **given)


def recorded(session: Session, project: Project) -> list[Generation]:
    """The latest generations, newest first."""
    mine = select(Job).where(Job.project_id == project.id, Job.kind == jobs.Kind.GENERATE)
    scheme = classes.scheme(session, project)
    latest = session.scalars(mine.order_by(Job.id.desc()).limit(SHOWN)).all()
    return [_generation(session, project, scheme, job) for job in latest]


def _generation(session: Session, project: Project, scheme: classes.Scheme, job: Job) -> Generation:
    result, recipe = job.result or {}, job.arguments["recipe"]
    kinds, key = result.get("kept", {}), recipe["item"]
    wanted = (items.published(project), Item.key.in_([key, *kinds]))
    found, accepted = {}, defaultdict(list)
    for item, label in session.execute(select(Item, Label).outerjoin(Label).where(*wanted)):
        found[item.key], accepted[item.key] = item, label.accepted if label else []

    def classes_in(values: list[Value]) -> set[frozenset[int]]:
        marks = (TASKS[project.task].marks(scheme.complete(each)) for each in values)
        return {frozenset(class_id for class_id, _, _ in each) for each in marks}

    cases = [
        HardCase(
            item=items.view(project, found[each]),
            kind=kind,
            accepted=[scheme.render(value) for value in accepted[each]],
            excluded=found[each].state == ItemState.EXCLUDED,
            like_seed=bool(classes_in(accepted[each]) & classes_in(accepted[key]))
            if accepted[each] and accepted[key]
            else None,
        )
        for each, kind in kinds.items()
        if each in found
    ]
    # The items come with an import, so the work is not over, or has failed, until that is.
    adding = session.get_one(Job, result["import_job"]) if kinds else job
    view = jobs.JobView.model_validate(adding).model_copy(update={"message": job.message})
    if kinds and adding.result:
        view.result = result | {"summary": f"{result['summary']} {adding.result['summary']}"}
    return Generation(
        job=view,
        seed=items.view(project, found[key]),
        phrase=recipe["phrase"],
        cases=cases,
    )
