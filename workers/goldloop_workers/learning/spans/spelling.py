"""What a word looks like, as hashed vectors that need no download and no vocabulary."""

import hashlib
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from functools import cache, lru_cache

import numpy as np
import torch
from torch.nn.functional import normalize

_RUN = re.compile(r"(.)\1+")
SLOTS = 4  # For each clue, so that no one collision makes two clues the same.
REMEMBERED = 2**17  # Words, between rounds.


@cache
def _character_kind(character: str) -> str:
    if character.isdigit():
        return "0"
    if character.isupper() or character.islower():
        return "A" if character.isupper() else "a"
    if character.isalpha():  # The first letter of its script's name: kanji, hiragana, katakana.
        return unicodedata.name(character, "?")[0].replace("A", "B")
    return character


def shape_clues(word: str) -> list[str]:
    shape = _RUN.sub(r"\1", "".join(map(_character_kind, word[:24])))
    return [f"shape {shape}", f"first {shape[:1]}", f"long {shape[-1:]} {min(len(word), 5)}"]


def letter_clues(word: str) -> list[str]:
    word = word.lower()
    affixes = [*(f"<{word[:n]}" for n in (2, 4)), *(f"{word[-n:]}>" for n in (1, 2, 3))]
    return [f"<{word}>", *affixes]


def hashed(words: Sequence[str], clues: Callable[[str], Iterable[str]], width: int) -> torch.Tensor:
    """Unit vectors [W, width], whose dot products are near the share of clues in common."""
    digests = b"".join([_digests(word, clues) for word in words])
    numbers = np.frombuffer(digests, dtype="<u2").reshape(len(words), -1).astype(np.int64)
    signs = torch.from_numpy(numbers % 2 * 2 - 1).float()
    vectors = torch.zeros(len(words), width)
    return normalize(vectors.scatter_add_(1, torch.from_numpy(numbers // 2 % width), signs))


@lru_cache(maxsize=REMEMBERED)
def _digests(word: str, clues: Callable[[str], Iterable[str]]) -> bytes:
    return b"".join(map(_digest, clues(word)))


@lru_cache(maxsize=REMEMBERED)
def _digest(clue: str) -> bytes:
    return hashlib.blake2s(clue.encode(errors="replace"), digest_size=2 * SLOTS).digest()
