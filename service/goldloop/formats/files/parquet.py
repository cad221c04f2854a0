"""Reading Parquet, a batch at a time. A row's number stands for its line."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow.parquet import ParquetFile

from goldloop.formats.fields.columns import Entry, choose_columns
from goldloop.formats.fields.headings import is_export
from goldloop.formats.files.archives import IMAGE_SUFFIXES
from goldloop.formats.rows import (
    MAX_ROW_CHARACTERS,
    MAX_ROWS,
    MAX_UNPACKED_BYTES,
    SAMPLE_ROWS,
    ReadOptions,
    Record,
    Unreadable,
)

_BATCH_ROWS, _BATCH_IMAGES = 1_000, 20
_BATCH_BYTES = 100_000_000
_BUFFER_BYTES = 1 << 20
_PLAIN_NAME = re.compile(r"[^.~\\:\0][^\\:\0]*")
_PLAIN = (
    pa.types.is_string,
    pa.types.is_large_string,
    pa.types.is_integer,
    pa.types.is_floating,
    pa.types.is_boolean,
    pa.types.is_null,
)


def read_parquet(path: Path, options: ReadOptions) -> Iterator[Entry]:
    if image_column(path, options):
        raise Unreadable(
            "This Parquet file holds images. Import it apart from other kinds of file."
        )
    with _opened(path) as file:
        records = _records(file, rows := _rows_at_once(path, file))
        if not (head := list(islice(records, min(SAMPLE_ROWS, rows)))):
            return
        columns = choose_columns(list(head[0]), head, options)
        floats = {field.name for field in file.schema_arrow if pa.types.is_floating(field.type)}
        named = floats & {columns.id, columns.label, *columns.indicators}
        for line, record in enumerate(chain(head, records), 1):
            # pandas makes floats of whole numbers once one of them is missing.
            for name in named:
                if (value := record[name]) is not None and not value % 1 > 0:
                    record[name] = int(value) if value % 1 == 0 else None
            yield line, record, columns


def image_column(path: Path, options: ReadOptions) -> str | None:
    """The column in which Hugging Face keeps images, if they are the items."""
    with _opened(path) as file:
        schema = file.schema_arrow
    has_text = "text" in schema.names and not is_export(schema.names)
    if options.modality != "image" and (options.modality or options.text_column or has_text):
        return None
    kinds = _features(schema).items()
    return next(
        (name for name, it in kinds if isinstance(it, dict) and it.get("_type") == "Image"), None
    )


def pictured(path: Path, column: str, split: str | None = None) -> Iterator[tuple[bytes, Record]]:
    """Each row's image, and the rest of the row."""
    with _opened(path) as file:
        for line, record in enumerate(
            _records(file, min(_BATCH_IMAGES, _rows_at_once(path, file)), column), 1
        ):
            image = record.pop(column, None)
            if not (isinstance(image, dict) and isinstance(content := image.get("bytes"), bytes)):
                raise Unreadable("This row's image is not in the file. Embed it.", line)
            yield content, {"split": split} | record if split else record


@contextmanager
def as_folder(rows: Iterable[tuple[bytes, Record]]) -> Iterator[Path]:
    """The images as files, and the rest as their metadata."""
    with TemporaryDirectory() as name:
        folder, size = Path(name), 0
        with (folder / "metadata.jsonl").open("w") as metadata:
            for content, record in rows:
                if (size := size + len(content)) > MAX_UNPACKED_BYTES:
                    raise Unreadable(
                        f"Its images have over {MAX_UNPACKED_BYTES:,} bytes. Divide it."
                    )
                # Our exports keep the path that an image came under.
                column = "text" if is_export(list(record)) else "file_name"
                record[column] = _saved(folder, content, column == "text" and record.get(column))
                metadata.write(json.dumps(record) + "\n")
        yield folder


def _saved(folder: Path, content: bytes, path: object) -> str:
    """An image keeps its path if that is plain and free, and is else named by its content."""
    plain = (
        isinstance(path, str)
        and len(path) < 1_000
        and all(map(_PLAIN_NAME.fullmatch, path.split("/")))
    )
    if plain and (name := str(path)).lower().endswith(IMAGE_SUFFIXES):
        with suppress(OSError):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            with (folder / name).open("xb") as file:
                file.write(content)
            return name
    name = f"{hashlib.sha256(content).hexdigest()[:16]}.png"
    (folder / name).write_bytes(content)
    return name


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        with ParquetFile(path, buffer_size=_BUFFER_BYTES, pre_buffer=False) as file:
            about = file.metadata
            size = sum(about.row_group(n).total_byte_size for n in range(about.num_row_groups))
            if about.num_rows > MAX_ROWS or size > MAX_UNPACKED_BYTES:
                raise Unreadable(
                    f"The file has {about.num_rows:,} rows in {size:,} bytes unpacked, and the "
                    f"limits are {MAX_ROWS:,} and {MAX_UNPACKED_BYTES:,}. Divide it into smaller "
                    "files."
                )
            yield file
    except pa.ArrowException, OSError, ValueError, OverflowError:
        raise Unreadable("This Parquet file is damaged or cut short. Write it again.") from None


def _rows_at_once(path: Path, file: Any) -> int:
    """A value that repeats is stored once, so a file's size does not bound that of its rows."""
    names = [each.path for each in file.schema if each.physical_type == "BYTE_ARRAY"]
    widest, about = 1, file.metadata
    with ParquetFile(
        path, read_dictionary=names, buffer_size=_BUFFER_BYTES, pre_buffer=False
    ) as coded:
        for number in range(about.num_row_groups):
            group = about.row_group(number)
            values = sum(group.column(n).num_values for n in range(group.num_columns))
            if (each := values // max(group.num_rows, 1)) > MAX_ROW_CHARACTERS:
                raise Unreadable(f"Its rows have over {MAX_ROW_CHARACTERS:,} values each.")
            first = next(coded.iter_batches(1, [number], use_threads=False), None)
            widest = max(widest, 8 * each + sum(map(_longest, first.columns if first else ())))
    return max(1, min(_BATCH_ROWS, _BATCH_BYTES // widest))


def _longest(column: Any) -> int:
    """In bytes, of the values that it may repeat."""
    if pa.types.is_struct(column.type):
        return sum(map(_longest, column.flatten()))
    if not pa.types.is_dictionary(column.type):
        return _longest(column.values) if hasattr(column, "values") else 0
    # Their ends follow each other as 32-bit numbers.
    ends = np.frombuffer(column.dictionary.cast(pa.binary()).buffers()[1] or b"", np.int32)
    return int(np.diff(ends[: len(column.dictionary) + 1]).max(initial=0))


def _records(file: Any, rows: int, images: str | None = None) -> Iterator[Record]:
    features, size = _features(file.schema_arrow), 0
    for batch in file.iter_batches(rows, use_threads=False):
        if (size := size + batch.nbytes) > MAX_UNPACKED_BYTES:
            raise Unreadable(f"It unpacks to over {MAX_UNPACKED_BYTES:,} bytes. Divide it.")
        names, columns = batch.schema.names, []
        for name, column in zip(names, batch.columns, strict=True):
            values, feature = column.to_pylist(), features.get(name)
            if not _is_plain(column.type) and name != images:
                values = _as_json(values)
            if "ClassLabel" in str(feature):
                values = [_named(value, feature) for value in values]
            columns.append(values)
        for row in zip(*columns, strict=True):
            yield dict(zip(names, row, strict=True))


def _features(schema: Any) -> Record:
    """What Hugging Face's `datasets` says of each column."""
    with suppress(KeyError, TypeError, ValueError):
        return dict(json.loads(schema.metadata[b"huggingface"])["info"]["features"])
    return {}


def _named(value: Any, feature: Any) -> Any:
    """A value with the names of its classes in place of their numbers. -1 is no label."""
    if isinstance(feature, list) and feature:
        feature = {"feature": feature[0]}
    if not isinstance(feature, dict):
        return value
    if isinstance(value, list):
        return [_named(each, feature.get("feature", feature)) for each in value]
    if isinstance(value, dict):
        fields = feature.get("feature", feature)
        return {key: _named(each, fields.get(key)) for key, each in value.items()}
    if type(value) is int and isinstance(names := feature.get("names"), list):
        return None if value < 0 else names[value] if value < len(names) else value
    return value


def _is_plain(type_: Any) -> bool:
    """Whether Python's values for the type are those of JSON."""
    if pa.types.is_struct(type_):
        return all(_is_plain(field.type) for field in type_)
    if inner := getattr(type_, "value_type", None):
        return _is_plain(inner)
    return any(test(type_) for test in _PLAIN)


def _as_json(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_as_json(each) for each in value]
    if isinstance(value, dict):
        return {key: _as_json(each) for key, each in value.items()}
    if isinstance(value, bytes):
        # Old writers store text as bytes. Other bytes, such as sound, have no place in an item.
        with suppress(UnicodeError):
            return None if b"\0" in value else value.decode()
        return None
    return value if value is None or isinstance(value, str | int | float) else str(value)
