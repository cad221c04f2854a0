import io
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from goldloop.errors import Refusal
from goldloop.workshop import variants
from goldloop.workshop.variants import KINDS, Kind

ENGLISH = "I think I lost my card on the train.", "lost my card"
JAPANESE = "ねえたろう、天気を教えて。", "たろう"


def made(text, phrase, kind):
    return set(variants.of_text(text, phrase, [kind]))


def test_hiding_gives_the_seven_proper_subsets_of_three_parts():
    shown = {"たろ_", "た_う", "_ろう", "た__", "_ろ_", "__う", "___"}
    assert made(*JAPANESE, Kind.HIDDEN) == {f"ねえ{each}、天気を教えて。" for each in shown}
    assert "I think I ____ my ____ on the train." in made(*ENGLISH, Kind.HIDDEN)


@pytest.mark.parametrize(
    ("phrase", "count"),
    [
        ("lost my card", 7),
        ("top up", 7),
        ("refund", 7),
        ("a b c d e", 7),
        ("太郎", 3),
        ("きょう", 3),
    ],
)
def test_a_phrase_has_three_parts_if_it_has_as_many_letters(phrase, count):
    assert len(made(f"so {phrase} then", phrase, Kind.HIDDEN)) == count


@pytest.mark.parametrize(
    ("text", "phrase"), [ENGLISH, JAPANESE, ("太郎", "太郎"), ("stop", "stop")]
)
def test_only_shifted_texts_keep_the_whole_phrase_and_they_have_it_in_each_place(text, phrase):
    found = variants.of_text(text, phrase, KINDS["text"])
    assert set(found.values()) == set(KINDS["text"])
    assert all((phrase in each) == (kind == Kind.SHIFTED) for each, kind in found.items())
    places = {(each.startswith(phrase), each.endswith(phrase)) for each in found if phrase in each}
    assert places >= {(True, False), (False, False), (False, True)}


def test_truncating_cuts_the_text_inside_the_phrase():
    found = made("ねえ太郎、教えて", "太郎", Kind.TRUNCATED)
    assert found == {"ねえ太", "郎、教えて"}


@pytest.mark.parametrize(
    ("phrase", "near"), [("taro", "tara"), ("太郎", "大郎"), ("カード", "ガード"), ("кот", "кат")]
)
def test_a_near_miss_changes_one_letter_for_a_like_one(phrase, near):
    assert f"{near} да" in made(f"{phrase} да", phrase, Kind.ADVERSARIAL)


def test_the_phrase_changes_wherever_it_is_a_whole_word_in_any_case():
    assert "___ or ___, not scarf" in made("Car or car, not scarf", "CAR", Kind.HIDDEN)


def test_a_phrase_that_the_text_lacks_is_refused():
    with pytest.raises(Refusal, match="does not hold"):
        made(ENGLISH[0], "(.*", Kind.HIDDEN)


@given(st.text(), st.text(min_size=1).filter(str.strip), st.text())
def test_any_text_gives_only_new_texts_that_are_not_blank(before, phrase, after):
    found = variants.of_text(before + phrase + after, phrase.strip(), KINDS["text"])
    assert all(each.strip() and each != before + phrase + after for each in found)


def png(pixels):
    Image.fromarray(pixels).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


@pytest.mark.parametrize("shape", [(20, 60, 3), (60, 20, 3)])
def test_each_mask_hides_seven_subsets_of_the_region_and_nothing_else(shape):
    pixels = np.random.default_rng(0).integers(1, 256, shape, dtype=np.uint8)
    found = variants.of_image(png(pixels), (0.5, 0, 1, 0.5), KINDS["image"])
    assert Counter(found.values()) == dict.fromkeys(KINDS["image"], 7)
    for file, kind in found.items():
        changed = (np.array(Image.open(io.BytesIO(file))) != pixels).any(2)
        inside = changed[: shape[0] // 2, shape[1] // 2 :]
        assert inside.sum() == changed.sum()
        assert kind != Kind.BLACK or inside.sum() in (100, 200, 300)


def test_a_mask_that_changes_nothing_makes_no_candidate():
    found = variants.of_image(png(np.zeros((9, 9), np.uint8)), (0, 0, 1, 1), KINDS["image"])
    assert set(found.values()) == {Kind.NOISE}
