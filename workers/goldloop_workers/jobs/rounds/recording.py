"""A round's row and files: what the dashboard shows of it, and what fits its model again."""

from collections import Counter
from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np
from sqlalchemy import select, update
from sqlalchemy.orm import Session

from goldloop.labelling import budget, slots
from goldloop.models import round_notes
from goldloop.scheme import classes
from goldloop.store.states import GOLD
from goldloop.store.tables import Import, Project, Round
from goldloop.workshop import boundaries
from goldloop_workers.jobs.rounds import batches, evidence, rescoring, slotting
from goldloop_workers.jobs.rounds.corpus import Part
from goldloop_workers.jobs.rounds.lessons import Lesson
from goldloop_workers.jobs.rounds.material import Material
from goldloop_workers.jobs.running import Run
from goldloop_workers.learning.items import Arrays
from goldloop_workers.learning.model import Labels, Request
from goldloop_workers.learning.round import Outcome, probe_confidence


def of(
    run: Run, material: Material, request: Request, outcome: Outcome, start: str | None
) -> Round:
    """With its slots' model fitted and its files stored. It has no number yet."""
    scheme, corpus, train, lesson = (
        material.scheme,
        material.corpus,
        material.train,
        material.lesson,
    )
    project, known = corpus.project, material.known
    slot_names, slot_lesson = slots.names(scheme), slotting.lesson_of(scheme, known, lesson)
    slot_model = slotting.fit(train, slot_names, slot_lesson, request.seed)
    slotted = slotting.predict(slot_model, material.held_out)

    stem = run.file_stem()

    def keep(ending: str, arrays: Arrays) -> str:
        path = f"projects/{project.id}/rounds/{stem}{ending}.safetensors"
        run.store.files.put_arrays(path, arrays)
        return path

    inputs = {
        "imports": [each.id for each in corpus.imports],
        "encoders": corpus.editions,
        "tuned": material.tuned and material.tuned.model_dump(),
        "classes": [each.model_dump() for each in scheme.classes],
        "cascade": project.cascade,
        "labels": keep("", lesson.to_arrays() | {"outside": material.held_out.ids}),
        "origins": _origins(known, lesson),
        "slots": slot_names,
        "slot_labels": keep("-slots", slot_lesson.to_arrays()) if slot_names else None,
        "start": start,
        "state": outcome.state and keep("-state", outcome.state),
    }
    trained = list(compress(known, train.has([each.item_id for each in known])))
    notes = round_notes.of_round(
        scheme, (each.accepted[0] for each in trained), outcome.model.get("thresholds", ())
    )
    mistakes = _mistakes(scheme, train, lesson, outcome)
    return Round(
        project_id=project.id,
        job_id=run.job_id,
        automatic=run.arguments["automatic"],
        strategy=request.strategy,
        head=request.head,
        seed=request.seed,
        size=request.size,
        queued=0,
        labels=len(trained),
        gold=sum(each.tier in GOLD for each in trained),
        spending=budget.spending(project) | {"milliseconds": project.milliseconds},
        reference=_reference(corpus.imports, request, lesson.within(train), outcome),
        inputs=inputs,
        groups=batches.groups(train, lesson, outcome),
        findings=notes | {"twins": len(material.leaked), "boundaries": mistakes},
        tested=rescoring.test_imports(corpus.imports),
        model=outcome.model,
        device=outcome.device,
        slot_predictions=slotted and slotted.to_bytes(),
    )


def _origins(known: Sequence[evidence.Known], lesson: Lesson) -> list[dict[str, Any]]:
    """How many labels of each kind the model learned from."""
    taught = set(lesson.item_ids.tolist())
    counts = Counter((it.split, it.origin, it.tier) for it in known if it.item_id in taught)
    return [
        {"split": split, "origin": origin, "tier": tier, "count": count}
        for (split, origin, tier), count in sorted(counts.items())
    ]


def _mistakes(
    scheme: classes.Scheme, train: Part, lesson: Lesson, outcome: Outcome
) -> dict[str, Any]:
    if outcome.out_of_fold is None:
        return boundaries.of_round(scheme, [], [], [])
    taught = lesson.only(train.has(lesson.item_ids))
    true, guesses = lesson.stored(taught.values), lesson.stored(outcome.out_of_fold.values)
    return boundaries.of_round(scheme, taught.item_ids.tolist(), true, guesses)


def _reference(
    imports: Sequence[Import], request: Request, taught: Labels, outcome: Outcome
) -> dict[str, Any] | None:
    if (found := probe_confidence(request.probe, taught, outcome)) is None:
        return None
    labelled = float(np.isin(request.probe, taught.rows).mean())
    return {
        "confidence": found,
        "n": len(request.probe),
        "labelled": labelled,
        "imports": len(imports),
    }


def last(session: Session, project: Project) -> Round | None:
    mine = select(Round).where(Round.project_id == project.id)
    return session.scalar(mine.order_by(Round.number.desc()).limit(1))


def add(session: Session, project: Project, played: Round) -> None:
    before = last(session, project)
    if played.groups is not None:
        older = (Round.project_id == project.id, Round.groups.is_not(None))
        session.execute(update(Round).where(*older).values(groups=None))
    played.number = before.number + 1 if before else 1
    session.add(played)
    session.flush()
    if before and before.tested != played.tested:
        rescoring.ensure(session, project)
