"""Where the latest model fails, on one evaluation split."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from goldloop.chunks import chunked
from goldloop.dashboard import breakdown, evaluation
from goldloop.dashboard.breakdown import Bin, Cell, Change, ClassScore, SliceScore
from goldloop.dashboard.evaluation import Predictions, Sample, Scored
from goldloop.errors import Forbidden
from goldloop.labelling import slots
from goldloop.pool import attributes, items, seal
from goldloop.pool.items import ItemView
from goldloop.scheme import classes
from goldloop.stats import Estimate
from goldloop.store.states import Split
from goldloop.store.tables import Attribute, Import, Item, Project, Round
from goldloop.tasks import TASKS, multilabel
from goldloop.tasks.marks import class_id, pack, unpack
from goldloop.tasks.tally import Truth
from goldloop.values import Input, Name, View

MOST_SLICES = 50
# A smaller slice would give single items away.
SEALED_SLICE = 5
# A grade with fewer items is not said to meet the target.
GRADE_ITEMS = 20
ROUNDS_SEARCHED = 20

Given = dict[int, attributes.Attributes]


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


class Diagnosis(View):
    round: int
    micro: Estimate
    """The task's metric."""
    macro_f1: Estimate
    false_positives: Estimate | None
    """Of the items in the None class, or with an empty answer, the share that got a class."""
    whole_pairs: Estimate | None
    """Of the pairs that lie wholly in these items, the share with every answer right."""
    classes: list[ClassScore]
    slots: list[ClassScore]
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
    findings: Diagnosis | None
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
class Model:
    round: int
    labels: int
    id: int
    scored: Scored


def models(session: Session, project: Project, sample: Sample) -> Iterator[Model]:
    """Those that have answered all of the sample, newest first."""
    fitted = (Round.project_id == project.id, Round.predictions.is_not(None))
    latest = select(Round.id).where(*fitted).order_by(Round.number.desc()).limit(ROUNDS_SEARCHED)
    for round_id in session.scalars(latest).all() if sample.used else ():
        played = session.get_one(Round, round_id)
        predictions = Predictions.from_bytes(played.predictions)
        if scored := sample.score(predictions):
            yield Model(played.number, played.labels, round_id, scored)


def _overall(sample: Sample, model: Model | None) -> Estimate | None:
    if model is None:
        return None
    tally = model.scored.tally
    return sample.estimate(tally.by_item)


def report(session: Session, project: Project, query: Query) -> Analysis:
    split = evaluation.of(session, project, Split(query.split))
    samples = {"gold": split.gold, "all": split.labelled}
    latest = {tier: next(models(session, project, each), None) for tier, each in samples.items()}
    model = latest[query.tier]
    sealed = seal.hides(project, split.split)
    return Analysis(
        split=split.split,
        tier=query.tier,
        metric=TASKS[project.task].METRIC,
        sealed=sealed,
        items=len(split.members),
        none_class=classes.none_name(project, split.scheme),
        gold_only=_overall(split.gold, latest["gold"]),
        with_silver=_overall(split.labelled, latest["all"]),
        findings=model and _diagnosis(session, project, samples[query.tier], model, sealed),
    )


def _diagnosis(
    session: Session, project: Project, sample: Sample, model: Model, sealed: bool
) -> Diagnosis:
    (tally, confidence), scheme = model.scored, sample.scheme
    names = {each: name for each, name in scheme.names.items() if each not in scheme.tops}
    given = attributes.read(session, sample.item_ids.tolist())
    groups = _groups(session, project, sample, given, SEALED_SLICE if sealed else 1)
    none = classes.none_class(project, scheme)
    slices = {
        name: [breakdown.slice_score(tally, sample.weights, *group) for group in by_value.items()]
        for name, by_value in groups.items()
    }
    bins = breakdown.calibration(tally, confidence)
    gaps = sum(each.right.n * abs(each.confidence - each.right.score) for each in bins)

    worsened = None
    earlier = (each for each in models(session, project, sample) if each.labels != model.labels)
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
    return Diagnosis(
        round=model.round,
        micro=_overall(sample, model),
        macro_f1=tally.macro_estimate(),
        false_positives=breakdown.false_positives(tally, none and scheme.tops.get(none, none)),
        whole_pairs=breakdown.whole_groups(tally, _pairs(session, project, sample, given)),
        slots=_slots(session.get_one(Round, model.id), sample),
        classes=breakdown.by_class(tally, names),
        confusion=breakdown.cells(tally, names),
        calibration=bins,
        calibration_error=gaps / tally.n,
        slices=slices,
        meets_target_up_to=_up_to(slices.get("grade", ()), project.target),
        worsened=worsened,
    )


def _pairs(session: Session, project: Project, sample: Sample, given: Given) -> list[list[int]]:
    """The places of each pair's items, where all of them are in the sample."""
    places = defaultdict(list)
    for place, member in enumerate(sample.used):
        for name in given[member.id].get(attributes.Name.PAIR, ()):
            places[name].append(place)
    names, whole = [name for name, held in places.items() if len(held) > 1], []
    for chunk in chunked(names):
        held = attributes.holders(project, attributes.Name.PAIR, *chunk)
        sizes = held.with_only_columns(Attribute.value, func.count()).group_by(Attribute.value)
        whole += [
            places[name] for name, size in session.execute(sizes) if size == len(places[name])
        ]
    return whole


def _slots(played: Round, sample: Sample) -> list[ClassScore]:
    """Each slot is scored on the items whose class has it, and whose label says if it is set."""
    if not played.slot_predictions:
        return []
    names = {name: place for place, name in enumerate(played.inputs["slots"])}
    asked = [each for each in sample.used if each.slots is not None]
    predictions = Predictions.from_bytes(played.slot_predictions)
    if not asked or (places := predictions.places(np.array([it.id for it in asked]))) is None:
        return []
    true, guessed = [], []
    for member, guess in zip(
        asked, unpack(multilabel, predictions.at(places), len(asked)), strict=True
    ):
        offered = {
            names[it] for it in slots.offered(sample.scheme, member.accepted or ()) if it in names
        }
        true.append([[names[it] for it in member.slots or () if names.get(it) in offered]])
        guessed.append([each for each in guess if each in offered])
    tally = Truth(multilabel, true).tally(pack(multilabel, guessed))
    return breakdown.by_class(tally, dict(enumerate(names)))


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
    session: Session, project: Project, sample: Sample, given: Given, least: int
) -> dict[str, dict[str, list[int]]]:
    """By attribute and then by value, the places of the items. The commonest values are kept."""
    uploads = session.scalars(select(Import).where(Import.project_id == project.id))
    sources = {each.id: each.source for each in uploads}
    scheme, task = sample.scheme, TASKS[project.task]
    found: dict[str, dict[str, list[int]]] = {
        name.value: defaultdict(list) for name in attributes.SLICED
    }
    for place, member in enumerate(sample.used):
        marks = task.marks(member.accepted[0]) if member.accepted and scheme.tops else ()
        subclasses = list({scheme.names[each] for each, *_ in marks if each in scheme.tops})
        theirs = {attributes.Name.SOURCE: [sources[member.import_id]]}
        theirs |= {attributes.Name.SUBCLASS: subclasses} | given[member.id]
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
    if seal.hides(project, query.split):
        raise Forbidden("Test is sealed: it gives scores, not items. Look at errors in Diag.")
    split = evaluation.of(session, project, Split(query.split))
    sample, scheme = split.gold if query.tier == "gold" else split.labelled, split.scheme
    if (model := next(models(session, project, sample), None)) is None:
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
