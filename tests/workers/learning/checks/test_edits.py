import pytest

from goldloop_workers.learning.checks.edits import bare, near_texts

LONG = "The committee met on Tuesday and heard what the auditors had found in the accounts. " * 6


def are_copies(*texts):
    keys = [bare(text) for text in texts]
    return keys[0] == keys[1] or len(near_texts(texts, keys)[0]) == 1


@pytest.mark.parametrize(
    "pair",
    [
        ("Where is my new card?", "ＷＨＥＲＥ  is my new card"),
        ("Where is my new card?", "Where is my nwe card?"),
        (
            "How long does a transfer from abroad take?",
            "So how long does a transfer from abroad take",
        ),
        ("カードの暗証番号を忘れてしまいました。", "ｶｰﾄﾞの暗証番号を忘れてしましました"),
        (f"{LONG} It took 3 hours.", f"{LONG} It took 4 hours."),
    ],
)
def test_form_and_small_edits_make_copies(pair):
    assert are_copies(*pair)


@pytest.mark.parametrize(
    "pair",
    [
        ("I can pay with my card at the station", "I can't pay with my card at the station"),
        ("Send 100 pounds to my savings account", "Send 900 pounds to my savings account"),
        ("Set the freezer to -15 degrees", "Set the freezer to 15 degrees"),
        ("The dose is 1.5 mg every morning", "The dose is 15 mg every morning"),
        ("Please lock my card before the weekend", "Please unlock my card before the weekend"),
        ("Which foods are rich in vitamin B?", "Which foods are rich in vitamin C?"),
        ("What is the capital city of France?", "What is the capital city of Greece?"),
        ("Move it from savings to checking", "Move it from checking to savings"),
        ("That was quite a film tonight 😀", "That was quite a film tonight 😡"),
        ("このカードは海外のお店でも普通に使えます", "このカードは海外のお店でも普通に使えません"),
    ],
)
def test_minimal_pairs_are_not_copies(pair):
    assert not are_copies(*pair)
