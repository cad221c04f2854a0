"""Where the latest model fails, on one evaluation split."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import Field
from sqlalchemy import select
from sqlalchemy.orm import Session

from goldloop import attributes, breakdown, classes, evaluation, items
from goldloop.breakdown import Bin, Cell, Change, ClassScore, SliceScore
from goldloop.errors import Forbidden
from goldloop.estimates import sampling
from goldloop.evaluation import Predictions, Sample, Scored
from goldloop.items import ItemView
from goldloop.stats import Estimate
from goldloop.store.states import Split
from goldloop.store.tables import Import, Item, Project, Round
from goldloop.tasks import TASKS
from goldloop.tasks.marks import class_id, unpack
from goldloop.values import Input, Name, View

MOST_SLICES = 50
# A smaller slice would give single items away.
SEALED_SLICE = 5
# A grade with fewer items is not said to meet the target.
GRADE_ITEMS = 20
ROUNDS_SEARCHED = 20


class Query(Input):
    split: Literal["test", "val", "diag", "challenge"] = "test"
    tier: Literal["gold", "all"] = "gold"
    """`all` counts Silver labels too, which may be wrong."""


class CellQuery(Query):
    true: Name | None = None
    predicted: Name | None = None
    count: Annotated[int, Field(ge=1, le=500)] = 100


class Worsened(View):
    since_round: int
    by_class: list[Change]
    by_grade: list[Change]


class Findings(View):
    round: int
    micro: Estimate
    """The task's metric."""
    macro_f1: Estimate
    false_positives: Estimate | None
    """Of the items in the None class, or with an empty answer, the share that got a class."""
    classes: list[ClassScore]
    confusion: list[Cell]
    calibration: list[Bin]
    calibration_error: float
    slices: dict[str, list[SliceScore]]
    meets_target_up_to: int | None
    """The hardest grade up to which every grade's score meets the target, on 20 items or more."""
    worsened: Worsened | None


class Analysis(View):
    split: Split
    tier: str
    metric: str
    sealed: bool
    """If so, its items cannot be opened."""
    items: int
    none_class: str | None
    gold_only: Estimate | None
    with_silver: Estimate | None
    findings: Findings | None
    """Null until a model has answered labelled items of this split."""


class Case(View):
    item: ItemView
    accepted: list[Any]
    predicted: Any
    confidence: float


class Cases(View):
    total: int
    cases: list[Case]


@dataclass(frozen=True)
class _Model:
    round: int
    labels: int
    predictions: Predictions
    scored: Scored


def _models(session: Session, project: Project, sample: Sample) -> Iterator[_Model]:
    """Those that have answered all of the sample, newest first."""
    fitted = (Round.project_id == project.id, Round.predictions.is_not(None))
    latest = select(Round.id).where(*fitted).order_by(Round.number.desc()).limit(ROUNDS_SEARCHED)
    for round_id in session.scalars(latest).all() if sample.used else ():
        played = session.get_one(Round, round_id)
        predictions = Predictions.from_bytes(played.predictions)
        if scored := sample.score(predictions):
            yield _Model(played.number, played.labels, predictions, scored)


def _overall(sample: Sample, model: _Model | None) -> Estimate | None:
    if model is None:
        return None
    tally = model.scored.tally
    return sampling.estimate(tally.by_item, sample.weights, exact=tally.task.EXACT)


def report(session: Session, project: Project, query: Query) -> Analysis:
    split = evaluation.of(session, project, Split(query.split))
    samples = {"gold": split.gold, "all": split.labelled}
    latest = {tier: next(_models(session, project, each), None) for tier, each in samples.items()}
    model, none = latest[query.tier], classes.none_class(project, split.scheme)
    sealed = split.split == Split.TEST and not project.unsealed
    return Analysis(
        split=split.split,
        tier=query.tier,
        metric=TASKS[project.task].METRIC,
        sealed=sealed,
        items=len(split.members),
        none_class=None if none is None else split.scheme.names[none],
        gold_only=_overall(split.gold, latest["gold"]),
        with_silver=_overall(split.labelled, latest["all"]),
        findings=model and _findings(session, project, samples[query.tier], model, sealed),
    )


def _findings(
    session: Session, project: Project, sample: Sample, model: _Model, sealed: bool
) -> Findings:
    (tally, confidence), names = model.scored, sample.scheme.names
    groups = _groups(session, project, sample, SEALED_SLICE if sealed else 1)
    slices = {
        name: [breakdown.slice_score(tally, sample.weights, *group) for group in by_value.items()]
        for name, by_value in groups.items()
    }
    bins = breakdown.calibration(tally, confidence)
    gaps = sum(each.right.n * abs(each.confidence - each.right.score) for each in bins)

    worsened = None
    earlier = (each for each in _models(session, project, sample) if each.labels != model.labels)
    if before := next(earlier, None):
        by_class: dict[str, dict[int, None]] = defaultdict(dict)
        for place, each in tally.true[:, :2].tolist():
            by_class[names[each]][place] = None
        classed = {name: list(places) for name, places in by_class.items()}
        worsened = Worsened(
            since_round=before.round,
            by_class=breakdown.worsened(before.scored.tally, tally, classed),
            by_grade=breakdown.worsened(before.scored.tally, tally, groups.get("grade", {})),
        )
    return Findings(
        round=model.round,
        micro=_overall(sample, model),
        macro_f1=tally.macro_estimate(),
        false_positives=breakdown.false_positives(
            tally, classes.none_class(project, sample.scheme)
        ),
        classes=breakdown.by_class(tally, names),
        confusion=breakdown.cells(tally, names),
        calibration=bins,
        calibration_error=gaps / tally.n,
        slices=slices,
        meets_target_up_to=_up_to(slices.get("grade", ()), project.target),
        worsened=worsened,
    )


def _up_to(grades: Sequence[SliceScore], target: float | None) -> int | None:
    if target is None or not grades:
        return None
    met = 0
    for grade in grades:
        if int(grade.value) != met + 1 or grade.score.n < GRADE_ITEMS or grade.score.score < target:
            break
        met = int(grade.value)
    return met


def _groups(
    session: Session, project: Project, sample: Sample, least: int
) -> dict[str, dict[str, list[int]]]:
    """By attribute and then by value, the places of the items. The commonest values are kept."""
    uploads = session.scalars(select(Import).where(Import.project_id == project.id))
    sources = {each.id: each.source for each in uploads}
    given = attributes.read(session, sample.item_ids.tolist())
    found: dict[str, dict[str, list[int]]] = {
        name.value: defaultdict(list) for name in attributes.SLICED
    }
    for place, member in enumerate(sample.used):
        theirs = {attributes.Name.SOURCE: [sources[member.import_id]]} | given[member.id]
        for name in theirs.keys() & found.keys():
            for value in theirs[attributes.Name(name)]:
                found[name][value].append(place)
    return {
        name: dict(sorted(sorted(groups.items(), key=lambda it: -len(it[1]))[:MOST_SLICES]))
        for name, every in found.items()
        if (groups := {value: held for value, held in every.items() if len(held) >= least})
    }


def cases(session: Session, project: Project, query: CellQuery) -> Cases:
    """The items in one cell of the confusion matrix, surest first."""
    if query.split == "test" and not project.unsealed:
        raise Forbidden("Test is sealed: it gives scores, not items. Look at errors in Diag.")
    split = evaluation.of(session, project, Split(query.split))
    sample, scheme = split.gold if query.tier == "gold" else split.labelled, split.scheme
    if (model := next(_models(session, project, sample), None)) is None:
        return Cases(total=0, cases=[])
    tally, confidence = model.scored
    true, predicted = (
        None if n is None else class_id(n, scheme.ids) for n in (query.true, query.predicted)
    )
    places = set(breakdown.confusions(tally).get((true, predicted), ()))
    values = unpack(tally.task, tally.predicted, tally.n)
    found = [
        Case(
            item=items.view(project, session.get_one(Item, sample.used[place].id)),
            accepted=list(map(scheme.render, sample.used[place].accepted or ())),
            predicted=scheme.render(values[place]),
            confidence=confidence[place],
        )
        for place in sorted(places, key=lambda place: -confidence[place])[: query.count]
    ]
    return Cases(total=len(places), cases=found)
