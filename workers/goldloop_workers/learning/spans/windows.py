"""Texts as overlapping windows of subwords, and the way back from subwords to units."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from goldloop_workers.learning.items import Rows
from goldloop_workers.learning.spans.units import split

# The share of a window at each end that is only there as context for the middle.
MARGIN = 1 / 8
_SPACE = re.compile(r"\s")


@dataclass(frozen=True, eq=False)
class Window:
    """A stretch that the model reads at once, and the units whose vectors it gives."""

    ids: Rows  # [S], with the model's special tokens
    first: int  # Its first unit, counting through all the texts.
    pieces: Rows  # [U, 2], where each unit's subwords start and end among `ids`


def cut_windows(tokenizer: Any, texts: Sequence[str], size: int) -> tuple[list[Window], Rows]:
    """Windows of at most `size` ids that give each unit once, in order; and each text's units."""
    # Offsets are kept: lone surrogates, which would stop the tokenizer, become one "?" each.
    # Byte-level vocabularies know a word by the space before it, so the first gets one too.
    plain = [" " + _SPACE.sub(" ", text.encode(errors="replace").decode()) for text in texts]
    found = tokenizer(
        plain, return_offsets_mapping=True, return_special_tokens_mask=True, verbose=False
    )
    windows, lengths, done = [], [], 0
    for place, text in enumerate(texts):
        ids = np.array(found["input_ids"][place], dtype=np.int64)
        real = np.flatnonzero(np.array(found["special_tokens_mask"][place]) == 0)
        bounds = np.array(split(text), dtype=np.int64) + 1
        lengths.append(len(bounds))
        if len(real):
            offsets = np.array(found["offset_mapping"][place])[real]
            begin, end = int(real[0]), int(real[-1]) + 1
            windows += _windows(ids, begin, end, _pieces(bounds, offsets), done, size)
        else:
            ids = ids if len(ids) else np.array([tokenizer.pad_token_id or 0])
            windows.append(Window(ids, done, np.tile([0, 1], (len(bounds), 1))))
        done += len(bounds)
    return windows, np.array(lengths, dtype=np.int64)


def _pieces(bounds: Rows, offsets: Rows) -> Rows:
    """[U, 2], the subwords that touch each unit. One that the tokenizer drops gets the next."""
    low = offsets[:, 1].searchsorted(bounds[:, 0], "right").clip(max=len(offsets) - 1)
    high = offsets[:, 0].searchsorted(bounds[:, 1])
    return np.stack([low, np.maximum(high, low + 1)], 1)


def _windows(ids: Rows, begin: int, end: int, pieces: Rows, first: int, size: int) -> list[Window]:
    before, body, after = ids[:begin], ids[begin:end], ids[end:]
    room = size - len(before) - len(after)
    margin = int(MARGIN * room)
    windows, done = [], 0
    while done < len(pieces):
        low = max(0, min(pieces[done, 0] - margin, len(body) - room))
        high = min(low + room, len(body))
        until = int(pieces[:, 0].searchsorted(high if high == len(body) else high - margin))
        mine = pieces[done:until].clip(max=high) - low + len(before)
        windows.append(Window(np.concatenate([before, body[low:high], after]), first + done, mine))
        done = until
    return windows


def padded(windows: Sequence[Window], pad: int, device: torch.device) -> dict[str, torch.Tensor]:
    """A transformer's inputs, each [B, S]."""
    lengths = np.array([len(window.ids) for window in windows])
    real = np.arange(lengths.max()) < lengths[:, None]
    ids = np.full(real.shape, pad)
    ids[real] = np.concatenate([window.ids for window in windows])
    inputs = {"input_ids": ids, "attention_mask": real.astype(np.int64)}
    return {name: torch.from_numpy(array).to(device) for name, array in inputs.items()}


def unit_means(states: torch.Tensor, windows: Sequence[Window]) -> torch.Tensor:
    """From subwords' states [B, S, d] to the windows' units [U, d], end to end."""
    counts = [len(window.pieces) for window in windows]
    owner = torch.from_numpy(np.repeat(np.arange(len(windows)), counts)).to(states.device)
    low, high = torch.from_numpy(np.concatenate([w.pieces for w in windows])).to(states.device).T
    totals = torch.nn.functional.pad(states.float().cumsum(1), (0, 0, 1, 0))
    return torch.div(totals[owner, high] - totals[owner, low], (high - low)[:, None])
