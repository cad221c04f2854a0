"""Awkward input. Set FUZZ to a number above 1 for that many times as much, from other seeds."""

import copy
import io
import json
import os
import random
import traceback
import zipfile
from contextlib import contextmanager, suppress

from goldloop.errors import Refusal

EFFORT = int(os.environ.get("FUZZ", "1"))
TEXTS = [
    *("", " ", "\0", "a\0b", "\ud800", "\n", "a\r\nb: c", "x" * 300, "x" * 6_000, "😀", "\u202e"),
    *("../..", "/", "%", "%s", "_", "'", '"', "\\", "(", "<b>", "=1", "²", "٣", "ß", "\u0301"),
    *("-1", "0", "1e999", "NaN", "inf", "null", "9" * 20, "9" * 5_000, "[" * 3_000),
    *("0001-01-01", "9999-12-31"),
]
NUMBERS = [-1, 0, 1, 0.5, 2**31, 2**63 - 1, 2**63, -(2**63) - 1, 10**400, 1e308, 1e-320]
NUMBERS += [float("nan"), float("inf"), float("-inf")]
OTHERS = [None, True, [], {}, [None], [[]], [{}], {"": None}, {"\0": "\ud800"}]


def seeded(*names):
    return random.Random(repr((EFFORT, *names)))


def places(value):
    """Each container in a JSON value, with each of its keys."""
    keys = value if isinstance(value, dict) else range(len(value))
    for key in keys:
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


def spoilt(value, rng):
    """A copy with one part replaced or gone, most often by something awkward of its own kind."""
    value = copy.deepcopy(value)
    if found := list(places(value)):
        holder, key = rng.choice(found)
        alike = {str: TEXTS, int: NUMBERS, float: NUMBERS}.get(type(holder[key]), OTHERS)
        holder[key] = rng.choice(rng.choice([alike, alike, alike, TEXTS, NUMBERS, OTHERS]))
        if rng.random() < 0.1:
            del holder[key]
    return value


def mangled(data, rng):
    """Bytes with a few changed, cut out, repeated or put in."""
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 5])):
        start = rng.randrange(len(data) + 1)
        end = start + rng.choice([1, 1, 1, 2, 4, 30])
        word = rng.choice(TEXTS).encode(errors="surrogatepass")
        size = len(data[start:end])
        same_size = [rng.randbytes(size), b"\xff" * size, bytes(size)]
        data[start:end] = rng.choice([*same_size, b"", word, word, data[start:end] * 3])
    return bytes(data)


def zipped(files):
    with zipfile.ZipFile(out := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return out.getvalue()


def damaged(data, rng):
    """Most often the damage is inside a zip's member or a JSON value, where checksums miss it."""
    if data.startswith(b"PK") and rng.random() < 0.7:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            files = {name: archive.read(name) for name in archive.namelist()}
        name = rng.choice(list(files))
        if rng.random() < 0.2:
            files[mangled(name.encode(), rng).decode(errors="replace")] = files.pop(name)
        else:
            files[name] = damaged(files[name], rng)
        return zipped(files)
    if data.startswith((b"{", b"[")) and rng.random() < 0.8:
        with suppress(ValueError):
            return json.dumps(spoilt(json.loads(data), rng)).encode()
        with suppress(ValueError):
            rows = spoilt([json.loads(line) for line in data.splitlines()], rng)
            return "\n".join(map(json.dumps, rows)).encode()
    return mangled(data, rng)


class Trials:
    """Counts what was accepted and refused, and keeps anything else, once for each place."""

    def __init__(self):
        self.accepted, self.refused, self.faults = 0, 0, {}

    @contextmanager
    def one(self, given):
        try:
            yield
            self.accepted += 1
        except Refusal:
            self.refused += 1
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # A panic in a Rust library is no Exception.
            frames = traceback.extract_tb(error.__traceback__)
            ours = [it for it in frames if "goldloop" in it.filename] or frames
            place = f"{type(error).__name__} at {ours[-1].filename}:{ours[-1].lineno}"
            self.faults.setdefault(place, f"{ascii(error)[:300]} from {ascii(given)[:300]}")

    def check(self):
        print(self.accepted, "accepted,", self.refused, "refused")
        assert not self.faults, "\n".join(f"{at}: {what}" for at, what in self.faults.items())
        assert self.accepted and self.refused
