"""Exports: which items go out, and in what file."""

from collections.abc import Generator, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from tempfile import TemporaryFile
from typing import Annotated, Any

from goldloop.errors import Refusal
from goldloop.formats.exported import Export, rewound
from goldloop.formats.rows import Kind, Record
from goldloop.formats.writers import WRITERS, Writer
from goldloop.outputs import export_records
from goldloop.outputs.export_records import Contents
from goldloop.pool import attributes, modalities
from goldloop.store import Store
from goldloop.store.states import Split
from goldloop.store.tables import Project
from goldloop.values import Input, one_of
from goldloop.words import counted
from goldloop.workshop import selection
from goldloop.workshop.selection import AnyOf, Filter, TierName


class Choice(Input):
    """What can be asked of the present and of a release alike."""

    format: Annotated[str, one_of(WRITERS)] = "jsonl"
    split: AnyOf[Split]
    tier: AnyOf[TierName]
    answers: bool = False
    """Add each annotator's answer or skip."""
    test: bool | None = None
    """Whether to include Test. While it is sealed, only an admin may, and that is recorded."""

    def wants_test(self) -> bool | None:
        if self.test is False and Split.TEST in self.split:
            raise Refusal("To export the test split, also ask to include Test (--with-test).")
        return Split.TEST in self.split if self.split else self.test

    def splits(self) -> list[Split]:
        return [each for each in self.split or Split if self.test or each != Split.TEST]

    def has_answers(self) -> bool:
        return self.answers or WRITERS[self.format].answers

    def filters(self) -> dict[str, Any]:
        given = self.model_dump(exclude={"format", "answers", "test"}, by_alias=True)
        return {name: value for name, value in given.items() if value not in (None, "", [])}


class ExportQuery(Choice, Filter):
    """If `test` is left out, an admin's export has Test, and so has any once it is unsealed."""


@dataclass(frozen=True)
class Download:
    name: str
    media_type: str
    blocks: Iterator[bytes]
    # A sentence for each thing that is left out, or that the format cannot hold.
    notes: list[str]


def formats(kind: Project | Kind) -> dict[str, Writer]:
    return {
        name: writer
        for name, writer in WRITERS.items()
        if kind.task in writer.tasks and (kind.modality or "text") in writer.modalities
    }


def filter_in(address: Mapping[str, list[str]]) -> dict[str, list[str]]:
    """The part of a page's address that is a filter."""
    names = (each.alias or name for name, each in Filter.model_fields.items())
    return {name: address[name] for name in names if any(address.get(name, ()))}


def of_project(store: Store, project_id: int, query: ExportQuery) -> Download:
    def parts() -> Generator[Any]:
        with export_records.snapshot(store, project_id) as (session, project):
            item_ids = None
            if query.filters().keys() - {"split", "tier"}:
                wanted = query.model_copy(update={"split": query.splits()})
                picked = selection.select_items(
                    store, session, project, wanted, thorough=True, with_test=bool(query.test)
                )
                item_ids = sorted(picked.ids.tolist())
            yield export_records.contents(session, project)
            yield from export_records.read(
                session, project, query.splits(), item_ids, answers=query.has_answers()
            )

    # The snapshot stays open for as long as its records are read.
    contents = next(records := parts())
    try:
        return download(store, project_id, contents, records, query)
    except Refusal:
        records.close()
        raise


def download(
    store: Store, project_id: int, contents: Contents, records: Iterable[Record], choice: Choice
) -> Download:
    """`records` are those of the chosen splits."""
    kind, about, filters = contents.kind, contents.about, choice.filters()
    if not (writer := formats(kind).get(choice.format)):
        raise Refusal(f"This project can be exported as {', '.join(formats(kind))}.")
    count = sum(contents.sizes.get(each, 0) for each in choice.splits())
    if writer.most_rows and count > writer.most_rows and filters.keys() <= {"split"}:
        raise Refusal(
            f"{writer.title} holds {writer.most_rows:,} items, and these are {count:,}. "
            "Leave some out with a filter, or export CSV."
        )
    if choice.tier:
        tiers = {it for name in choice.tier for it in selection.TIERS.get(name) or (name,)}
        records = (each for each in records if (each["tier"] or "none") in tiers)

    export = Export(
        records,
        kind,
        contents.columns,
        list(_notes(contents, choice, writer)),
        replace(about, with_answers=choice.has_answers(), chosen_by=tuple(filters)),
        lambda digest: store.files.read(modalities.picture_path(project_id, digest)),
        attributes.of,
    )
    blocks = _written_ahead(writer.write(export)) if writer.late else writer.write(export)
    name = "-".join(filter(None, [about.project, about.release]))
    return Download(f"{name}.{writer.suffix}", writer.media_type, blocks, export.notes)


def _notes(contents: Contents, choice: Choice, writer: Writer) -> Iterator[str]:
    if (tested := contents.sizes.get(Split.TEST)) and not (choice.test or choice.split):
        yield f"Test is left out: {counted(tested, 'item')}."
    if contents.about.has_excluded:
        yield "Excluded items have no label, and are marked `excluded` in `extra`."
    if any(it.parent for it in contents.about.classes) and not writer.folder:
        yield "The file does not hold the parents of subclasses. See `goldloop classes export`."
    if writer.note:
        yield writer.note


def _written_ahead(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """Headers go first, and what is lost or refused is known only at the end."""

    def spool() -> Iterator[bytes]:
        with TemporaryFile() as file:
            file.writelines(blocks)
            yield b""
            yield from rewound(file)

    next(spooled := spool())
    return spooled
