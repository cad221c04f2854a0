"""Finding a pretrained model's files and loading them safely: no pickle and no remote code."""

import hashlib
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import httpx

from goldloop.errors import Refusal
from goldloop_workers.learning.device import best_device, encoding_dtype

HUB_TIMEOUT_SECONDS = 3.0
# Configuration, vocabularies and safetensors: nothing that could hold code or a pickle.
HUB_FILES = ["*.json", "*.txt", "*.model", "model*.safetensors"]
MODEL_SUFFIXES = {".json", ".txt", ".model", ".safetensors"}

# The hub's client reads these when it is first imported. It would tell the hub which libraries are
# installed and how its downloads went, and transformers would list each weight that it leaves out.
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")


class EncoderUnavailable(Refusal):
    """The encoder cannot be loaded. The message says why."""


def model_folder(name: str) -> Path:
    """The files of a Hugging Face model or of a local folder."""
    folder = Path(name) if Path(name).is_dir() else _snapshot(name)
    if not _is_complete(folder):
        raise EncoderUnavailable(
            f"{name} needs a config.json and weights as safetensors; pickled weights are not read."
        )
    return folder


def revision(name: str, folder: Path) -> str:
    """Changes whenever the model's files do."""
    return _digest(folder) if Path(name).is_dir() else folder.name[:16]


def load_model(name: str, folder: Path) -> Any:
    """The transformer, ready to encode on the best device."""
    import transformers

    device = best_device()
    transformers.utils.logging.disable_progress_bar()
    with _loading(name):
        model = transformers.AutoModel.from_pretrained(
            folder, use_safetensors=True, trust_remote_code=False, dtype=encoding_dtype(device)
        )
    return model.to(device).eval()


def load_tokenizer(name: str, folder: Path) -> Any:
    import transformers

    with _loading(name):
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise EncoderUnavailable(f"{name} has no tokenizer files. Save its tokenizer beside it.")
    return tokenizer


def readable_tokens(model: Any, tokenizer: Any, wanted: int) -> int:
    """As many of the tokens wanted as the model can read at once."""
    # Some model families keep two positions for themselves.
    positions = getattr(model.config, "max_position_embeddings", 0) - 2
    return int(min(wanted, tokenizer.model_max_length, positions if positions > 0 else wanted))


@contextmanager
def _loading(name: str) -> Iterator[None]:
    _share_log()
    try:
        yield
    except Exception as error:  # Each model family and file reader raises its own kinds.
        raise EncoderUnavailable(f"{name} could not be loaded: {error}") from error


def _share_log() -> None:
    """These libraries each add a handler of their own when they are imported."""
    for library in map(logging.getLogger, ("huggingface_hub", "transformers")):
        library.handlers.clear()
        library.propagate = True


def _is_complete(folder: Path) -> bool:
    return (folder / "config.json").is_file() and any(folder.glob("*.safetensors"))


def _snapshot(name: str) -> Path:
    """The model's folder in the Hugging Face cache. The network is used only to fill it.

    `name@commit` is that version of the model, and `name` the one that was first downloaded.
    """
    import huggingface_hub as hub

    _share_log()
    name, _, commit = name.partition("@")
    try:
        cached = hub.try_to_load_from_cache(name, "config.json", revision=commit or None)
    except ValueError as error:
        raise EncoderUnavailable(f"{name} is neither a folder nor a model's name.") from error
    if isinstance(cached, str):
        folder = Path(cached).parent
        readers = [*folder.glob("tokenizer*"), *folder.glob("preprocessor*")]
        if _is_complete(folder) and readers:
            return folder
    if hub.constants.HF_HUB_OFFLINE:
        raise EncoderUnavailable(f"{name} is not downloaded, and HF_HUB_OFFLINE is set.")
    # Mirrors set a huge timeout to mean none, and from 25 days on the client's sockets overflow.
    hub.constants.HF_HUB_ETAG_TIMEOUT = min(hub.constants.HF_HUB_ETAG_TIMEOUT, 86_400)
    try:
        # The hub's client retries for minutes when there is no network.
        httpx.head(hub.hf_hub_url(name, "config.json"), timeout=HUB_TIMEOUT_SECONDS)
        found = hub.snapshot_download(
            name, revision=commit or None, allow_patterns=HUB_FILES, ignore_patterns="*/*"
        )
        return Path(found)
    except Exception as error:  # The client's errors share no base class.
        reason = str(error).strip().partition("\n")[0] or type(error).__name__
        raise EncoderUnavailable(f"{name} could not be downloaded: {reason}") from error


def _digest(folder: Path) -> str:
    digest = hashlib.sha256()
    for path in sorted(folder.iterdir()):
        if path.suffix in MODEL_SUFFIXES:
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:16]
