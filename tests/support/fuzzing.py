"""Awkward input. Set FUZZ to a number above 1 for that many times as much, from other seeds."""

import copy
import os
import random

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
