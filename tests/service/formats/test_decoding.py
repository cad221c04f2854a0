import pytest

WESTERN = ["The café order hasn’t come", "Größe ändern, bitte", "It cost £20 – not €5"]
JAPANESE = ["荷物がまだ届きません。", "①の注文を取り消したい", "ｻｲｽﾞ表はありますか"]
UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-32"]


def table(texts):
    return "id,text\r\n" + "".join(f'{n},"{text}"\r\n' for n, text in enumerate(texts))


@pytest.mark.parametrize(
    ("texts", "encoding"),
    [(WESTERN, e) for e in [*UNICODE, "cp1252"]] + [(JAPANESE, e) for e in [*UNICODE, "cp932"]],
)
@pytest.mark.parametrize("copies", [1, 2000])
def test_every_encoding_gives_the_same_texts(read, texts, encoding, copies):
    assert [row.text for row in read(table(texts * copies).encode(encoding))] == texts * copies


@pytest.mark.parametrize(("text", "encoding"), [(WESTERN[0], "cp1252"), (JAPANESE[0], "cp932")])
def test_one_late_line_settles_the_encoding(read, text, encoding):
    assert read(table(["Where is my parcel?"] * 9000 + [text]).encode(encoding))[-1].text == text


@pytest.mark.parametrize("text", ["Ã©Ã¨ â€™ ¤¤¤", "§¶÷×¬ ░▒▓", "charset=shift_jis é", "😀\x1b\x07"])
def test_valid_utf8_is_never_read_as_anything_else(read, text):
    assert read(table([text]))[0].text == text


def test_an_unfamiliar_encoding_is_refused_and_can_be_named(read, refusal):
    content = table(["Где мой заказ?", "Хочу вернуть товар"]).encode("cp1251")
    assert "--encoding" in refusal(content)
    assert read(content, encoding="windows-1251")[0].text == "Где мой заказ?"


def test_shift_jis_means_what_windows_means_by_it(read):
    assert read(table(JAPANESE).encode("cp932"), encoding="Shift_JIS")[1].text == JAPANESE[1]


def test_a_bad_byte_is_reported_by_line(refusal):
    message = refusal(table(JAPANESE * 3000).encode() + b"9000,caf\xe9\r\n")
    assert "line 9002" in message
    assert "--encoding" in message


@pytest.mark.parametrize("name", ["klingon", "base64"])
def test_an_unknown_encoding_is_named(refusal, name):
    assert f'no encoding called "{name}"' in refusal("text\nHello\n", encoding=name)
