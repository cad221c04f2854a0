"""The import job: check the whole file, write it unseen, then publish it with one update.

It loads torch only for a file with embeddings, so a worker can run it as soon as it starts.
"""

import gc
import sys
import time
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from goldloop import jobs
from goldloop.chunks import chunked
from goldloop.crowd import rules, sources
from goldloop.dashboard import targets, testing
from goldloop.errors import Refusal
from goldloop.formats.reading import inspect
from goldloop.formats.rows import ReadOptions, Row
from goldloop.models import arrivals, rounds
from goldloop.pool import imports, items, modalities, new_classes
from goldloop.pool.imports import ImportOptions
from goldloop.scheme import classes
from goldloop.store import outages, scratch
from goldloop.store.states import Split
from goldloop.store.tables import Features, Import, Job
from goldloop.words import counted
from goldloop.workshop import bulk
from goldloop_workers.jobs.imports import derivation, placing
from goldloop_workers.jobs.imports.spool import Spool
from goldloop_workers.jobs.imports.storing import Writer, Written, remove_unpublished
from goldloop_workers.jobs.imports.survey import Survey, rename_namesakes, survey
from goldloop_workers.jobs.running import Run, finish

# Rows in one transaction: few enough that annotators do not notice the wait. Long rows make fewer.
CHUNK = 2_000
CHUNK_CHARACTERS = 2_000_000
# The first pass's share of the progress bar, and how often it moves.
CHECKING = 0.35
REPORT_SECONDS = 0.25
LISTED_FAULTS = 20


def import_file(run: Run) -> None:
    if "dry_run" in run.arguments:
        try:
            return _try_out(run, Import(**run.arguments["dry_run"]))
        finally:
            with run.read() as (session, _):
                # Another worker may have been given the job.
                mine = session.get_one(Job, run.job_id).attempt == run.attempt
            if mine and not outages.behind(sys.exception()):
                imports.discard_trial(run.store, run.arguments)
    with run.read() as (session, _):
        upload = session.get_one(Import, run.arguments["import_id"])
    remove_unpublished(run)
    try:
        with _checked(run, upload, found := Survey(None)) as (writer, spool, pictures):
            _keep_pictures(run, pictures)
            writer.write(spool, CHECKING)
        derivation.pair_seeds(run, found.derivation)
        _publish(run, upload, found, writer.written)
    except Exception:
        remove_unpublished(run)
        raise


@contextmanager
def _checked(run: Run, upload: Import, found: Survey) -> Iterator[tuple[Writer, Spool, Path]]:
    """The file's new rows once all of it has passed, and the folder with any images."""
    options = ImportOptions.model_validate(upload.options)

    def refuse(line: int, cause: str) -> None:
        if found.faults is None:
            raise Refusal(f"{upload.file_name}, line {line}: {cause}")
        found.faults.append((Row(line, None, ""), cause))

    home = run.store.settings.home
    with scratch.folder(home) as folder, Path(folder, "rows").open("w+b") as file, _fewer_sweeps():
        run.store.files.download(upload.path, path := Path(folder, "upload"))
        (pictures := Path(folder, "pictures")).mkdir()
        reading = replace(_reading(run, upload, options, path), pictures=pictures)
        found.modality, spool = reading.modality, Spool(file)
        rows = options.rows(path, reading, upload.file_name, found.notes, found.faults)
        chunks = _chunks(run, rows, upload, _length(path, reading))
        if reading.modality == "image":
            chunks = map(partial(rename_namesakes, run), chunks)
        for new in survey(run, upload, options, chunks, found):
            spool.add(new)
        found.grouping.settle(run, refuse)
        real = found.new - len(found.derivation.links)
        # What a stream kept is not random, so no test item is drawn from it or stands for it.
        undrawn = found.supplies_test or "streamed" in run.arguments
        draw = placing.draw(run, upload.digest, real, found.grouping, supplies_test=undrawn)
        if found.derivation.links:
            place, derived = draw.placer(), found.derivation.links
            others = (
                (it, place(it)[1]) for it in chain.from_iterable(spool) if it.id not in derived
            )
            derivation.trace(run, upload.file_name, found.derivation, others, found.known)
            found.new -= found.derivation.left_out
        yield Writer(run, upload, options, found, draw), spool, pictures


@contextmanager
def _fewer_sweeps() -> Iterator[None]:
    """Rows make no cycles, yet the collector would walk each chunk of them again and again."""
    usual = gc.get_threshold()
    gc.set_threshold(50 * CHUNK + usual[0])
    try:
        yield
    finally:
        gc.set_threshold(*usual)


def _reading(run: Run, upload: Import, options: ImportOptions, path: Path) -> ReadOptions:
    with run.read() as (session, project):
        reading = options.for_project(project, classes.scheme(session, project))
    modality = reading.modality or inspect(path, reading, name=upload.file_name).modality
    return replace(reading, modality=modality)


def _length(path: Path, reading: ReadOptions) -> int:
    """About how many lines or images the file has, or 0 where only reading it would tell."""
    if reading.modality == "image":
        with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
            return len(archive.infolist())
    with path.open("rb") as file:
        if (start := file.read(4)) == b"PAR1":
            from pyarrow import ArrowException, parquet

            with suppress(ArrowException, OSError):
                return int(parquet.read_metadata(path).num_rows)
        if start.startswith((b"PK", b"\x1f\x8b")):
            return 0
        return sum(block.count(b"\n") for block in iter(partial(file.read, 1 << 20), b""))


def _chunks(run: Run, rows: Iterable[Row], upload: Import, length: int) -> Iterator[list[Row]]:
    """Rows with no id are known by the file's hash and their number."""
    chunk, characters, reported = [], 0, time.monotonic()
    for number, row in enumerate(rows, 1):
        row.id = row.id or f"{upload.digest[:10]}-{number}"
        chunk.append(row)
        characters += len(row.text)
        if len(chunk) == CHUNK or characters > CHUNK_CHARACTERS:
            yield chunk
            chunk, characters = [], 0
        if not number % 50 and time.monotonic() - reported > REPORT_SECONDS:
            reached = max(number, row.line)
            run.report(CHECKING * reached / length if reached <= length else 0.0)
            reported = time.monotonic()
    yield chunk


def _keep_pictures(run: Run, folder: Path) -> None:
    """They are named by their content, so one that an earlier import kept is the same file."""
    path = partial(modalities.picture_path, run.project_id)
    for some in chunked(folder.iterdir(), CHUNK):
        run.store.files.put_all({path(it.stem, thumbnail=bool(it.suffix)): it for it in some})
        run.report(CHECKING)


def _try_out(run: Run, upload: Import) -> None:
    """A dry run: report what the import would do, and keep nothing, not even the file."""
    faults: list[tuple[Row, str]] = []
    found, written, stopped = Survey(None, faults=faults), Written(0.0), []
    try:
        with _checked(run, upload, found) as (writer, spool, _):
            for chunk in spool:
                writer.settle(chunk)
            written = writer.written
    except Refusal as refusal:
        stopped = [str(refusal)]
    first = sorted(faults, key=lambda fault: fault[0].line)[:LISTED_FAULTS]
    causes = stopped + [f"{upload.file_name}, line {row.line}: {cause}" for row, cause in first]
    summary = f"Dry run, nothing stored. {_summary(found, written, 'Would add', 'Would skip')}"
    if causes:
        rows = f" for {counted(len(faults), 'row')}" if faults else ""
        rest = (
            "" if stopped else f" The rest: {found.new:,} new, {len(found.known):,} already there."
        )
        summary = "\n".join([f"Dry run: the file would be refused{rows}.{rest}", *causes])
    result = {"dry_run": True, "refused": len(faults), "faults": causes}
    run.finish(summary, **_result(found, written), **result)


def _publish(run: Run, upload: Import, found: Survey, written: Written) -> None:
    queued = ""
    with run.write() as (session, project, job):
        new_classes.publish(session, project, found.new_classes.values(), found.definitions)
        if found.new:
            row = session.get_one(Import, upload.id)
            row.published, row.counts = True, written.counts
            row.test_rate, row.generated = written.test_rate, written.generated
            row.sources = {split: sorted(names) for split, names in found.sources.items()}
            row.columns, row.repeats_test = list(found.columns), found.known_in_test
            project.last_item_id, project.modality = written.last_item_id, found.modality
            project.test_supplied |= found.supplies_test
            project.changes += written.labelled
            if found.embedding_width:
                from goldloop_workers.jobs.encoders.features import OWN

                own = Features(import_id=upload.id, encoder=OWN.name, revision=OWN.revision)
                own.shards, own.complete = written.shards, True
                session.add(own)
                project.embedding_width = found.embedding_width
            if "streamed" in run.arguments:
                row.generated = written.generated = written.counts
                queued = arrivals.queue(session, project, job, row)
            real = found.new - written.generated.total()
            if real and (found.supplies_test or not project.test_supplied):
                total = items.count_real(session, project)
                targets.dilute(project, 0 if found.supplies_test else 1 - real / total)
            if user_id := run.arguments.get("queued_by"):
                ids = bulk.ids_of(session, project, list(found.derivation.kept()))
                action = bulk.Action(action="queue")
                queued = bulk.summary(action, bulk.apply(session, project, user_id, action, ids))
            if found.replaces_sample:
                testing.release_drawn(session, project)
            testing.reserve(session, project)
            jobs.ensure(session, project, jobs.Kind.INDEX, "Index the items for search")
            rounds.encode(session, project)
            if not imports.is_slight(session, project, [row]):
                rounds.refresh(session, project)
            rules.keep_up(session, project)
            if found.annotators:
                sources.judge(session, project)
        finish(session, job, queued or _summary(found, written), **_result(found, written))


def _result(found: Survey, written: Written) -> dict[str, Any]:
    return {
        "added": found.new,
        "skipped": len(found.known),
        "labelled": written.labelled,
        "splits": written.counts,
        "new_classes": sorted(each.name for each in found.new_classes.values()),
    }


def _summary(
    found: Survey, written: Written, added: str = "Added", skipped: str = "Skipped"
) -> str:
    parts = [f"{added} {counted(found.new, 'item')}"]
    if written.labelled:
        parts.append(f"{written.labelled:,} with labels")
    if tested := written.counts[Split.TEST]:
        parts.append(f"{tested:,} for the test {'set' if found.supplies_test else 'sample'}")
    text = ", ".join(parts) + "."
    if found.known:
        text += f" {skipped} {len(found.known):,} that were already there"
        text += ", and their labels." if found.known_with_labels else "."
    if found.replaces_sample:
        text += " The score now rests on this test set, not on the drawn sample."
    if found.new_classes:
        text += f" New classes: {len(found.new_classes):,}."
    if found.annotators:
        text += f" Annotators: {len(found.annotators):,}."
    return " ".join([text, *found.derivation.sentences(), *found.notes])
