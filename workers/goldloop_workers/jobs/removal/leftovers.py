"""The files of a project that nothing needs. A folder that is not named here is left alone."""

import re
import time
from collections.abc import Iterator, Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from goldloop.crowd import certifications
from goldloop.jobs import Kind
from goldloop.models import packages
from goldloop.operating import retention
from goldloop.outputs import archives, releases
from goldloop.pool import items, modalities
from goldloop.store import Store
from goldloop.store.files import DRAFT
from goldloop.store.states import UNFINISHED
from goldloop.store.tables import Atlas, Features, Import, Item, Job, Project, Release, Round
from goldloop.workshop.vectors import Index
from goldloop_workers.jobs.encoders import features, weights
from goldloop_workers.jobs.encoders.features import Edition
from goldloop_workers.jobs.running import Run
from goldloop_workers.jobs.sources import unseen

SWEPT = (
    *("rounds", "packages", "models", "features", "atlas"),
    *("certifications", "releases", "bulk", "uploads"),
)


def find(run: Run) -> list[str]:
    """In the order to delete them in. Only true while no job but a routine one runs."""
    home, before = f"projects/{run.project_id}", time.time() - retention.GRACE_SECONDS
    folders = [*(f"{home}/{each}" for each in SWEPT), archives.folder(run.project_id)]
    old = [path for each in folders for path in run.store.files.inside(each, before=before)]
    with run.store.snapshot() as session:
        project = session.get_one(Project, run.project_id)
        needed = set(_needed(run.store, session, project))
        published = {each.id for each in items.imports(session, project)}

    def is_needed(path: str) -> bool:
        if DRAFT.fullmatch(path) or features.import_of(path) not in (None, *published):
            return False
        return any(path[: each.start()] in needed for each in re.finditer("[-/]|$", path))

    # A package's listing vouches for its files, so it goes before them.
    found = [path for path in old if not is_needed(path)]
    found.sort(key=lambda path: not path.endswith(packages.LISTING))
    # Images are many, and only an import that was not published leaves any, with its upload.
    if any(path.startswith(f"{home}/uploads/") for path in found):
        return [*_stray_images(run, f"{home}/images", before), *found]
    return found


def _stray_images(run: Run, folder: str, before: float) -> list[str]:
    if not (stored := set(run.store.files.inside(folder, before=before))):
        return []
    with run.read() as (session, project):
        shown = select(Item.text).where(items.published(project))
        for digest in session.scalars(shown.execution_options(yield_per=10_000)):
            for small in (False, True):
                stored.discard(modalities.picture_path(project.id, digest, thumbnail=small))
    return sorted(stored)


def _needed(store: Store, session: Session, project: Project) -> Iterator[str]:
    """Paths of files and folders, or the start of some files' names, up to a hyphen."""
    mine = select(Job).where(Job.project_id == project.id)
    yield from _of_jobs(
        session, project, session.scalars(mine.where(Job.state.in_(UNFINISHED))).all()
    )
    yield from _of_models(store, session, project)
    yield from (each.path for each in items.imports(session, project))
    frozen = session.scalars(select(Release.file_name).where(Release.project_id == project.id))
    compared = session.scalars(mine.where(Job.kind == Kind.COMPARE, Job.result.is_not(None)))
    for name in (*frozen, *(each.result["file"] for each in compared if each.result)):
        yield releases.path(project.id, name)
    if certification := certifications.current(session, project):
        yield certification.path
    if packing := archives.packed(session, project):
        yield f"{archives.folder(project.id)}/{packing.id}.zip"
    atlas = session.get(Atlas, project.id)
    for stored in filter(None, (atlas.vectors, atlas.draft) if atlas else ()):
        yield Index(**stored).folder


def _of_jobs(session: Session, project: Project, waiting: Sequence[Job]) -> Iterator[str]:
    for job in waiting:
        given = job.arguments
        yield from (each["path"] for each in (given, given.get("dry_run", {})) if "path" in each)
        if "import_id" in given:
            yield session.get_one(Import, given["import_id"]).path
        yield f"projects/{project.id}/rounds/{job.id}"


def _of_models(store: Store, session: Session, project: Project) -> Iterator[str]:
    yield unseen.path(project.id)
    packaged = retention.latest_rounds(session, project, store.settings.kept_rounds)
    packaged |= retention.chosen_rounds(session, project)
    encoders = [project.tuned["name"]] if project.tuned else []
    for played in session.scalars(
        select(Round).where(Round.project_id == project.id, ~Round.pruned)
    ):
        yield from filter(None, map(played.inputs.get, Round.FILES))
        if played.number in packaged and (package := packages.kept(store, played)):
            yield from (packages.folder(played), *package.files.values())
            encoders += [each.name for each in package.refit.encoders]
    encoded = select(Features.encoder, Features.revision).join(Import).distinct()
    for name, revision in session.execute(encoded.where(Import.project_id == project.id)):
        yield features.folder(project.id, Edition(name, revision))
        encoders.append(name)
    yield from map(weights.path, filter(weights.is_tuned, encoders))
