"""Pretrained encoders that give a vector for each unit of a text."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from goldloop_workers.learning.device import within_memory
from goldloop_workers.learning.encoders import hub, sentences
from goldloop_workers.learning.encoders.language import is_english
from goldloop_workers.learning.items import Ragged, Rows
from goldloop_workers.learning.spans.windows import Window, cut_windows, padded, unit_means

MPNET = "sentence-transformers/all-mpnet-base-v2"
MULTILINGUAL = "google-bert/bert-base-multilingual-cased"

READS_NAMES = False
SHARD_ITEMS = 256

VERSION = 1  # Raise when `encode` or the units change, so that cached vectors are made again.
WINDOW_TOKENS = 256
# Middle layers say most about a word in its place, so those above are not run. A sentence
# encoder turns to the topic sooner than a language model does.
DEPTH = 2 / 3
SENTENCE_ENCODER_DEPTH = 1 / 2
AVERAGED_LAYERS = 1 / 4


@dataclass(frozen=True)
class TokenEncoder:
    """A frozen transformer, read at a few of its middle layers."""

    name: str
    revision: str
    folder: Path
    window_tokens: int
    layers: slice  # Of the hidden states, which begin with the embeddings.
    tokenizer: Any
    model: Any
    # A fast tokenizer cannot be used by two threads at once.
    _lock: threading.Lock = field(default_factory=threading.Lock, repr=False)

    @torch.inference_mode()
    def encode(self, texts: Sequence[str]) -> Ragged:
        """One vector for each of `units.split`, in the order of `texts`."""
        if not len(texts):
            return self.encode([""])[np.arange(0)]
        windows, lengths = self.cut(texts)
        device = self.model.device
        budget = sentences.CPU_BATCH_TOKENS if device.type == "cpu" else sentences.GPU_BATCH_TOKENS
        vectors = np.empty((lengths.sum(), self.model.config.hidden_size), dtype=np.float16)

        def embed(places: Rows) -> NDArray[np.float16]:
            means = self.read([windows[place] for place in places])
            # Some model families have a few dimensions too large for float16.
            return means.clamp(-6e4, 6e4).half().cpu().numpy()

        # Smaller batches than for whole texts: a shard holds few windows of any one length.
        for places in sentences.token_batches(np.array([len(w.ids) for w in windows]), budget // 4):
            batch = [windows[place] for place in places]
            rows = np.concatenate([w.first + np.arange(len(w.pieces)) for w in batch])
            vectors[rows] = within_memory(embed, places)
        return Ragged(vectors, lengths)

    def cut(self, texts: Sequence[str]) -> tuple[list[Window], Rows]:
        with self._lock:
            return cut_windows(self.tokenizer, texts, self.window_tokens)

    def read(self, windows: Sequence[Window]) -> torch.Tensor:
        """The vectors [U, d] of the windows' units, end to end."""
        inputs = padded(windows, self.tokenizer.pad_token_id or 0, self.model.device)
        states = self.model(**inputs, output_hidden_states=True).hidden_states[self.layers]
        return unit_means(torch.stack(states).float().mean(0), windows)


def default_encoders(texts: Sequence[str]) -> list[str]:
    return [MPNET] if is_english(texts) else [MULTILINGUAL]


@lru_cache(maxsize=sentences.WARM_ENCODERS)
def load_encoder(name: str) -> TokenEncoder:
    """Load a Hugging Face model or a local folder, from safetensors and with no remote code."""
    folder = hub.model_folder(name)
    tokenizer, model = hub.load_tokenizer(name, folder), hub.load_model(name, folder)
    if not tokenizer.is_fast:
        raise hub.EncoderUnavailable(
            f"The tokenizer of {name} gives no offsets. Use a model that has a tokenizer.json."
        )
    if model.config.is_encoder_decoder:
        model = model.get_encoder()
    count = model.config.num_hidden_layers
    share = SENTENCE_ENCODER_DEPTH if (folder / "modules.json").is_file() else DEPTH
    # A fine-tuned copy names the depth that it was trained at.
    depth = getattr(model.config, "token_depth", max(1, round(share * count)))
    keep_layers(model, depth)
    return TokenEncoder(
        name=name,
        revision=f"{hub.revision(name, folder)}-u{VERSION}",
        folder=folder,
        window_tokens=hub.readable_tokens(model, tokenizer, WINDOW_TOKENS),
        layers=slice(depth + 1 - max(1, round(AVERAGED_LAYERS * count)), depth + 1),
        tokenizer=tokenizer,
        model=model,
    )


def keep_layers(model: Any, depth: int) -> None:
    count = model.config.num_hidden_layers
    for module in list(model.modules()):
        if isinstance(module, torch.nn.ModuleList) and len(module) == count:
            del module[depth:]
            break
