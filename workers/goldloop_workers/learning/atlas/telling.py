"""The words that tell a group of items from the rest, in any script and with no dictionary."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from goldloop_workers.learning.items import Rows
from goldloop_workers.learning.tables.cells import NUMBER_PARSERS, Record, as_text, read_record
from goldloop_workers.learning.tables.kinds import by_column

MAX_CHARACTERS = 600
MOST_WORDS = 6
MIN_SHARE = 0.1
MIN_SCORE = 0.15  # Of the best term's.
LONGEST_COMPOUND = 4
_HAN = "\u3400-\u9fff々"
_KATAKANA = "ァ-ヺー"
# Of other scripts, with the vowel signs of South Asia, which `\w` leaves out.
_LETTER = f"(?:[^\\W\\d_{_HAN}{_KATAKANA}ぁ-ゖ]|[\u0900-\u0e7f])"
# Japanese content words are mostly runs of one script. Short runs of hiragana are grammar.
_WORD = re.compile(f"([{_HAN}]+)|[{_KATAKANA}]{{2,30}}|[ぁ-ゖ]{{4,30}}|{_LETTER}{{2,30}}")


def words_of(text: str) -> Iterator[str]:
    for match in _WORD.finditer(unicodedata.normalize("NFKC", text[:MAX_CHARACTERS]).lower()):
        word = match[0]
        if match[1] and len(word) > LONGEST_COMPOUND:
            yield from (word[start : start + 2] for start in range(len(word) - 1))
        else:
            yield word


def _record_terms(records: Sequence[Record]) -> list[set[str]]:
    """A number is high or low if it is in the outer quarters of its column."""
    quartiles, as_number = {}, NUMBER_PARSERS[0]
    for name, cells in by_column(records).items():
        if len(numbers := [n for n in map(as_number, cells) if not math.isnan(n)]) > len(cells) / 2:
            quartiles[name] = np.quantile(numbers, [0.25, 0.75])

    def terms(record: Record) -> Iterator[str]:
        for name, cell in record.items():
            if name in quartiles and not math.isnan(number := as_number(cell)):
                low, high = quartiles[name]
                if not low <= number <= high:
                    yield f"{name} {'low' if number < low else 'high'}"
            elif len((text := as_text(cell)).split()) <= 2:
                yield f"{name} {text[:40]}"
            else:
                yield from words_of(text)

    return [set(terms(record)) for record in records]


def telling_words(texts: Sequence[str], modality: str, groups: Sequence[Rows]) -> list[list[str]]:
    """For each group, the terms that most of it has and few others do. Images have none."""
    if modality == "image" or not groups:
        return [[] for _ in groups]
    if modality == "table":
        terms = _record_terms([read_record(text) for text in texts])
    else:
        terms = [set(words_of(text)) for text in texts]
    everywhere = Counter(term for each in terms for term in each)

    def best(rows: Rows) -> list[str]:
        scores = {}
        for term, count in Counter(term for row in rows for term in terms[row]).items():
            inside = count / len(rows)
            outside = (everywhere[term] - count + 1) / (len(texts) - len(rows) + 1)
            if count > 1 and inside >= MIN_SHARE and inside > 2 * outside:
                scores[term] = inside * math.log(inside / outside) ** 2
        least = MIN_SCORE * max(scores.values(), default=0)
        kept = (term for term, score in scores.items() if score >= least)
        return sorted(kept, key=lambda term: (-scores[term], term))[:MOST_WORDS]

    return [best(rows) for rows in groups]
