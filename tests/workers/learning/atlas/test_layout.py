import numpy as np
import pytest

from goldloop.workshop import vectors
from goldloop_workers.learning.atlas import compact, layout, telling


@pytest.fixture
def blobs():
    rng = np.random.default_rng(0)
    owners = np.arange(900) % 30
    points = rng.normal(size=(30, 32))[owners] + 0.4 * rng.normal(size=(900, 32))
    return (points / np.linalg.norm(points, axis=1, keepdims=True)).astype(np.float32), owners


def test_the_layout_keeps_clusters_together(blobs):
    points, owners = blobs
    places = layout.lay_out(points)
    nearest = np.linalg.norm(places[:, None] - places, axis=2).argsort(1)[:, 1:6]
    assert (owners[nearest] == owners[:, None]).mean() > 0.97
    assert (places.min(), places.max()) == pytest.approx((0, 1), abs=1e-5)


def test_searching_a_few_cells_finds_what_an_exact_search_does(blobs):
    points, _ = blobs
    centres = compact.find_cells(points)
    packed = vectors.pack(np.arange(900), points, np.zeros(900, bool), centres)
    sizes = np.bincount(packed["cells"], minlength=len(centres))
    ids, cosines = vectors.Vectors([packed], centres, sizes).nearest(
        points[0], 30, test=False, compared=100
    )
    assert set(ids) == set(np.argsort(-points @ points[0])[:30])
    assert cosines == pytest.approx(points[ids] @ points[0], abs=0.01)


def test_japanese_has_telling_words():
    lost = ["クレジットカードを紛失しました", "ｸﾚｼﾞｯﾄｶｰﾄﾞの紛失です", "紛失したクレジットカード"]
    others = ["振込をしました", "残高を教えて", "振込の手数料です"] * 5
    [words] = telling.telling_words(lost + others, "text", [np.arange(3)])
    assert set(words) == {"クレジットカード", "紛失"}


def test_records_are_told_by_their_categories_and_extremes():
    records = [f'{{"weight": {n}, "depot": "{"north" if n < 5 else "south"}"}}' for n in range(40)]
    assert telling.telling_words(records, "table", [np.arange(5)]) == [
        ["depot north", "weight low"]
    ]
