import datetime
import gzip
import io

import pytest
import xlsxwriter

from goldloop.formats.files import archives, sheets


def workbook(edit=None, **tables):
    out = io.BytesIO()
    settings = {"strings_to_formulas": False, "default_date_format": "d/m/yy"}
    with xlsxwriter.Workbook(out, settings) as book:
        for name, rows in tables.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
        if edit:
            edit(book, sheet)
    return out.getvalue()


ITEMS = [["id", "text", "label"], ["007", 'Say "no",\r\nplease', "NA"], [12, "=1+1", None]]
READ = [("007", 'Say "no",\r\nplease', "NA"), ("12", "=1+1")]


@pytest.mark.parametrize("name", ["a.xlsx", "a.csv", "upload"])
def test_a_sheet_is_read_whatever_the_file_is_called(items, name):
    assert items(workbook(a=ITEMS), name) == READ


def test_titles_and_empty_rows_are_skipped_and_rows_keep_their_numbers(read):
    rows = [[], [None, "Tickets"], [], *([None, *row] for row in ITEMS), [], [None, 3, "Hi", "b"]]
    found = read(workbook(a=rows), "a.xlsx")
    assert [(row.line, row.id) for row in found] == [(5, "007"), (6, "12"), (8, "3")]


def test_empty_columns_beside_a_table_are_no_part_of_its_items(items):
    rows = [["Report"], [], [None, None, "age", "kg", "label"], [None, None, 3, 4.5, "a"]]
    assert items(workbook(a=rows), "a.xlsx") == [(None, '{"age": "3", "kg": "4.5"}', "a")]


def test_values_are_read_as_the_sheet_shows_them(read):
    def edit(book, sheet):
        sheet.write(1, 0, 7, book.add_format({"num_format": "00000"}))
        sheet.merge_range(1, 2, 2, 2, "billing")

    day = datetime.datetime.fromisoformat("2024-03-01")
    rows = [["id", "text", "label", "a", "b"], [0, "Hi", None, 0.1 + 0.2, day]]
    rows.append([123456789012345, "Ho", None, True, day.replace(hour=9), "a remark"])
    first, second = read(workbook(edit, a=rows), "a.xlsx")
    assert (first.id, second.id) == ("00007", "123456789012345")
    assert first.labels == second.labels == ("billing",)
    assert first.extra == {"a": "0.3", "b": "2024-03-01", "column 6": ""}
    assert second.extra == {"a": "TRUE", "b": "2024-03-01 09:00:00", "column 6": "a remark"}


def test_one_column_keeps_its_commas_and_quotes(items):
    texts = ['"Fine", I guess', "a,b\tc"]
    found = items(workbook(a=[["Text"], *([text] for text in texts)]), "a.xlsx")
    assert [text for _, text in found] == texts


def test_an_export_keeps_an_apostrophe_before_a_formula(items):
    rows = [["id", "text", "split", "tier", "label"], ["a", "'=1"], ["b", "=1"]]
    assert items(workbook(a=rows), "a.xlsx") == [("a", "'=1"), ("b", "=1")]


def test_the_sheet_of_items_is_found_or_asked_for(items, refusal):
    assert items(workbook(notes=[["Read me"]], empty=[], data=ITEMS), "a.xlsx") == READ
    both = workbook(train=ITEMS, test=[["text"], ["Hi"]])
    assert '"train" and "test"' in refusal(both, "a.xlsx")
    assert items(both, "a.xlsx", sheet="Test") == items(both, "a.xlsx", sheet="2") == [(None, "Hi")]
    assert 'no sheet "x"' in refusal(both, "a.xlsx", sheet="x")


def test_a_workbook_that_expands_past_a_limit_is_refused(refusal, monkeypatch):
    stray = workbook(lambda _, sheet: sheet.write("XFD1048576", "x"), a=ITEMS)
    assert "stray cell" in refusal(stray, "a.xlsx")
    monkeypatch.setattr(sheets, "MAX_FILE_BYTES", 1000)
    assert "unpacks to" in refusal(workbook(a=ITEMS), "a.xlsx")


def test_plain_text_has_an_item_on_each_line(items):
    lines = ['"Fine", I guess', "question", "one, two", '"open']
    assert [text for _, text in items("\r\n\r\n".join(lines), "a.txt")] == lines


@pytest.mark.parametrize("delimiter", "\t,;")
def test_a_table_saved_as_text_is_a_table(items, delimiter):
    assert items(f"text{delimiter}label\nHi{delimiter}a\n", "a.txt") == [(None, "Hi", "a")]


def test_gzip_is_unpacked_up_to_the_limit(items, refusal, monkeypatch):
    packed = gzip.compress(b"One, two\n")
    assert items(packed, "a.txt.gz") == [(None, "One, two")]
    assert "damaged" in refusal(packed[:-9], "a.txt.gz")
    monkeypatch.setattr(archives, "MAX_FILE_BYTES", 5)
    assert "unpacks to over" in refusal(packed, "a.txt.gz")
