"""Which module learns each task, and which one encodes each kind of item."""

from collections.abc import Sequence
from importlib import import_module
from typing import Any, Protocol, cast

from goldloop_workers.learning.items import Embeddings
from goldloop_workers.learning.model import Learner

# Imported on use: most workers only ever need one or two.
_ENCODINGS = {
    "text": "encoders.sentences",
    "image": "encoders.images",
    "table": "tables.encoder",
    "tokens": "spans.encoder",
}


class Encoder(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def revision(self) -> str: ...

    def encode(self, contents: Sequence[Any], /) -> Embeddings:
        """Takes what `Items.texts` holds, except that an image comes as the bytes of its file."""


class Encoding(Protocol):
    """One kind of item's module."""

    # Whether its encoders can embed a class's name beside the items.
    READS_NAMES: bool
    # Items to encode between one stop and the next.
    SHARD_ITEMS: int

    def default_encoders(self, texts: Sequence[str]) -> list[str]:
        """Names of the encoders that suit these items, the first to be worth running first."""

    def load_encoder(self, name: str, /) -> Encoder:
        """Raises `EncoderUnavailable`."""


def learner(task: str) -> Learner:
    return cast(Learner, import_module(f"{__package__}.{task}.learner"))


def encoding(modality: str, task: str) -> Encoding:
    kind = learner(task).READS or modality
    return cast(Encoding, import_module(f"{__package__}.{_ENCODINGS[kind]}"))
