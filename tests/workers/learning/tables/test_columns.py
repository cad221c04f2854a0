import json
import uuid
from datetime import UTC, date, datetime, timedelta

import numpy as np
import pytest
import torch

from goldloop.errors import Refusal
from goldloop_workers.learning.encoders.hub import EncoderUnavailable
from goldloop_workers.learning.encoders.sentences import (
    E5,
    MINILM,
    MULTILINGUAL,
)
from goldloop_workers.learning.features.views import unwrap, wrap
from goldloop_workers.learning.tables import encoder
from goldloop_workers.learning.tables.cells import read_record
from goldloop_workers.learning.tables.columns import find_columns
from goldloop_workers.learning.tables.kinds import judge, parse

RNG = np.random.default_rng(0)
N = 300


def records(**columns):
    rows = zip(*columns.values(), strict=True)
    return [json.dumps(dict(zip(columns, row, strict=True))) for row in rows]


def encoded(**columns):
    rows = [read_record(text) for text in records(**columns)]
    found = find_columns(rows)
    return found, found.values(rows)


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1,5", "1.234,50", "-2", "1.000"], [1.5, 1234.5, -2, 1000]),
        (["1.5", "1,234.50", "1e3", "1,000", ".5"], [1.5, 1234.5, 1000, 1000, 0.5]),
        (["1 234,5", "12\u00a0000", "\u22123,25"], [1234.5, 12000, -3.25]),
        (["$1,200", "(35.50)", "12%", "1'000", "12,34,567"], [1200, -35.5, 12, 1000, 1234567]),
        (["\uff11\uff12", 3.5, "1,200円"], [12, 3.5, 1200]),
        (["unknown"] * 20 + ["1", "2", "2.5", "7"], [np.nan] * 20 + [1, 2, 2.5, 7]),
    ],
)
def test_numbers_are_read_as_their_column_writes_them(cells, numbers):
    reading = judge("amount", cells)
    assert reading.kind == "number"
    np.testing.assert_array_equal(parse(reading.parser, cells), numbers)


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-03-01T13:30:00Z", "2024-12-25"],
        ["01.03.2024 13:30", "25.12.2024"],
        ["3/1/24 1:30 PM", "12/25/24"],
        ["1 March 2024, 13:30", "25 Dec 2024"],
        ["Mar 1, 2024 13:30", "December 25, 2024"],
        ["2024年3月1日 13:30", "2024/12/25"],
    ],
)
def test_dates_are_read_in_their_columns_order(cells):
    reading = judge("when", cells)
    moments = [datetime(2024, 3, 1, 13, 30, tzinfo=UTC), datetime(2024, 12, 25, tzinfo=UTC)]
    assert reading.kind == "date"
    assert parse(reading.parser, cells).tolist() == [moment.timestamp() for moment in moments]


KINDS = [
    ("position", [str(i) for i in RNG.permutation(N)], "id"),
    ("position", [str(i) for i in range(1, 7)], "id"),
    ("ref", [str(i) for i in 5000 + RNG.choice(4 * N, N, replace=False)], "id"),
    ("customerId", [str(i) for i in RNG.integers(10**9, size=N)], "id"),
    ("Unnamed: 0", ["0", "4", "90"], "id"),
    ("token", [str(uuid.UUID(bytes=RNG.bytes(16))) for _ in range(N)], "id"),
    ("ref", [f"{i:08}" for i in RNG.integers(10**6, size=N)], "id"),
    ("shop_id", [str(i) for i in RNG.integers(8, size=N)], "category"),
    ("postcode", [f"{i:05}" for i in 2000 * RNG.integers(1, 9, size=N)], "category"),
    ("paid", [str(i) for i in RNG.integers(10**6, size=N)], "number"),
    ("age", [str(i) for i in RNG.integers(18, 90, size=N)], "number"),
    ("price.idx", RNG.normal(size=N).tolist(), "number"),
    ("answer", ["does not apply to me", "yes, at all times"] * 20, "category"),
    ("tags", [("red", "big"), ("red",), ("small", "blue")], "category"),
    ("page", [f"https://example.org/{i}" for i in range(N)], "text"),
    ("note", [f"The parcel {i} came late again" for i in range(N)], "prose"),
    ("note", [f"荷物{i}がまた遅れて届きました" for i in range(N)], "prose"),
]


@pytest.mark.parametrize(("name", "cells", "kind"), KINDS, ids=[f"{k[0]}-{k[2]}" for k in KINDS])
def test_kinds_are_inferred(name, cells, kind):
    assert judge(name, cells).kind == kind


def test_ids_and_constants_are_no_features():
    sizes = RNG.normal(size=N).tolist()
    _, plain = encoded(size=sizes)
    found, values = encoded(size=sizes, n=range(N), code=[f"A-{i}" for i in range(N)], k=["x"] * N)
    assert torch.equal(values, plain)
    assert not found.worded


def test_a_wild_value_does_not_flatten_the_others():
    sizes = np.sort(RNG.lognormal(size=N, sigma=3))
    sizes[-1] = 1e300
    values = encoded(size=sizes.tolist())[1][:, 0]
    assert (values.diff() >= 0).all()
    assert values.abs().max() < 6
    assert values[3 * N // 4] - values[N // 4] > 0.8


def test_every_way_to_leave_a_cell_out_is_alike_and_unlike_any_number():
    _, values = encoded(size=["", "NA", None, " n/a ", float("nan"), "1", "2", "2", "3.5"])
    assert len(values[:5].unique(dim=0)) == 1
    assert torch.cdist(values[:1], values[5:]).min() > 0.5


def test_a_date_shows_its_weekday_and_season():
    days = [str(date(2021, 1, 1) + timedelta(i)) for i in range(800)]
    found, values = encoded(day=days)
    assert [feature.name for feature in found.features] == ["day", "day (season)", "day (weekday)"]
    weekday = values[:, found.owners == 2]
    torch.testing.assert_close(weekday[7:], weekday[:-7])


def test_records_from_outside_may_hold_anything():
    found, values = encoded(size=[1, 2, 4, 4], colour=["red", "blue", "Red", "blue"])
    strange = [{}, {"size": "big", "colour": 3, "new": 1}, {"size": 1e308, "colour": [{}, None]}]
    outside = found.values([read_record(json.dumps(record)) for record in strange])
    assert outside.shape == (3, values.shape[1])
    assert outside.abs().max() < 3


def test_nested_fields_and_vectors_become_columns():
    text = '{"a": {"b": 1, "c": [2, 3]}, "tags": ["x"], "ok": true, "none": null}'
    assert read_record(text) == {"a.b": 1, "a.c.0": 2, "a.c.1": 3, "tags": ("x",), "ok": "True"}


@pytest.mark.parametrize("text", ["plain words", "[1]"])
def test_what_is_no_record_is_refused(text):
    with pytest.raises(Refusal, match="JSON object"):
        read_record(text)


def test_wrapping_keeps_lengths():
    points = torch.randn(50, 3, generator=torch.Generator().manual_seed(0))
    torch.testing.assert_close(wrap(points).norm(dim=1), torch.ones(50))
    torch.testing.assert_close(unwrap(wrap(points)), points)


def test_only_prose_calls_for_an_encoder():
    def chosen(note):
        return encoder.default_encoders(records(size=range(40), note=map(note.format, range(40))))

    assert chosen("does not apply to me") == []
    assert chosen("The parcel {} was late for the party") == [MINILM, E5]
    assert chosen("荷物{}がまた遅れて届きました") == [MULTILINGUAL]


def test_the_encoder_reads_a_records_prose_and_nothing_else():
    try:
        reading = encoder.load_encoder(MINILM)
    except EncoderUnavailable as error:
        pytest.skip(str(error))
    note = "My card has not come"
    vectors = reading.encode(records(ref=["A-1", "B-2"], note=[note, ""]))
    np.testing.assert_allclose(vectors[0], reading.reader.encode([note])[0], atol=5e-3)
    assert not vectors[1].any()
    assert reading.encode([]).shape == (0, vectors.shape[1])
