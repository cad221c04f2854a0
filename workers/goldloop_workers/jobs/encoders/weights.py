"""Fine-tuned encoders in the store, and this machine's copies of them."""

import json
import secrets
import shutil
import tempfile
import time
from contextlib import suppress
from io import BytesIO
from pathlib import Path

from goldloop.store import Store, outages
from goldloop.values import DAY
from goldloop_workers.learning.encoders.hub import EncoderUnavailable

# No model on the hub has a colon in its name.
PREFIX = "tuned:"
# Lists the folder's files, and is written after them.
LISTING = "files.json"
IDLE_SECONDS = DAY
# Beside a copy: the model that it is of.
NAME = ".name"


def new_name(project_id: int) -> str:
    return f"{PREFIX}projects/{project_id}/models/{secrets.token_hex(8)}"


def is_tuned(name: str) -> bool:
    return name.startswith(PREFIX)


def path(name: str, file: str = "") -> str:
    return f"{name.removeprefix(PREFIX)}/{file}".rstrip("/")


def _copy(store: Store, name: str) -> Path:
    return store.settings.home / "models" / name.rpartition("/")[2]


def upload(store: Store, name: str, folder: Path) -> None:
    files = sorted(each.name for each in folder.iterdir() if each.is_file())
    for file in files:
        with (folder / file).open("rb") as source:
            store.files.put(path(name, file), source)
    store.files.put(path(name, LISTING), BytesIO(json.dumps(files).encode()))


def fetch(store: Store, name: str) -> Path:
    """The model's folder on this machine. It appears whole or not at all."""
    folder = _copy(store, name)
    if folder.is_dir():
        folder.touch()
        return folder
    folder.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        listing, draft = Path(scratch, LISTING), Path(scratch, "model")
        draft.mkdir()
        try:
            store.files.download(path(name, LISTING), listing)
            for file in json.loads(listing.read_bytes()):
                store.files.download(path(name, file), draft / Path(file).name)
            folder.with_suffix(NAME).write_text(name, encoding="utf-8")
            draft.rename(folder)
        except OSError as error:
            if outages.behind(error):
                raise
            # Unless another worker has just fetched it too.
            if not folder.is_dir():
                cause = f"The fine-tuned encoder could not be read from the store: {error}"
                raise EncoderUnavailable(cause) from error
    return folder


def remove(store: Store, name: str) -> None:
    store.files.remove(path(name))
    shutil.rmtree(_copy(store, name), ignore_errors=True)
    _copy(store, name).with_suffix(NAME).unlink(missing_ok=True)


def remove_idle_copies(store: Store) -> None:
    """And those of models that were deleted. `fetch` brings back any that is wanted again."""
    for folder in (store.settings.home / "models").glob("[0-9a-f]" * 16):
        # Renamed first, so that half a copy is never taken for the model.
        with suppress(FileNotFoundError), tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            note, idle = folder.with_suffix(NAME), time.time() - folder.stat().st_mtime
            if idle > IDLE_SECONDS or not store.files.exists(
                path(note.read_text("utf-8"), LISTING)
            ):
                folder.rename(Path(scratch, folder.name))
                note.unlink()
