import pytest

from goldloop.errors import Refusal
from goldloop.tasks import spans

IDS = {"per": 1, "loc": 2}


def span(start, end, label="PER"):
    return {"start": start, "end": end, "label": label}


def test_spans_are_put_in_order_and_may_touch():
    given = [span(5, 7), span(3, 5, " loc"), span(5, 7)]
    assert spans.parse(given, IDS, "東京\n川崎𠮷田") == [[3, 5, 2], [5, 7, 1]]


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ([span(2, 5), span(4, 8)], "overlap"),
        ([span(2, 5), span(2, 5, "LOC")], "overlap"),
        ([span(9, 14)], "13 characters"),
        ([span(3, 3)], "empty"),
        ([span(-1, 3)], "outside"),
        ([span(1, 2)], "white space"),
        ([span(2, 5, "ORG")], "not one of"),
        ([span(True, 5)], "whole-number"),
        ("PER", "takes spans"),
    ],
)
def test_a_faulty_answer_is_refused_with_its_cause(given, cause):
    with pytest.raises(Refusal, match=cause):
        spans.parse(given, IDS, "😀 Ana in Oslo")


def test_each_span_is_voted_on_apart_and_the_winners_never_overlap():
    answers = [[[0, 3, 1], [5, 9, 2]], [[0, 3, 1], [4, 9, 2]], [[5, 9, 2], [10, 12, 1]]]
    assert spans.vote(answers, [0.85] * 3, 2)[0] == [[0, 3, 1], [5, 9, 2]]
    value, confidence = spans.vote([[[0, 3, 1]], [[2, 4, 1]]], [0.85, 0.85], 2)
    assert (len(value), confidence) == (1, 0.5)


def test_a_token_is_a_word_or_a_character_of_a_script_without_spaces():
    assert spans.units("It's  in Oslo ,\nright?") == 5
    assert spans.units("東京で2020年に。") == 7
