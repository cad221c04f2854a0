"""Small changes to a text around its key phrase, and to an image within its key region."""

import io
import random
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from enum import StrEnum
from itertools import combinations, pairwise

from PIL import Image, ImageFilter

from goldloop.crowd import matching
from goldloop.errors import Refusal
from goldloop.formats.fields.spans import UNSPACED
from goldloop.tasks.spans import TOKEN


class Kind(StrEnum):
    SHIFTED = "shifted"
    ADVERSARIAL = "adversarial"
    TRUNCATED = "truncated"
    HIDDEN = "hidden"
    BLACK = "black"
    NOISE = "noise"
    BLUR = "blur"


KINDS = {
    "text": (Kind.SHIFTED, Kind.ADVERSARIAL, Kind.TRUNCATED, Kind.HIDDEN),
    "image": (Kind.BLACK, Kind.NOISE, Kind.BLUR),
}
PARTS = 3
NEAR_MISSES = 12
SWAPS = 2
# Of a region's longer side.
BLUR_RADIUS = 0.15

# Letters that sound alike, kanji that look alike, and digits.
_ALIKE = (
    "aeo iey ou bp dt ckg fv lr mn sz jg hf wv qk xs 0123456789 らりるれろ "
    "あいうえお かきくけこ さしすせそ たちつてと なにぬねの はひふへほ まみむめも やゆよ "
    "がぎぐげご ざじずぜぞ だでど ばびぶべぼ ぱぴぷぺぽ かが きぎ くぐ けげ こご さざ しじ すず "
    "せぜ そぞ ただ てで とど はばぱ ひびぴ ふぶぷ へべぺ ほぼぽ ろど らだ わあ んむ ーん "
    "太大犬 郎朗 人入八 日目白 土士 未末 力刀 千干 木本休 問間門 持待特 金全 名各 天夫 右石 "
    "開閉 送迷 返坂 料科 約的 解触 止正 上止 下不 京東 車東 月用 出山 会合 気汽 電雷 話語 時詩"
)
_KATAKANA = str.maketrans({code: code + 0x60 for code in range(ord("ぁ"), ord("ゖ"))})
_GROUPS = f"{_ALIKE} {_ALIKE.translate(_KATAKANA)} {_ALIKE.upper()}".split()
# A letter keeps its marks, and a kana the small one that shares its beat.
_LETTER = re.compile(
    r"\S[\u0300-\u036f\u3099\u309a\uff9e\uff9f\ufe0fゃゅょぁぃぅぇぉャュョァィゥェォ]*"
)

Stretch = tuple[int, int]
Box = tuple[int, int, int, int]


def of_text(text: str, phrase: str, kinds: Sequence[Kind]) -> dict[str, Kind]:
    """Each distinct new text, with how it was made."""
    places = matching.matcher([phrase], None, ignore_case=True)(text)
    places = places or [each.span() for each in re.finditer(re.escape(phrase), text, re.I)]
    if not places:
        raise Refusal(f"The text does not hold {phrase!r}. Copy the key phrase from it.")
    phrase = text[slice(*places[0])]
    ends = [0, *(end for place in places for end in place), len(text)]
    # What lies around each place. The phrase changes in all of them, or one would give it away.
    around = [text[start:end] for start, end in zip(ends[::2], ends[1::2], strict=True)]
    made = {
        Kind.SHIFTED: _shifted(around[0], phrase, around[-1]),
        Kind.HIDDEN: (each.join(around) for each in _hidden(phrase)),
        Kind.TRUNCATED: _truncated(around[0], phrase, around[-1]),
        Kind.ADVERSARIAL: (each.join(around) for each in _near_misses(phrase, text)),
    }
    found: dict[str, Kind] = {}
    for kind in kinds:
        for each in map(str.strip, made[kind]):
            if each and each != text.strip():
                found.setdefault(each, kind)
    return found


def _parts(phrase: str) -> list[Stretch]:
    """Three, or as many as it has letters. Words are cut only if there are too few of them."""
    words = [each.span() for each in re.finditer(r"\S+", phrase)]
    letters = [each.span() for each in _LETTER.finditer(phrase)]
    if len(words) >= PARTS:
        return _grouped(words, PARTS)
    within = [[each for each in letters if start <= each[0] < end] for start, end in words]
    longest = max(within, key=len)
    spare = PARTS - len(words)
    return [part for word in within for part in _grouped(word, 1 + spare * (word is longest))]


def _grouped(units: Sequence[Stretch], count: int) -> list[Stretch]:
    cuts = sorted({round(len(units) * step / count) for step in range(count + 1)})
    return [(units[first][0], units[end - 1][1]) for first, end in pairwise(cuts)]


def _hidings(count: int) -> list[tuple[int, ...]]:
    """For each proper subset of so many parts, the parts that it lacks."""
    return [each for size in range(count) for each in combinations(range(count), size + 1)]


def _shifted(before: str, phrase: str, after: str) -> Iterator[str]:
    """The whole phrase alone, and at the start, middle and end of its context."""
    if not re.search(r"\w", before + after):  # It has none, so it gets words that mean nothing.
        japanese = re.search("[ぁ-ヺ一-鿿]", phrase)
        before, after = ("えっと", "だけど") if japanese else ("um ", " okay")
        yield before + phrase + after
    yield from (phrase, before + phrase, phrase + after)
    rest = _joined([before, after]) if before.strip() else after.lstrip(" ,、")
    # The text's last stop stays last.
    body = rest.rstrip(" .?!。？！")
    stop, starts = rest[len(body) :], [each.start() for each in TOKEN.finditer(body)]
    if re.search(f"[{UNSPACED}]", body):  # With no spaces to go by, a word starts after hiragana.
        starts = [each.start() for each in re.finditer("^|(?<=[ぁ-ゖ、。])[^ぁ-ゖ、。ー]", body)]
    for cut in (0, *starts[len(starts) // 2 :][:1], len(body)):
        yield _joined([body[:cut], phrase, body[cut:]]) + stop


def _joined(pieces: Iterable[str]) -> str:
    """With spaces, in scripts that have them."""
    text = ""
    for piece in filter(None, map(str.strip, pieces)):
        tight = not text or re.search(f"[{UNSPACED}、。]|[.,;:?!]$", text[-1] + piece[0])
        text += piece if tight else f" {piece}"
    return text


def _truncated(before: str, phrase: str, after: str) -> Iterator[str]:
    """The text ends, or starts, inside the phrase."""
    parts = _parts(phrase)
    yield from (before + phrase[:end] for _, end in parts[:-1])
    yield from (phrase[start:] + after for start, _ in parts[1:])


def _hidden(phrase: str) -> Iterator[str]:
    parts = _parts(phrase)
    for hiding in _hidings(len(parts)):
        hidden = phrase
        for start, end in (parts[each] for each in reversed(hiding)):
            hidden = hidden[:start] + _LETTER.sub("_", hidden[start:end]) + hidden[end:]
        yield hidden


def _near_misses(phrase: str, text: str) -> list[str]:
    """One letter is changed for a like one, or two neighbouring words or letters change places."""
    units = re.finditer(r"\S+", phrase) if len(phrase.split()) > 1 else _LETTER.finditer(phrase)
    swapped = [
        phrase[:start] + phrase[middle:end] + phrase[gap:middle] + phrase[start:gap] + phrase[end:]
        for (start, gap), (middle, end) in pairwise(each.span() for each in units)
    ]
    changed = [
        phrase[:place] + other + phrase[place + 1 :]
        for place, letter in enumerate(phrase)
        for other in _like(letter, text)
    ]
    # The same ones each time, so that the preview is what the job makes.
    for each in (swapped, changed):
        random.Random(phrase).shuffle(each)
    found = dict.fromkeys(swapped[:SWAPS] + changed)
    return [each for each in found if each != phrase][:NEAR_MISSES]


def _like(letter: str, text: str) -> list[str]:
    """Failing any that is known to be alike, the text's other letters of the same script."""

    def script(each: str) -> str:
        return unicodedata.name(each, "").partition(" ")[0]

    known = "".join(group for group in _GROUPS if letter in group)
    found = known or [each for each in text if each.isalpha() and script(each) == script(letter)]
    return [each for each in dict.fromkeys(found) if each != letter]


def of_image(file: bytes, region: Sequence[float], kinds: Sequence[Kind]) -> dict[bytes, Kind]:
    """Each distinct new image. `region` is left, top, right and bottom, as shares of the sides."""
    opened = Image.open(io.BytesIO(file))
    image = opened.convert("RGBA" if opened.has_transparency_data else "RGB")
    edges = [round(share * side) for share, side in zip(region, image.size * 2, strict=True)]
    strips = _strips(*edges)

    def encoded(each: Image.Image) -> bytes:
        each.save(out := io.BytesIO(), "JPEG" if opened.format == "JPEG" else "PNG", quality=92)
        return out.getvalue()

    found: dict[bytes, Kind] = {}
    for kind in kinds:
        mask = _mask(image, kind, max(edges[2] - edges[0], edges[3] - edges[1]))
        for hiding in _hidings(len(strips)):
            masked = image.copy()
            for box in (strips[each] for each in hiding):
                masked.paste(mask.crop(box), box)
            found.setdefault(encoded(masked), kind)
    # Black on black, or a blur of one colour, hides nothing.
    found.pop(encoded(image), None)
    return found


def _strips(left: int, top: int, right: int, bottom: int) -> list[Box]:
    """Three, across the longer side."""
    if right - left < bottom - top:
        return [(y, x, v, u) for x, y, u, v in _strips(top, left, bottom, right)]
    cuts = sorted({left + (right - left) * step // PARTS for step in range(PARTS + 1)})
    return [(start, top, end, bottom) for start, end in pairwise(cuts)]


def _mask(image: Image.Image, kind: Kind, side: int) -> Image.Image:
    if kind == Kind.BLUR:
        return image.filter(ImageFilter.GaussianBlur(BLUR_RADIUS * side))
    size = 3 * image.width * image.height
    pixels = random.Random(0).randbytes(size) if kind == Kind.NOISE else bytes(size)
    return Image.frombytes("RGB", image.size, pixels)
