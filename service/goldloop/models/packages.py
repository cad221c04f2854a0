"""A round's model as a folder. A job makes the weights once; the card is always today's."""

import hashlib
import zipfile
from collections.abc import Iterator
from itertools import chain
from typing import IO

from sqlalchemy import select
from sqlalchemy.orm import Session

from goldloop import jobs
from goldloop.dashboard import scores
from goldloop.errors import Conflict, NotFound
from goldloop.models import model_cards
from goldloop.models.model_cards import Card, Learned, Refit, Score
from goldloop.scheme import classes
from goldloop.scheme.classes import Scheme
from goldloop.store import Store
from goldloop.store.tables import Job, Project, Round
from goldloop.tasks import TASKS
from goldloop.values import View

# Written after the files that it lists.
LISTING = "kept.json"


class Kept(View):
    refit: Refit
    files: dict[str, str]
    """By its name in the model's folder, each file's path in the store."""
    played_at: float | None = None
    """Its round's time. After a restore, another round may come to have that one's number."""


def find_round(session: Session, project: Project, number: int | None = None) -> Round:
    """That round, or else the latest, if it has a model."""
    mine = select(Round).where(Round.project_id == project.id).order_by(Round.number.desc())
    played = session.scalar((mine if number is None else mine.filter_by(number=number)).limit(1))
    if played is None:
        which = "no round yet. Label some items first" if number is None else f"no round {number}"
        raise NotFound(f"This project has {which}.")
    if played.pruned:
        raise Conflict(
            f"The model of round {played.number} has been pruned. Use a later round. "
            "A release keeps its round's model for good."
        )
    if not has_model(project, played.labels):
        raise Conflict(
            f"Round {played.number} had no labels, and so has no model. "
            "Label some items, and start a round."
        )
    return played


def has_model(project: Project, labels: int) -> bool:
    """One class for a text can be told from the classes' names alone."""
    return labels > 0 or (project.task, project.modality) == ("single", "text")


def folder(played: Round) -> str:
    return f"projects/{played.project_id}/packages/{model_cards.FORMAT}/{played.number}"


def kept(store: Store, played: Round) -> Kept | None:
    path = f"{folder(played)}/{LISTING}"
    found = Kept.model_validate_json(store.files.read(path)) if store.files.exists(path) else None
    return found if found and found.played_at in (None, played.created_at) else None


def start(session: Session, project: Project, number: int | None) -> Job:
    """The job ends at once if the round has been packaged before."""
    number = find_round(session, project, number).number
    last = jobs.under_way(session, project, jobs.Kind.MODEL)
    if last and last.arguments["round"] == number:
        return last
    message = f"Package the model of round {number}"
    return jobs.submit(session, project, jobs.Kind.MODEL, message, round=number)


def score(session: Session, project: Project, played: Round) -> Score | None:
    """On today's Gold test labels."""
    curve = scores.measure(session, project, played.number).scores.curve
    return Score.model_validate(curve[0]) if curve else None


def card(session: Session, project: Project, played: Round, refit: Refit) -> Card:
    """With today's class names, and the score on today's test labels."""
    scheme = classes.scheme(session, project)
    learned = _learned(scheme, played)
    every = TASKS[project.task].HIERARCHICAL
    reported = [name for each in learned for name in (each.line if every else each.line[-1:])]
    today = [name for name in scheme.names.values() if name in reported]
    return Card(
        **dict(refit),
        project=project.name,
        round=played.number,
        created_at=played.created_at,
        task=project.task,
        modality=project.modality or "text",
        summary=played.model["summary"],
        learned=learned,
        classes=list(dict.fromkeys([*today, *reported])),
        slots=played.inputs["slots"],
        taught=played.inputs["origins"],
        score=score(session, project, played),
        caveats=_caveats(scheme, played),
    )


def _learned(scheme: Scheme, played: Round) -> list[Learned]:
    today, found = {each.id: each for each in scheme.classes}, []
    for place, then in enumerate(played.inputs["classes"]):
        line = scheme.line(then["id"])
        if now := today.get(line[0]):
            names = [scheme.names[each] for each in line]
            each = Learned(name=now.name, definition=now.definition, line=names)
            each.slots = scheme.slotted.get(now.id, [])
        else:  # It was removed before labelling began.
            each = Learned(name=then["name"], line=[then["name"]])
        each.threshold = played.model["thresholds"][place] if "thresholds" in played.model else None
        found.append(each)
    return found


def _caveats(scheme: Scheme, played: Round) -> list[str]:
    then = {each["id"]: each["name"] for each in played.inputs["classes"]}
    caveats = [
        f"The class {name} was {'split' if each in scheme.lineage.dissolved else 'merged'} after "
        f"this round, and is reported as {scheme.names[each]}."
        for each, name in then.items()
        if each in scheme.lineage.heirs
    ]
    known = {scheme.line(each)[0] for each in then}
    if newer := [each.name for each in scheme.classes if each.id not in known]:
        caveats.append(f"It has not learned the classes added since: {', '.join(newer)}.")
    return caveats


def files(store: Store, package: Kept, described: Card) -> Iterator[tuple[str, bytes]]:
    """The whole folder: each file's name and content."""
    yield model_cards.README, model_cards.markdown(described).encode()
    manifest, sums = (model_cards.MANIFEST, described.model_dump_json(indent=1).encode()), ""
    stored = ((name, store.files.read(path)) for name, path in package.files.items())
    for name, content in chain([manifest], stored):
        sums += f"{hashlib.sha256(content).hexdigest()}  {name}\n"
        yield name, content
    yield model_cards.CHECKSUMS, sums.encode()


def write_zip(store: Store, package: Kept, described: Card, target: IO[bytes]) -> None:
    """Undated, so that the same model gives the same bytes. Weights do not compress."""
    with zipfile.ZipFile(target, "w") as archive:
        for name, content in files(store, package, described):
            entry = zipfile.ZipInfo(name)
            entry.external_attr = 0o644 << 16
            archive.writestr(entry, content)
