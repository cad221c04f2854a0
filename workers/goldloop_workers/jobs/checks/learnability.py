"""The learnability test, on Train's labels and with the learner that a round would use."""

import zlib
from collections.abc import Sequence

import numpy as np
from sqlalchemy.orm import Session

from goldloop.errors import Refusal
from goldloop.pool import attributes
from goldloop.pool.attributes import Name
from goldloop.store.tables import Attribute, Project
from goldloop.tasks import Value
from goldloop.workshop import checkups, findings
from goldloop_workers.jobs.checks import noting
from goldloop_workers.jobs.checks.noting import Noted
from goldloop_workers.jobs.rounds.corpus import Ids, Part
from goldloop_workers.jobs.rounds.material import Material
from goldloop_workers.jobs.running import Run, finish
from goldloop_workers.learning.difficulty import learnability
from goldloop_workers.learning.difficulty.learnability import UNGRADED, Miss, Step
from goldloop_workers.learning.model import Model

# So few are fitted exactly, and in seconds.
MOST_ITEMS = 3_000


def try_to_learn(run: Run) -> None:
    with run.read() as (session, project):
        material, graded = Material.read(run.store, session, project), _grades(session, project)
    scheme, train, lesson = material.scheme, material.train, material.with_leaks
    if not len((lesson := lesson.only(train.has(lesson.item_ids))).item_ids):
        raise Refusal("No labelled item in Train is ready. Wait for the encoding, and try again.")
    answers: dict[int, list[Value]] = {}
    for item_id, value in zip(lesson.item_ids.tolist(), lesson.values, strict=True):
        answers.setdefault(item_id, []).append(value)
    ids = _sample(train, list(answers), graded)
    rows, accepted = train.rows(ids), [answers[each] for each in ids]
    summaries = []

    def fit(some: Ids) -> tuple[Model, Ids]:
        taught = lesson.only(np.isin(lesson.item_ids, train.ids[some]))
        model = material.fit(taught)
        summaries.append(model.record["summary"])
        return model, taught.within(train).rows

    def note(step: Step, miss: Miss) -> Noted:
        guess = scheme.describe(lesson.stored([miss.guess])[0], train.items.texts[rows[miss.place]])
        urgency, where = 1 / len(step.taught), f"Missed at the step “{step.name}”"
        if miss.rival is None:
            return Noted("unlearned", f"{where}.", urgency, "review", [ids[miss.place]], (), guess)
        message = f"{where}: these look the same to the model, and their labels differ."
        return Noted(
            "contradiction", message, urgency, "review", [ids[miss.place], ids[miss.rival]]
        )

    steps = list(learnability.steps(np.array([graded.get(each, UNGRADED) for each in ids])))
    views: list[checkups.Step] = []
    noted: dict[int, Noted] = {}
    for step in steps:
        run.report(len(views) / len(steps))
        result = learnability.attempt(train.pool, rows, accepted, step, fit)
        # An item of the batch comes again with its grade, where there is more to go by.
        for place in step.asked.tolist():
            noted.pop(place, None)
        noted |= {miss.place: note(step, miss) for miss in result.misses}
        views.append(_view(step, result))
    noting.replace(run, findings.OF_LEARNABILITY, list(noted.values()))
    outcome = checkups.Learnability(
        summary=_summary(views), model=summaries[-1], labels=len(answers), steps=views
    )
    with run.write() as (session, project, job):
        outcome.keep(session, project)
        finish(session, job, outcome.summary)


def _grades(session: Session, project: Project) -> dict[int, int]:
    graded = attributes.holders(project, Name.GRADE).add_columns(Attribute.value)
    return {item_id: int(grade) for item_id, grade in session.connection().execute(graded)}


def _sample(train: Part, ids: Sequence[int], graded: dict[int, int]) -> list[int]:
    """In random order, with an equal share for each grade. Equal inputs are drawn together."""
    texts = (train.items.texts[row] for row in train.rows(ids).tolist())
    lots = np.array([zlib.crc32(text.encode(errors="replace")) for text in texts])
    order = np.array(ids)[np.argsort(lots, kind="stable")]
    grades = np.array([graded.get(each, UNGRADED) for each in order.tolist()])
    turns = np.zeros(len(order), np.int64)
    for grade in np.unique(grades):
        turns[grades == grade] = np.arange((grades == grade).sum())
    chosen: list[int] = order[np.sort(np.argsort(turns, kind="stable")[:MOST_ITEMS])].tolist()
    return chosen


def _view(step: Step, result: learnability.Result) -> checkups.Step:
    fitted = len(step.asked) - len(result.misses)
    return checkups.Step(
        name=step.name,
        taught=len(step.taught),
        items=len(step.asked),
        fitted=fitted,
        unseen=result.unseen,
        contradicted=sum(miss.rival is not None for miss in result.misses),
        passed=fitted >= checkups.PASS_MARK * len(step.asked),
    )


def _summary(steps: Sequence[checkups.Step]) -> str:
    if not (
        failed := [f"“{it.name}” ({it.fitted:,} of {it.items:,})" for it in steps if not it.passed]
    ):
        return "The model fits its labels at every step."
    return f"The model does not fit its labels at {', '.join(failed)}."
