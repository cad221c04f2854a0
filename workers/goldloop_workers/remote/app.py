"""The Modal app. Deploy it with `modal deploy -m goldloop_workers.remote.app`."""

import os
import sys
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import modal

from goldloop_workers.remote import calls, shipment

ENCODING_SECONDS = 15 * 60
TRAINING_SECONDS = 6 * 3_600


def _image() -> modal.Image:
    """With this machine's versions, but never its CPU-only build of torch."""
    pinned = [f"{name}=={version(name).partition('+')[0]}" for name in shipment.LIBRARIES]
    image = modal.Image.debian_slim("{}.{}".format(*sys.version_info)).pip_install(*pinned)
    image = image.env({"HF_HUB_DISABLE_TELEMETRY": "1"})
    for folder, wanted in shipment.files().items():
        ignored = partial(_is_ignored, folder, wanted)
        image = image.add_local_dir(folder, f"/root/{folder.name}", ignore=ignored)
    return image


def _is_ignored(folder: Path, wanted: list[Path], path: Path) -> bool:
    return folder / path not in wanted


app = modal.App(
    os.environ.get("GOLDLOOP_MODAL_APP", "").strip() or "goldloop",
    image=_image(),
    include_source=False,
)
_OPTIONS: dict[str, Any] = {
    "gpu": os.environ.get("GOLDLOOP_MODAL_GPU", "").strip() or "L4",
    "allow_pickle": False,
    "restrict_modal_access": True,
}


@app.function(timeout=ENCODING_SECONDS, **_OPTIONS)
def encode(request: calls.Message) -> calls.Message:
    return calls.encode(request)


@app.function(timeout=TRAINING_SECONDS, **_OPTIONS)
def fine_tune(request: calls.Message) -> calls.Message:
    return calls.fine_tune(request)
