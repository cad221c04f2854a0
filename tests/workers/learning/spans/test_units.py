import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from goldloop_workers.learning.items import Items
from goldloop_workers.learning.spans.tags import to_tags, to_values
from goldloop_workers.learning.spans.units import Units, split


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("😀 Ana in Oslo", ["😀", "Ana", "in", "Oslo"]),
        ("A\r\nB\r\nOslo", ["A", "B", "Oslo"]),
        ("東京\n川崎𠮷田", ["東", "京", "川", "崎", "𠮷", "田"]),
        ("ソニー・グループは1946年", ["ソニー", "・", "グループ", "は", "1946", "年"]),
        ("Cafe\u0301 Oslo", ["Cafe\u0301", "Oslo"]),
        ("  ذَهَبَ  إلى أوسلو", ["ذَهَبَ", "إلى", "أوسلو"]),
        ("हिन्दी भाषा 👍🏽", ["हिन्दी", "भाषा", "👍🏽"]),
        ('"Oslo"-based', ['"', "Oslo", '"', "-", "based"]),
        ("see (https://example.org/a?b=1).", ["see", "(", "https://example.org/a?b=1", ")", "."]),
        (" \n", [""]),
    ],
)
def test_units_are_words_or_characters(text, words):
    assert [text[start:end] for start, end in split(text)] == words


@settings(derandomize=True, database=None, deadline=None)
@given(st.text(st.characters(exclude_categories=())))
def test_units_hold_every_character_but_white_space_once(text):
    assert "".join(text[start:end] for start, end in split(text)) == "".join(text.split())


def test_spans_come_back_from_their_tags():
    units = Units.of(Items(["Ana Lee Oslo Rome", "", "東京川崎", "no"]))
    values = [[[0, 7, 1], [8, 12, 0], [13, 17, 0]], [], [[0, 2, 0], [2, 4, 0]], []]
    tags = to_tags(units, values)
    assert tags.tolist() == [3, 4, 1, 1, 0, 1, 2, 1, 2, 0]
    assert to_values(units, tags) == values


def test_a_span_takes_the_units_it_touches():
    units = Units.of(Items(["the BerlinOslo line"]))
    tags = to_tags(units, [[[4, 10, 0], [10, 17, 1]]])
    assert to_values(units, tags) == [[[4, 14, 0], [15, 19, 1]]]


def test_a_span_never_runs_into_the_next_text():
    units = Units.of(Items(["a b", "c d"]))
    assert to_values(units, np.array([0, 2, 2, 4])) == [[[2, 3, 0]], [[0, 1, 0], [2, 3, 1]]]


def test_parts_hold_whole_items_and_every_unit():
    units = Units.of(Items(["a b", "c " * 9, "d", "e f g"]))
    parts = list(units.parts(4))
    assert [part.lengths.tolist() for _, part in parts] == [[2, 9], [1], [3]]
    assert all(part.words == units.words[place] for place, part in parts)
