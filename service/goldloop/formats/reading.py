"""The way in for every file: find what it holds, and check what goes for the file as a whole."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from pathlib import Path

from goldloop.formats.fields import opinions
from goldloop.formats.fields.columns import Entry
from goldloop.formats.fields.inference import kind_of
from goldloop.formats.fields.records import split_named
from goldloop.formats.files import bundles, images
from goldloop.formats.files.archives import is_archive, open_members
from goldloop.formats.readers import read_entries, suffix_of
from goldloop.formats.rows import (
    MAX_FILE_BYTES,
    MAX_ID_CHARACTERS,
    MAX_ROWS,
    SAMPLE_ROWS,
    Kind,
    ReadOptions,
    Record,
    Row,
    Unreadable,
    listed,
    refusing,
    shown,
)
from goldloop.words import FIELDS, MODALITIES

_DEFAULTS = ReadOptions()


def inspect(path: Path, options: ReadOptions = _DEFAULTS, *, name: str | None = None) -> Kind:
    """What a file or folder holds, as far as the options leave that open."""
    name = name or path.name
    suffix = suffix_of(name)
    with refusing(name), _opened_up(path, suffix, options, SAMPLE_ROWS) as path:
        if _holds_images(path, suffix, options):
            return Kind("image", options.task or images.task_of(path, options))
        if options.modality and (options.task or options.ignore_labels):
            return Kind(options.modality, options.task)
        if is_archive(path, suffix):
            return bundles.kind_in(path, options)
        return kind_of(read_entries(path, suffix, options), options)


def read_rows(
    path: Path,
    options: ReadOptions = _DEFAULTS,
    *,
    name: str | None = None,
    notes: list[str] | None = None,
    faults: list[tuple[Row, str]] | None = None,
) -> Iterator[Row]:
    """Stream the rows of a file. `name` is what the user calls it, if `path` is a stored copy.

    A Refusal can come after any number of good rows, so publish nothing until the last one.
    By then `notes` has gained any sentences that the user should see.
    With `faults`, a bad row of text goes there with its cause, and only its line and id are set.
    """
    name, notes = name or path.name, [] if notes is None else notes
    kind = inspect(path, options, name=name)
    with refusing(name):
        split = split_named(options.split) if options.split else None
        options = replace(options, split=split, task=kind.task, modality=kind.modality)
        if kind.modality == "image":
            with _opened_up(path, suffix_of(name), options) as folder:
                yield from _checked(images.read_images(folder, options, notes))
            return
        build = partial(_built, options=options, notes=notes, faults=faults)
        if is_archive(path, suffix_of(name)):
            yield from _checked(bundles.read_bundle(path, options, notes, build))
        else:
            yield from _checked(build(read_entries(path, suffix_of(name), options)))


def _built(
    entries: Iterable[Entry],
    options: ReadOptions,
    notes: list[str],
    faults: list[tuple[Row, str]] | None,
) -> Iterator[Row]:
    for line, record, columns in entries:
        id_ = record.get(columns.id) if columns.id else None
        try:
            yield opinions.build(line, record, columns, options, notes)
        except Unreadable as problem:
            if faults is None:
                raise
            name = "" if id_ is None else str(id_).strip()[:MAX_ID_CHARACTERS]
            faults.append((Row(line, name or None, ""), str(problem)))


@contextmanager
def _opened_up(
    path: Path, suffix: str, options: ReadOptions, most: int | None = None
) -> Iterator[Path]:
    """Parquet of images, one file or a data set of them, is read as a folder of images."""
    rows = _pictured(path, suffix, options)
    with closing(rows):
        if first := next(rows, None):
            from goldloop.formats.files import parquet

            with parquet.as_folder(islice(chain([first], rows), most)) as folder:
                yield folder
        else:
            yield path


def _pictured(path: Path, suffix: str, options: ReadOptions) -> Generator[tuple[bytes, Record]]:
    if options.modality not in (None, "image") or path.stat().st_size > MAX_FILE_BYTES:
        return
    column = None
    for file, split in bundles.parquet_files(path, suffix):
        from goldloop.formats.files import parquet

        if not (column := column or parquet.image_column(file, options)):
            return
        yield from parquet.pictured(file, column, split)


def _holds_images(path: Path, suffix: str, options: ReadOptions) -> bool:
    """Also refuses a file that is too large, or that the options cannot fit."""
    for given, known in ((options.task, FIELDS), (options.modality, MODALITIES)):
        if given and given not in known:
            raise Unreadable(f"{shown(given)} is not one of {listed(known)}.")
    if (size := path.stat().st_size) > MAX_FILE_BYTES:
        raise Unreadable(
            f"The file has {size:,} bytes, and the limit is {MAX_FILE_BYTES:,}. "
            "Divide it into smaller files."
        )
    found = is_archive(path, suffix)
    if found:
        with open_members(path) as members:
            found = not bundles.holds_data(members, options)
    elif options.modality == "image":
        raise Unreadable(
            "Images come as a folder or a zip. Put this file in one with the images, or import "
            "it to a project of texts or tables."
        )
    if found and options.modality not in (None, "image"):
        raise Unreadable(
            "It has no files of texts or tables, such as CSV, xlsx or JSON Lines. For images, "
            "make a project of images."
        )
    if options.task == "spans" and (found or options.modality == "table"):
        raise Unreadable("Spans are marked in texts only. Choose another task (--task).")
    return found


def _checked(rows: Iterator[Row]) -> Iterator[Row]:
    first: Row | None = None
    width = 0
    for count, row in enumerate(rows, 1):
        if count > MAX_ROWS:
            raise Unreadable(
                f"The file has more than {MAX_ROWS:,} rows. Divide it into smaller files.", row.line
            )
        numbers = len(row.embedding) if row.embedding else 0
        if first is None:
            first, width = row, numbers
        elif numbers != width:
            raise Unreadable(
                f"This row has {_embedding_of(numbers)}, and line {first.line} has "
                f"{_embedding_of(width)}. Give every row an embedding of one width, or none.",
                row.line,
            )
        yield row
    if first is None:
        raise Unreadable("The file has no rows. Add at least one row of text.")


def _embedding_of(width: int) -> str:
    return f"an embedding of width {width}" if width else "no embedding"
