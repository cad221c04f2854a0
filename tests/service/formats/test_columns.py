import pytest

from goldloop.words import class_key


def test_case_spacing_and_width_do_not_make_a_new_class():
    assert (
        len({class_key(n) for n in ["Billing", "billing ", "BILLING", "Ｂｉｌｌｉｎｇ\u3000"]}) == 1
    )
    assert class_key("ｶｰﾄﾞ") == class_key("カード")
    assert class_key("C++") != class_key("C")


@pytest.mark.parametrize("headings", [("message", "body"), ("subject", "body"), ("first", "last")])
def test_two_candidate_texts_are_named_with_the_option(read, refusal, headings):
    content = f"id,{','.join(headings)}\n1,My parcel is late,It was due last week\n"
    message = refusal(content)
    assert all(part in message for part in (*headings, "--text-column", "text column"))
    assert read(content, text_column=headings[1].upper())[0].text == "It was due last week"


def test_the_plain_names_outrank_their_synonyms(read):
    (row,) = read("comment,text,category,label\nSeen by the team,Too small,shoes,returns\n")
    assert (row.text, row.labels) == ("Too small", ("returns",))
    assert row.extra == {"comment": "Seen by the team", "category": "shoes"}


def test_two_candidate_labels_are_refused_unless_labels_are_ignored(read, refusal):
    content = "text,category,intent\nToo small,shoes,returns\n"
    assert "--label-column" in refusal(content)
    assert read(content, ignore_labels=True)[0].labels == ()


def test_a_missing_column_is_refused_with_the_columns_there_are(refusal):
    assert '"id" and "text"' in refusal("id,text\n1,Hello\n", label_column="kind")


def test_splits_come_from_a_column_unless_the_option_overrules_it(read, refusal):
    content = "text,split\na,Train\nb,dev\nc,validation\nd,\n"
    assert [row.split for row in read(content)] == ["train", "val", "val", None]
    assert {row.split for row in read(content + "e,80/20\n", split="test")} == {"test"}
    assert 'line 6: "80/20" is not a split' in refusal(content + "e,80/20\n")
    assert "not a split" in refusal(content, split="holdout")


def test_only_our_tiers_make_a_label_gold(read):
    rows = read("text,label,tier\na,x,gold_verified\nb,x,gold\nc,,gold_verified\n")
    assert [row.gold for row in rows] == [True, False, False]
    assert rows[1].extra == {"tier": "gold"}


def test_embeddings_are_read_from_a_field_or_a_cell(read):
    assert read('{"text": "a", "embedding": [1, -0.5]}')[0].embedding == [1.0, -0.5]
    assert read('text,embedding\na,"[1, -0.5]"\n')[0].embedding == [1.0, -0.5]


@pytest.mark.parametrize("value", ["[1]", "null", "[1, NaN]", "[1, 1e999]", "[1, true]", '"x"'])
def test_an_embedding_unlike_the_others_is_refused(refusal, value):
    message = refusal(
        f'{{"text": "a", "embedding": [1, 2]}}\n{{"text": "b", "embedding": {value}}}'
    )
    assert "line 2" in message
    assert "embedding" in message
