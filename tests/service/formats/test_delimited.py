import pytest

ITEMS = [("1", "Charged twice, please refund", "billing"), ("2", "Where is my parcel?")]
PLAIN = 'id,text,label\n1,"Charged twice, please refund",billing\n2,Where is my parcel?,\n'
SEMICOLONS = "id;text;label\n1;Charged twice, please refund;billing\n2;Where is my parcel?;\n"


@pytest.mark.parametrize(
    "content",
    [
        PLAIN,
        PLAIN.replace("\n", "\r\n"),
        PLAIN.replace("\n", "\r"),
        PLAIN.replace("\n", "\n\n,,\n"),
        PLAIN.replace("\n", ",,\n"),
        PLAIN.removesuffix(",\n"),
        PLAIN.replace("id,text,label", "ID, Text ,LABEL "),
        PLAIN.replace("id,text,label", "ＩＤ,本文,ラベル"),
        PLAIN.replace("2,", "id,text,label\n2,"),
        PLAIN.replace("text", "what_they_wrote"),
        "Feedback\n" + PLAIN,
        "Support messages,,\nExported,2024-03-01,\n,,\n" + PLAIN,
        'id, text, label\n1, "Charged twice, please refund", billing\n2, Where is my parcel?,\n',
        'id, text, label\n1,"Charged twice, please refund", billing\n2, Where is my parcel?,\n',
        SEMICOLONS,
        "sep=;\n" + SEMICOLONS,
        SEMICOLONS.replace(";", "\t"),
        SEMICOLONS.replace(";", "|"),
    ],
)
def test_however_a_table_is_saved_it_gives_the_same_items(items, content):
    assert items(content) == ITEMS


def test_values_are_kept_as_typed(read):
    rows = read('id;text;label;price\n007;NA;None;1,50\n1e3;" a\r\n ""b"" ";null;\n')
    assert [(r.line, r.id, r.text, r.labels, r.extra) for r in rows] == [
        (2, "007", "NA", ("None",), {"price": "1,50"}),
        (3, "1e3", ' a\r\n "b" ', ("null",), {"price": ""}),
    ]


def test_in_one_column_commas_and_quotes_are_text(read):
    texts = ["Hello, anyone there", "a;b\tc", '"Fine" is not the word', "text", "Yes, no, maybe"]
    assert [row.text for row in read("\n".join(["text", *texts]))] == texts


def test_tab_separated_texts_may_start_with_a_quote(items):
    assert items('text\tlabel\n"Fine" it is not\tbad\n') == [(None, '"Fine" it is not', "bad")]


def test_a_title_that_is_also_a_heading_is_not_the_header(items):
    assert items("Feedback\ntext,shop\nToo small,Oslo\n") == [(None, "Too small")]


def test_a_column_of_numbers_shows_that_the_first_row_is_a_header(read):
    rows = read("no,narrative\n1,The lid came cracked\n2,No reply for a week\n")
    assert [row.text for row in rows] == ["The lid came cracked", "No reply for a week"]


@pytest.mark.parametrize(
    ("content", "texts"),
    [
        ("Thanks\nHello, where is it\nToo small\n", ["Thanks", "Hello, where is it", "Too small"]),
        ("Thanks\nmessage\nToo small\n", ["Thanks", "message", "Too small"]),
        (
            "how to pay,question\nToo small,complaint\nWhy,question\n",
            ["how to pay", "Too small", "Why"],
        ),
        ("How do I pay?,question\nToo small,complaint\n", ["How do I pay?", "Too small"]),
    ],
)
def test_a_file_with_no_header_loses_no_row(read, refusal, content, texts):
    assert "--text-column 1" in refusal(content)
    assert [row.text for row in read(content, text_column="1")] == texts


def test_an_unfamiliar_header_is_settled_by_the_option_in_the_message(items, refusal):
    content = "Shopper says\nThe lid came cracked\n"
    assert "--text-column 'Shopper says'" in refusal(content)
    assert items(content, text_column="Shopper says") == [(None, "The lid came cracked")]


@pytest.mark.parametrize(
    ("rows", "line", "cause"),
    [
        ("7,Hello, there,a\n", 4, "has 4 cells"),
        ("7,Cut in\ntwo,a\n", 5, "has 2 cells"),
        ("7\n", 4, "has 1 cell"),
        ("7, ,a\n", 4, "no text"),
        ("7,a\0b,a\n", 4, "NUL"),
        ('7,"Open,a\n8,Next,b\n', 4, "not closed"),
        ('7,"Open,a\n8,"Next, quoted",b\n', 4, "not closed"),
        ('7,"Open,a\n8,Middle,b\n9,It is 5",b\n', 4, "look like 3 rows"),
        ('7,"Fine" it is not,a\n', 4, "after its closing quote"),
        pytest.param(f"7,{'x' * 100_001},a\n", 4, "100,000", id="long text"),
        pytest.param(f"{'7' * 201},Hello,a\n", 4, "limit is 200", id="long id"),
    ],
)
def test_a_bad_row_is_reported_with_its_line_and_cause(refusal, rows, line, cause):
    message = refusal('id,text,label\n1,"Two\nlines",a\n' + rows)
    assert message.startswith(f"items.csv, line {line}: ")
    assert cause in message


def test_stray_quotes_do_not_merge_rows_that_have_no_ids(refusal):
    assert "line 3" in refusal('text,label\nFirst,a\n"Open,a\nIt is 5",b\n')


def test_a_text_of_several_lines_with_commas_is_one_row(items):
    text = "Hello, you,\nthanks, bye, all"
    assert items(f'id,text,label\n1,"{text}",a\n') == [("1", text, "a")]


def test_lines_are_counted_past_the_sample(refusal):
    assert "line 30002" in refusal("id,text\n" + "1,Where is my parcel?\n" * 30_000 + "2,a,b\n")


def test_duplicate_headings_are_refused(refusal):
    assert 'Columns 2 and 3 are both called "note"' in refusal("text,note,note\nHello,a,b\n")


def test_a_column_with_no_heading_is_kept(read):
    assert read(",text\n0,Hello\n")[0].extra == {"column 1": "0"}
