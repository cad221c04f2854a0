"""The jobs that freeze a release, and compare two."""

import gzip
import secrets
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from tempfile import TemporaryFile

from goldloop.chunks import chunked
from goldloop.errors import Refusal
from goldloop.formats.exported import to_json
from goldloop.formats.rows import Record
from goldloop.models import packages
from goldloop.outputs import comparisons, export_records, releases
from goldloop.outputs.comparisons import Pair
from goldloop.outputs.releases import State
from goldloop.store.states import Split
from goldloop.store.tables import Release
from goldloop.words import counted
from goldloop_workers.jobs.exports import packaging
from goldloop_workers.jobs.running import Run, finish

REPORT_ROWS = 20_000


def freeze(run: Run) -> None:
    name, tiers, card = run.arguments["name"], Counter[str](), None

    def counting(records: Iterable[Record]) -> Iterator[Record]:
        for record in records:
            if record["tier"]:
                tiers[record["tier"]] += 1
            yield record

    with export_records.snapshot(run.store, run.project_id) as (session, project):
        contents = export_records.contents(session, project)
        total = sum(contents.sizes.values())
        records = export_records.read(session, project, list(Split), answers=True)
        file_name = write(run, counting(_reporting(run, records, total)))
        state, model = releases.state(session, project, tiers), "It has no model yet."
        if played := releases.latest_model(session, project):
            try:
                refit = packaging.keep(run.store, project, played).refit
                card = packages.card(session, project, played, refit).model_dump(mode="json")
                model = f"It has the model of round {played.number}."
            except Refusal as refusal:
                model = f"The model of round {played.number} could not be kept. {refusal}"
    contents = replace(contents, about=replace(contents.about, release=name))
    with run.write() as (session, project, job):
        release = Release(
            **run.arguments,
            project_id=project.id,
            file_name=file_name,
            contents=releases.CONTENTS.dump_python(contents, mode="json"),
            state=state.model_dump(mode="json"),
            card=card,
        )
        session.add(release)
        sizes = f"{counted(total, 'item')} with {counted(tiers.total(), 'label')}"
        finish(session, job, f"Released {sizes}. {model}", name=name)


def write(run: Run, records: Iterable[Record]) -> str:
    """Returns the file's name: random, so that an attempt which lost the job overwrites nothing."""
    file_name = f"{secrets.token_hex(8)}.jsonl.gz"
    with TemporaryFile() as file:
        with gzip.open(file, "wb", compresslevel=1) as packed:
            for block in chunked(records):
                packed.write(b"".join(to_json(each) + b"\n" for each in block))
        file.seek(0)
        run.store.files.put(releases.path(run.project_id, file_name), file)
    return file_name


def compare(run: Run) -> None:
    pair, file_name = Pair.model_validate(run.arguments), f"{secrets.token_hex(8)}.json"
    with export_records.snapshot(run.store, run.project_id) as (session, project):

        def side(name: str | None) -> tuple[State, Iterator[Record]]:
            if name is None:
                now = export_records.read(session, project, list(Split))
                return releases.state(session, project, {}), now
            release = releases.get(session, project, name)
            return State.model_validate(release.state), releases.records(run.store, release)

        (before, old), (after, new) = side(pair.old), side(pair.new)
        new = _reporting(run, new, sum(after.splits.values()))
        found = comparisons.compare(project, pair, (before, after), old, new)
    comparisons.keep(run.store, run.project_id, file_name, found)
    run.finish(comparisons.summary(found), file=file_name)


def _reporting(run: Run, records: Iterable[Record], total: int) -> Iterator[Record]:
    for count, record in enumerate(records, 1):
        if not count % REPORT_ROWS:
            run.report(count / total)
        yield record
