"""Saving an export or a model as a file or a folder, for commands and the client alike."""

import json
import zipfile
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import click

from goldloop.addresses import project_path
from goldloop.client.connection import Connection
from goldloop.errors import Refusal
from goldloop.formats.writers import WRITERS

# JSON Lines under one of these would not open.
NOT_WRITTEN = (".tsv", ".xls", ".ods", ".gz", ".arrow", ".feather")


def download(
    api: Connection, path: str, output: str, format: str | None, **given: Any
) -> list[str]:
    """Returns a sentence for each thing that was left out. An output of - is standard output."""
    target, suffix = Path(output), Path(output).suffix.lower()
    is_folder = target.is_dir() or output.endswith("/")
    if suffix in NOT_WRITTEN and not (format or is_folder):
        known = ", ".join(dict.fromkeys(f".{each.suffix}" for each in WRITERS.values()))
        raise Refusal(f"No export is a {suffix} file. End the name with one of {known}.")
    by_suffix = (name for name, each in WRITERS.items() if f".{each.suffix}" == suffix)
    format = format or ("huggingface" if is_folder else next(by_suffix, "jsonl"))
    is_zipped = format in WRITERS and WRITERS[format].folder
    unpack = is_zipped and output != "-" and suffix != ".zip"
    if is_folder and not unpack:
        raise Refusal(f"{output} is a folder. Name a file for {format}.")
    # Files from an earlier export, its Test above all, must not pass for part of this one.
    if unpack and _in_use(target):
        raise Refusal(f"{output} is in use. Name a folder that is new or empty.")
    query = {name: value for name, value in given.items() if value not in (None, (), "")}
    # Opened at the first write, so that a refusal does not empty a file that exists.
    with TemporaryFile() if unpack else click.open_file(output, "wb", lazy=output != "-") as file:
        headers = api.download(path, file, format=format, **query)
        if unpack:
            _unpack(file, target)
    notes: list[str] = json.loads(headers["Goldloop-Notes"])
    return notes


def model(api: Connection, project: str, folder: Path, number: int | None) -> str:
    """Write a round's model, or the latest, into a folder. Returns its job's summary."""
    if _in_use(folder):
        raise Refusal(f"{folder} is not empty. Name a new folder.")
    path = project_path(project, "/model/package")
    result = api.follow(api.post(path, round=number)["job"])["result"]
    with TemporaryFile() as file:
        api.download(path, file, round=result["round"])
        _unpack(file, folder)
    return str(result["summary"])


def _in_use(folder: Path) -> bool:
    return folder.exists() and (not folder.is_dir() or any(folder.iterdir()))


def _unpack(file: IO[bytes], folder: Path) -> None:
    try:
        with zipfile.ZipFile(file) as archive:
            archive.extractall(folder)
    except OSError as error:
        raise Refusal(f"{folder} cannot be written: {error.strerror}.") from error
