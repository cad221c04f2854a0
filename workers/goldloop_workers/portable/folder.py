"""Loading an exported model's folder."""

import hashlib
import json
from collections.abc import Callable
from os import PathLike
from pathlib import Path

from goldloop.errors import Refusal
from goldloop.models.model_cards import CHECKSUMS, FORMAT, MANIFEST, OWN, Card, EncoderUsed
from goldloop_workers.learning.learners import Encoder, encoding
from goldloop_workers.portable import trees
from goldloop_workers.portable.model import Fitted, PortableModel


def load(where: str | PathLike[str]) -> PortableModel:
    folder = Path(where).resolve()
    if not (folder / MANIFEST).is_file():
        raise Refusal(f"{where} is not a model's folder: it has no {MANIFEST}. Unzip it first?")
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        if manifest["format"] != FORMAT:
            raise Refusal(
                f"{where} is a model of format {manifest['format']}, and this Goldloop reads "
                f"format {FORMAT}. Export it again, or install the version that exported it."
            )
        card = Card.model_validate(manifest)
        names = [trees.TREE, trees.WEIGHTS, *(it.name for it in folder.glob(trees.ESTIMATORS))]
        files = {name: (folder / name).read_bytes() for name in (MANIFEST, *names)}
        fitted = trees.read(files)
        if not isinstance(fitted, Fitted):
            raise ValueError(f"{trees.TREE} holds no model")
        _require_unchanged(files, folder / CHECKSUMS)
    except Refusal:
        raise
    except Exception as error:  # Each file's reader raises its own kinds.
        raise Refusal(f"The model in {where} cannot be read: {error}. Export it again.") from error
    return assemble(
        card, fitted, lambda used: str(folder / used.folder) if used.folder else used.pinned
    )


def _require_unchanged(files: dict[str, bytes], checksums: Path) -> None:
    """A damaged file may well load, and then fail or answer wrongly."""
    if checksums.exists():
        sums = checksums.read_text(encoding="utf-8").split()
        for name, content in files.items():
            if hashlib.sha256(content).hexdigest() not in sums:
                raise ValueError(f"{name} is not as {CHECKSUMS} says it was exported")


def assemble(card: Card, fitted: Fitted, locate: Callable[[EncoderUsed], str]) -> PortableModel:
    """`locate` gives the name or folder that an encoder loads from."""
    wanted = (each for each in card.encoders if each.name != OWN)
    encoders = [(each, _encoder(card, each, locate(each))) for each in wanted]
    return PortableModel(card, fitted, encoders)


def _encoder(card: Card, used: EncoderUsed, name: str) -> Encoder:
    encoder = encoding(card.modality, card.task).load_encoder(name)
    if encoder.revision != used.revision:
        raise Refusal(
            f"The model learned from {used.name} at revision {used.revision}, and this machine has "
            f"{encoder.revision}. Start a round, and export its model again."
        )
    return encoder
