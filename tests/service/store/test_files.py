import errno
import os
import sys
import time
from contextlib import ExitStack, closing
from io import BytesIO

import numpy as np
import pytest

from goldloop.errors import Refusal, Unavailable
from goldloop.settings import Settings
from goldloop.store import cache
from goldloop.store.files import open_files
from tests.support import s3, services


@pytest.fixture
def machine(tmp_path):
    with ExitStack() as stack:
        yield lambda url, name="a": stack.enter_context(
            closing(open_files(Settings(tmp_path / name, "", url)))
        )


@pytest.fixture(params=["folder", "s3"])
def url(request, tmp_path):
    return request.getfixturevalue("s3_url") if request.param == "s3" else str(tmp_path / "store")


def put_numbers(files, path, count=1_000, start=0):
    files.put_arrays(path, {"n": np.arange(start, start + count)})


def copies(files):
    return list(files.cache.folder.glob("*"))


def test_one_machine_sees_at_once_what_another_writes_replaces_and_removes(machine, url, tmp_path):
    a, b = machine(url), machine(url, "b")
    assert (b.inside("p/1"), b.exists("p/1/x")) == ([], False)
    for path in ("p/1/x", "p/10/x"):
        put_numbers(a, path)
    assert (b.inside("p/1"), b.exists("p/1/x")) == (["p/1/x"], True)
    assert (b.inside("p/1", before=0), b.inside("p/1", time.time() + 5)) == ([], ["p/1/x"])
    assert b.arrays("p/1/x")["n"][3] == b.mapped("p/1/x")["n"][3] == 3
    put_numbers(a, "p/1/x", start=10)
    assert b.arrays("p/1/x")["n"][3] == b.mapped("p/1/x")["n"][3] == 13
    b.download("p/1/x", tmp_path / "x")
    assert (tmp_path / "x").read_bytes() == b.read("p/1/x") == b"".join(b.blocks("p/1/x"))
    put_numbers(a, "p/1/deep/er/x")
    put_numbers(a, "p/2/x")
    for path in ("p/1", "p/2/x") * 2:
        a.remove(path)
    assert (b.inside("p"), b.inside("p/1"), b.inside("p/2")) == (["p/10/x"], [], [])
    for read in (b.arrays, b.mapped, b.read, b.open, b.blocks):
        with pytest.raises(FileNotFoundError):
            read("p/1/x")


def test_a_write_that_breaks_off_keeps_the_old_file_and_leaves_no_draft(machine, url, tmp_path):
    class Filling(BytesIO):
        def read(self, size):
            if self.tell():
                raise OSError(errno.ENOSPC, "No space left on device")
            return super().read(2)

    files = machine(url)
    files.put("p/x", BytesIO(b"old"))
    with pytest.raises(OSError, match="No space"):
        files.put("p/x", Filling(b"newer"))
    assert (files.inside("p"), files.read("p/x")) == (["p/x"], b"old")
    assert not list(tmp_path.glob("a/cache/*"))


def test_a_file_reaches_the_disk_before_its_name_and_its_new_folders_do(
    machine, tmp_path, monkeypatch
):
    target, synced, real = tmp_path / "p" / "x", [], os.fsync

    def fsync(descriptor):
        synced.append((os.fstat(descriptor).st_ino, target.exists()))
        real(descriptor)

    monkeypatch.setattr(os, "fsync", fsync)
    machine(str(tmp_path)).put("p/x", BytesIO(b"data"))
    inodes = [each.stat().st_ino for each in (target, target.parent, tmp_path)]
    assert synced == list(zip(inodes, [False, True, True], strict=True))


def test_a_machine_downloads_arrays_once_and_keeps_the_latest_within_its_bound(machine, s3_url):
    files, neighbour = machine(s3_url), machine(s3_url)
    files.cache.most_bytes = 20_000
    for name in "xyz":
        put_numbers(files, name)
        held = files.mapped(name)
    assert len(copies(files)) == 2
    neighbour.download = lambda *_: pytest.fail("downloaded again")
    assert neighbour.arrays("y")["n"][5] == neighbour.mapped("z")["n"][5] == held["n"][5] == 5
    put_numbers(files, "large", 10_000)
    assert files.mapped("large")["n"][-1] == 9_999
    assert sum(each.stat().st_size for each in copies(files)) <= 20_000


def test_the_copy_of_a_deleted_file_goes_unaided_however_often_it_is_asked_for(
    machine, s3_url, monkeypatch
):
    monkeypatch.setattr(cache, "SWEEP_SECONDS", 0.05)
    a, b = machine(s3_url), machine(s3_url, "b")
    put_numbers(a, "x")
    b.arrays("x")
    [copy] = copies(b)
    used = copy.stat().st_mtime_ns
    a.remove("x")
    with pytest.raises(FileNotFoundError):
        b.arrays("x")
    assert copy.stat().st_mtime_ns == used
    os.utime(copy, (0, time.time() - cache.IDLE_SECONDS))
    services.eventually(lambda: not copies(b))


def test_a_store_that_is_away_or_refuses_says_what_to_check(machine, s3_url, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "mistaken")
    with pytest.raises(Unavailable, match=r"signature.*AWS_\*") as refused:
        machine(s3_url).put("x", BytesIO(b"x"))
    assert "mistaken" not in str(refused.value)
    s3.point_at(monkeypatch, f"http://127.0.0.1:{services.free_port()}")
    with pytest.raises(Unavailable, match=r"Could not connect.*GOLDLOOP_STORE_URL"):
        machine(s3_url).exists("x")


def test_s3_without_its_extra_says_how_to_get_it(machine, monkeypatch):
    monkeypatch.setitem(sys.modules, "s3fs", None)
    monkeypatch.setattr(sys.modules["fsspec.registry"], "_registry", {})
    monkeypatch.setattr(sys.modules["fsspec.registry"], "registry", {})
    s3.point_at(monkeypatch, f"http://127.0.0.1:{services.free_port()}")
    with pytest.raises(Refusal, match=r"pip install \"\.\[s3\]\""):
        machine("s3://goldloop/store")
    with pytest.raises(Refusal, match="GOLDLOOP_STORE_URL: Protocol not known"):
        machine("s4://goldloop")
