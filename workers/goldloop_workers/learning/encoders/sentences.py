"""Pretrained text encoders: which to use, loading them safely, and running them fast."""

import json
import re
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from goldloop_workers.learning.device import within_memory
from goldloop_workers.learning.encoders import hub
from goldloop_workers.learning.encoders.language import is_english

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
E5 = "intfloat/e5-small-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

READS_NAMES = True
SHARD_ITEMS = 1024

POOLING_VERSION = 2  # Raise when `encode` changes, so that cached embeddings are made again.
# Before the last layers fold everything into topic, they still show a text's form and tone.
INNER_DEPTH = 5 / 6
MAX_TOKENS = 256
MAX_CHARACTERS = 16 * MAX_TOKENS  # Spares the tokenizer text that would be cut anyway.
CPU_BATCH_TOKENS = 2048  # Activations stay in cache.
GPU_BATCH_TOKENS = 32768
TOKENIZED_AT_ONCE = 8192
WARM_ENCODERS = 4


@dataclass(frozen=True)
class Encoder:
    """A frozen transformer that turns each text into one vector."""

    name: str
    revision: str
    folder: Path
    prefix: str
    max_tokens: int
    tokenizer: Any
    model: Any
    # A fast tokenizer cannot be used by two threads at once.
    _lock: threading.Lock = field(default_factory=threading.Lock, repr=False)

    def encode(self, texts: Sequence[str]) -> NDArray[np.float16]:
        """Embeddings [N, d], in the order of `texts`."""
        if not len(texts):
            return self.encode([""])[:0]
        starts = range(0, len(texts), TOKENIZED_AT_ONCE)
        return np.concatenate([self._encode(texts[i : i + TOKENIZED_AT_ONCE]) for i in starts])

    def tokenize(self, texts: Sequence[str]) -> list[list[int]]:
        """Token ids of each text, with the model's prefix, cut to its length."""
        # Lone surrogates, which JSON allows, would stop the tokenizer.
        cut = [self.prefix + t[:MAX_CHARACTERS].encode(errors="replace").decode() for t in texts]
        with self._lock:
            ids = self.tokenizer(cut, truncation=True, max_length=self.max_tokens)["input_ids"]
        return [row or [self.tokenizer.pad_token_id or 0] for row in ids]

    @torch.inference_mode()
    def _encode(self, texts: Sequence[str]) -> NDArray[np.float16]:
        ids = self.tokenize(texts)
        lengths = np.array([len(row) for row in ids])
        device = self.model.device
        budget = CPU_BATCH_TOKENS if device.type == "cpu" else GPU_BATCH_TOKENS

        def embed(batch: NDArray[np.int64]) -> NDArray[np.float16]:
            real = np.arange(lengths[batch].max()) < lengths[batch, None]  # [B, tokens]
            padded = np.full(real.shape, self.tokenizer.pad_token_id or 0)
            padded[real] = np.concatenate([ids[i] for i in batch])
            mask = torch.from_numpy(real).to(device)
            output = self.model(
                input_ids=torch.from_numpy(padded).to(device),
                attention_mask=mask.long(),
                output_hidden_states=True,
            )
            return pool_tokens(output.hidden_states, mask).half().cpu().numpy()

        batches = list(token_batches(lengths, budget))
        vectors = np.concatenate([within_memory(embed, batch) for batch in batches])
        return vectors[np.argsort(np.concatenate(batches))]


def pool_tokens(layers: Sequence[torch.Tensor], mask: torch.Tensor) -> torch.Tensor:
    """Unit means [B, 2d] of the last layer and an inner one, over the real tokens.

    `layers` are the states [B, tokens, d] from the embeddings up; `mask` is [B, tokens].
    """
    inner = layers[round(INNER_DEPTH * (len(layers) - 1))]
    totals = [(layer.float() * mask[..., None]).sum(1) for layer in (layers[-1], inner)]
    return torch.cat([torch.nn.functional.normalize(total, dim=1) for total in totals], 1)


def token_batches(lengths: NDArray[np.int64], budget: int) -> Iterator[NDArray[np.int64]]:
    """Indices in batches of like length, each within `budget` tokens once padded."""
    order = np.argsort(-lengths, kind="stable")
    start = 0
    while start < len(order):
        count = max(1, budget // int(lengths[order[start]]))
        yield order[start : start + count]
        start += count


def default_encoders(texts: Sequence[str]) -> list[str]:
    """Hub names of the encoders that suit these texts, the first to be worth running first."""
    return [MINILM, E5] if is_english(texts) else [MULTILINGUAL]


@lru_cache(maxsize=WARM_ENCODERS)
def load_encoder(name: str) -> Encoder:
    """Load a Hugging Face model or a local folder, from safetensors and with no remote code."""
    folder = hub.model_folder(name)
    tokenizer, model = hub.load_tokenizer(name, folder), hub.load_model(name, folder)
    return Encoder(
        name=name,
        revision=f"{hub.revision(name, folder)}-p{POOLING_VERSION}",
        folder=folder,
        prefix=_prefix(name, folder),
        max_tokens=hub.readable_tokens(model, tokenizer, MAX_TOKENS),
        tokenizer=tokenizer,
        model=model.get_encoder() if model.config.is_encoder_decoder else model,
    )


def _prefix(name: str, folder: Path) -> str:
    """What the model expects before each text. A `text_prefix` in its config.json decides."""
    config = json.loads((folder / "config.json").read_text(encoding="utf-8"))
    is_e5 = re.search(r"(^|[-_])e5[-_]", Path(name).name.lower())
    return str(config.get("text_prefix", "query: " if is_e5 else ""))
