"""Both ends of a remote call. Only plain values and bytes travel, with arrays as safetensors."""

import hashlib
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from goldloop.errors import Refusal
from goldloop_workers.learning.encoders import hub
from goldloop_workers.learning.finetuning import trial
from goldloop_workers.learning.finetuning.finetune import Examples
from goldloop_workers.learning.items import to_arrays
from goldloop_workers.learning.learners import Encoder, encoding
from goldloop_workers.remote import shipment

Message = dict[str, Any]

# Where a container keeps the encoders that it was sent, for as long as it lives.
RECEIVED = Path(tempfile.gettempdir(), "goldloop-encoders")


class _Lacking(Exception):
    """The encoder is on no hub, and has not been sent."""


def describe(encoder: Encoder, modality: str, task: str) -> Message:
    """What every request starts with. A hub's model is named at the commit that is in use here."""
    folder, own = hub.model_folder(encoder.name), Path(encoder.name).is_dir()
    return {
        "code": shipment.fingerprint(),
        "modality": modality,
        "task": task,
        # An encoder's prefix may follow from its folder's name.
        "encoder": folder.name if own else f"{encoder.name.partition('@')[0]}@{folder.name}",
        "on_hub": not own,
        "revision": encoder.revision,
    }


def read_model(folder: Path) -> dict[str, bytes]:
    return {it.name: it.read_bytes() for it in folder.iterdir() if it.suffix in hub.MODEL_SUFFIXES}


def write_model(files: Mapping[str, bytes], folder: Path) -> None:
    for name, content in files.items():
        if Path(name).name != name or Path(name).suffix not in hub.MODEL_SUFFIXES:
            raise Refusal(f"{name[:100]!r} is no file of a model.")
        (folder / name).write_bytes(content)


def pack(examples: Examples) -> Message:
    arrays = {name: it for name, it in vars(examples).items() if isinstance(it, np.ndarray)}
    stored = safetensors.numpy.save({name: it.copy() for name, it in arrays.items()})
    return {"texts": list(examples.texts), "lopsided": examples.lopsided, "arrays": stored}


def encode(request: Message) -> Message:
    def work(encoder: Encoder) -> Message:
        return {"arrays": safetensors.numpy.save(to_arrays(encoder.encode(request["contents"])))}

    return _answer(request, work)


def fine_tune(request: Message) -> Message:
    """The `note` comes back as it went, for a worker that did not make the request."""

    def work(start: Encoder) -> Message:
        arrays = safetensors.numpy.load(request["arrays"])
        examples = Examples(request["texts"], lopsided=request["lopsided"], **arrays)
        with tempfile.TemporaryDirectory() as folder:
            done = trial.train(request["task"], start, examples, Path(folder), lambda _: None)
            return {
                "files": read_model(Path(folder)),
                "training": vars(done),
                "note": request["note"],
            }

    return _answer(request, work)


def _answer(request: Message, work: Callable[[Encoder], Message]) -> Message:
    try:
        if request["code"] != shipment.fingerprint():
            raise Refusal("The app is from another version of Goldloop. Deploy it again.")
        encoder = encoding(request["modality"], request["task"]).load_encoder(_located(request))
        if encoder.revision != request["revision"]:
            raise Refusal(f"It has another revision of {request['encoder']} than this worker.")
        return work(encoder)
    except _Lacking:
        return {"lacking": True}
    except Refusal as refusal:
        return {"refusal": str(refusal)}


def _located(request: Message) -> str:
    if request["on_hub"]:
        return str(request["encoder"])
    digest = hashlib.sha256(request["revision"].encode()).hexdigest()[:16]
    folder = RECEIVED / digest / Path(request["encoder"]).name
    if not folder.is_dir():
        if "files" not in request:
            raise _Lacking
        folder.parent.mkdir(parents=True, exist_ok=True)
        # A cancelled call must not leave half a model.
        write_model(request["files"], draft := Path(tempfile.mkdtemp(dir=folder.parent)))
        draft.rename(folder)
    return str(folder)
