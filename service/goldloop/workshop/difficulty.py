"""How hard the labelled items are, by C-score: by class, beside the model, and as a grade."""

from typing import Literal

from sqlalchemy import select
from sqlalchemy.orm import Session

from goldloop import jobs
from goldloop.errors import Conflict, NotFound
from goldloop.labelling import history
from goldloop.scheme import classes
from goldloop.store.tables import Flag, Item, Job, Label, Project, Score
from goldloop.tasks import TASKS
from goldloop.values import Input, Name, View
from goldloop.words import class_key
from goldloop.workshop.checkups import Stored

MIN_LABELS = 20
BINS = 10
# The least signed C-score of grades 1 to 5. What is lower is grade 6.
GRADE_FLOORS = (0.9, 0.8, 0.6, 0.4, 0.2)
TYPICAL = 0.8
AMBIGUOUS = (0.4, 0.6)
# The confidence from which a model is confidently wrong, or the label is.
SURE = 0.5

Form = Literal["signed", "same_class"]
Band = Literal["typical", "ambiguous", "wrong"]


class Spread(View):
    median: float
    histogram: list[int]
    """Over equal bins from 0 to 1."""


class Group(View):
    """The items of one class, or all of them."""

    name: str | None = None
    items: int
    forms: dict[Form, Spread]
    bands: dict[Band, int]


class Bin(View):
    """Means over the items whose C-score is in it, of a model that did not learn from each."""

    low: float
    items: int
    confidence: float
    entropy: float
    agreement: float


class Relation(View):
    bins: list[Bin]
    confidence: float | None
    """Spearman's rank correlation with the C-score."""
    entropy: float | None


class Distribution(Stored):
    overall: Group
    classes: dict[int, Group]
    """By class id, the hardest first."""
    relations: dict[Form, Relation]
    grades: list[int]
    """How many items would get each of the grades 1 to 6."""


class Exemplars(Stored):
    """The ids of the clearest items of each band, by class id. Those of all classes are under 0."""

    ids: dict[int, dict[Band, list[int]]]


class Query(Input):
    label: Name | None = None
    """Take the items from this class."""


class Scored(history.LabelView):
    c_score: float
    same_class: float | None
    guess: str | None
    """The answer, in words, of a model that did not learn from the item."""
    guess_confidence: float | None
    in_review: bool


class Difficulty(View):
    unavailable: str | None
    """Why there are no scores."""
    distribution: Distribution | None = None
    group: Group | None = None
    """What `items` are taken from."""
    items: dict[Band, list[Scored]] | None = None


def applies(project: Project) -> bool:
    return TASKS[project.task].UNIT == "item"


def suggested_grade(c_score: float) -> int:
    return 1 + sum(c_score < floor for floor in GRADE_FLOORS)


def _why_not(project: Project) -> str:
    if not applies(project):
        return (
            "C-scores do not apply to spans: they compare the labels of whole items. "
            "The checks and the learnability test do apply."
        )
    needs = ", and an encoder for the images" if project.modality == "image" else ""
    return f"C-scores come with the checks, and need {MIN_LABELS} labels outside Test{needs}."


def report(session: Session, project: Project, query: Query) -> Difficulty:
    found, exemplars = Distribution.read(session, project), Exemplars.read(session, project)
    if found is None or exemplars is None:
        return Difficulty(unavailable=_why_not(project))
    scheme = classes.scheme(session, project)
    found.classes = {
        class_id: group.model_copy(update={"name": scheme.names[class_id]})
        for class_id, group in found.classes.items()
        if class_id in scheme.names
    }
    class_id = scheme.ids.get(class_key(query.label)) if query.label else 0
    if class_id is None or (class_id and class_id not in found.classes):
        raise NotFound(f"No item of a class {query.label!r} has a C-score.")
    bands = exemplars.ids[class_id].items()
    return Difficulty(
        unavailable=None,
        distribution=found,
        group=found.classes.get(class_id, found.overall),
        items={band: _scored(session, project, scheme, ids) for band, ids in bands},
    )


def _scored(
    session: Session, project: Project, scheme: classes.Scheme, ids: list[int]
) -> list[Scored]:
    """Without those that have been excluded, answered or reviewed since."""
    rows = session.execute(
        select(Item, Label, Score)
        .join_from(Item, Label)
        .join(Score, Score.item_id == Item.id)
        .where(Item.id.in_(ids), Label.updated_at <= Score.created_at)
    )
    flagged = set(session.scalars(select(Flag.item_id).where(Flag.item_id.in_(ids), Flag.open)))

    def in_words(score: Score, text: str) -> str | None:
        known = all(mark[0] in scheme.names for mark in TASKS[project.task].marks(score.guess))
        return scheme.describe(score.guess, text) if known else None

    return [
        Scored(
            **dict(history.view(project, scheme, item, label)),
            c_score=score.c_score,
            same_class=score.same_class,
            guess=in_words(score, item.text),
            guess_confidence=score.confidence,
            in_review=item.id in flagged,
        )
        for item, label, score in sorted(rows, key=lambda row: ids.index(row[0].id))
    ]


def start_grading(session: Session, project: Project) -> Job:
    if Distribution.read(session, project) is None:
        raise Conflict(_why_not(project))
    return jobs.ensure(session, project, jobs.Kind.GRADE, "Grade items by C-score")
