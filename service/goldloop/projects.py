"""Projects and their settings."""

from decimal import Decimal
from typing import Annotated, Literal

from pydantic import Field, StringConstraints
from sqlalchemy import bindparam, select
from sqlalchemy.orm import Session

from goldloop import plugins
from goldloop.errors import Conflict, NotFound, Refusal
from goldloop.people import accounts, members
from goldloop.pool import modalities
from goldloop.scheme import class_writing, classes
from goldloop.scheme.classes import ClassView, NamedClass
from goldloop.settings import Settings
from goldloop.store.states import Role
from goldloop.store.tables import Member, Project, User
from goldloop.tasks import TASKS
from goldloop.tasks.marks import class_id
from goldloop.values import (
    DAY,
    AddressName,
    Document,
    Input,
    Money,
    Name,
    View,
    from_micros,
    to_micros,
)

MAX_BATCH = 10_000
MIN_DEFAULT_BATCH = 40
MONEY_FIELDS = ("budget", "answer_price", "review_price")


class ProjectSettings(Input):
    """In a change, fields that are left out stay as they are."""

    classes: list[NamedClass] = Field(default_factory=list)
    """Names, or objects with a definition. With none, the first labelled file supplies them."""
    guidelines: Document = ""
    alone: bool = False
    """One person labels, whose answers to test items are Gold. Adding a member ends it."""
    budget: Money | None = None
    """The most that answers and reviews may cost together. Null means no limit."""
    answer_price: Money = Decimal(1)
    review_price: Money = Decimal(1)
    price_per: Literal["item", "token"] = "item"
    """What the two prices are for. Only spans can be priced by the token."""
    currency: Annotated[str, StringConstraints(max_length=12, pattern=r"^[^\x00-\x1f]*$")] = ""
    """A sign or word to show beside amounts."""
    auto_rounds: bool = True
    """Start a round before the queue runs dry."""
    batch: Annotated[int, Field(ge=1, le=MAX_BATCH)] | None = None
    """Items that a round queues. Null means 40, or one for each class if that is more."""
    strategy: Name = plugins.DEFAULT
    head: Name = plugins.DEFAULT
    cascade: bool = False
    """Learn each child class only among the items of its parent, not flat."""
    encoders: Annotated[list[Name], Field(max_length=4)] | None = None
    """Encoders from the operator's list. Null chooses by language; an empty list uses none."""
    test_size: Annotated[int, Field(ge=0, le=100_000)] = 1_000
    """Imports set aside a fifth of their items, or less to keep the test sample near this size."""
    test_share: Annotated[float, Field(ge=0, le=0.5)] = 0.1
    """The share of assignments that go to the test sample."""
    opinions: Annotated[int, Field(ge=1, le=9)] = 1
    """How many people answer each item. Above 1, it takes the place of routing."""
    routing: bool | None = None
    """Choose whom to ask, and order second opinions. Null means once people's prices differ."""
    check_share: Annotated[float, Field(ge=0, le=0.5)] = 0.03
    """The share of annotators' work that is Gold items, slipped in to check them."""
    pass_mark: Annotated[float, Field(gt=0, le=1)] | None = None
    """The share of the practice items that a newcomer must get right."""
    test_goal: Annotated[int, Field(ge=1, le=100_000)] | None = None
    """Label and review so many test items, and keep their cost back from other work."""
    target: Annotated[float, Field(gt=0, lt=1)] | None = None
    """Automatic rounds stop once the score on Gold is shown to be above this."""
    none_class: Name | None = None
    """The class for items that belong to no other. Null goes by name, such as None or oos."""
    lease_seconds: Annotated[int, Field(ge=1, le=7 * DAY)] = 600


class NewProject(ProjectSettings):
    name: AddressName
    task: str = "single"
    """`single`, `multilabel` or `spans`."""
    modality: modalities.Modality | None = None
    """If left out, the first import settles it."""


class Guide(View):
    """What anyone who works on a project may know of it."""

    name: str
    task: str
    modality: str | None
    grid: bool
    """Whether grid labelling suits it."""
    guidelines: str
    classes: list[ClassView]


class ProjectView(Guide):
    version: int
    alone: bool
    currency: str
    budget: int | float | None
    answer_price: int | float
    review_price: int | float
    price_per: str
    auto_rounds: bool
    batch: int | None
    strategy: str
    head: str
    cascade: bool
    encoders: list[str] | None
    test_size: int
    test_share: float
    opinions: int
    routing: bool | None
    check_share: float
    pass_mark: float | None
    test_goal: int | None
    target: float | None
    none_class: str | None
    lease_seconds: int


_LOCKED = select(Project).where(Project.id == bindparam("id")).with_for_update(key_share=True)


def lock(session: Session, project_id: int) -> Project:
    """Load a project for writing. Other writers to it wait until this transaction ends."""
    return session.scalars(_LOCKED, {"id": project_id}).one()


def find(session: Session, name: str) -> Project | None:
    return session.scalar(select(Project).where(Project.name == name))


def get(session: Session, name: str) -> Project:
    if (project := find(session, name)) is None:
        raise NotFound(f"There is no project named {name!r}.")
    return project


def create(session: Session, settings: Settings, user: User, new: NewProject) -> Project:
    accounts.require_creator(user)
    if new.task not in TASKS:
        raise Refusal(f"{new.task!r} is not a task. Choose from: {', '.join(TASKS)}.")
    if find(session, new.name):
        raise Conflict(f"A project named {new.name!r} already exists.")
    suited = TASKS[new.task].MODALITIES
    if new.modality and new.modality not in suited:
        raise Refusal(f"The {new.task} task takes {' or '.join(suited)}, not {new.modality}.")
    modality = new.modality if len(suited) > 1 else suited[0]
    project = Project(name=new.name, task=new.task, modality=modality)
    _apply(project, settings, new, set(ProjectSettings.model_fields))
    session.add(project)
    session.flush()
    class_writing.replace(session, project, new.classes, user.id)
    _check_none_class(session, project, new)
    if not user.admin:
        members.set_role(session, project, user, Role.ENGINEER)
        project.alone = new.alone
    return project


def update(
    session: Session, settings: Settings, project: Project, change: ProjectSettings, user_id: int
) -> None:
    others = select(Member.user_id).where(
        Member.project_id == project.id, Member.user_id != user_id
    )
    if change.alone and not project.alone and session.scalar(others.limit(1)):
        raise Conflict("This project has other members. Remove them to work alone.")
    with class_writing.revising(session, project, user_id):
        if "classes" in change.model_fields_set:
            class_writing.rewrite(session, project, change.classes)
        _apply(project, settings, change, change.model_fields_set)
    if project.budget is not None and project.budget < project.spent + project.reserved:
        raise Conflict(
            f"The budget cannot go below {from_micros(project.spent + project.reserved)}, "
            "which is already spent or held for open assignments and test reviews."
        )
    _check_none_class(session, project, change)


def _check_none_class(session: Session, project: Project, given: ProjectSettings) -> None:
    if given.none_class and (ids := classes.scheme(session, project).ids):
        class_id(given.none_class, ids)


def _apply(project: Project, settings: Settings, given: ProjectSettings, fields: set[str]) -> None:
    task = TASKS[project.task]
    plugins.require(task.STRATEGIES, given.strategy)
    plugins.require(task.HEADS, given.head)
    if given.price_per not in ("item", task.UNIT):
        raise Refusal(f"Only spans can be priced by the {given.price_per}.")
    if given.cascade and not task.HIERARCHICAL:
        raise Refusal("Only a multi-label project can be learned as a cascade.")
    for name in given.encoders or ():
        if name not in (*settings.encoders, modalities.PIXELS):
            raise Refusal(
                f"The encoder {name!r} is not allowed on this server. "
                "Whoever runs it can add it to GOLDLOOP_ENCODERS."
            )
    for field in fields - {"classes"}:
        value = getattr(given, field)
        is_money = field in MONEY_FIELDS and value is not None
        setattr(project, field, to_micros(value) if is_money else value)
    project.next_price = project.answer_price


def batch_size(session: Session, project: Project) -> int:
    return project.batch or max(MIN_DEFAULT_BATCH, len(classes.scheme(session, project).classes))


def view(session: Session, project: Project) -> ProjectView:
    fields = {name: getattr(project, name, None) for name in ProjectView.model_fields}
    for name in MONEY_FIELDS:
        fields[name] = None if (micros := fields[name]) is None else from_micros(micros)
    fields["classes"] = classes.scheme(session, project).classes
    fields["grid"] = TASKS[project.task].GRID and modalities.fits_grid(project.modality)
    return ProjectView.model_validate(fields)


def guide(session: Session, project: Project) -> Guide:
    return Guide.model_validate(view(session, project).model_dump())
