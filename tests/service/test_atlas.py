import pytest

from tests.support import texts


def similar(project, item, count=10):
    return project.get("/similar", item=item, count=count)["similar"]


def test_similar_items_share_a_topic_and_come_nearest_first(site):
    project = site.project()
    found = similar(project, "t0", 5)
    assert [project.truth[each["item"]["id"]] for each in found] == ["weather"] * 5
    assert found == sorted(found, key=lambda each: -each["similarity"])
    copy = texts.rows(1, prefix="copy")
    project.add(copy)
    first = similar(project, "t0")[0]
    assert (first["item"]["id"], first["similarity"]) == ("copy0", pytest.approx(1, abs=1e-3))
