"""Turning any image into one that is upright and that every browser shows, with a thumbnail."""

import io
import warnings
from pathlib import Path

from PIL import Image, ImageOps

from goldloop.formats.rows import MAX_IMAGE_PIXELS, Unreadable, shown

MAX_SIDE = 4096
THUMBNAIL_SIDE = 256

# Pillow knows many more, some of them by running other programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "PPM", "AVIF")
_PLAIN_BYTES = 2_000_000
_PLAIN_MODES = ("1", "L", "LA", "P", "RGB", "RGBA")
# What Pillow reports of how to draw an image. Anything else may say where it was taken, or of what.
_PLAIN_INFO = {
    *("jfif", "jfif_version", "jfif_unit", "jfif_density", "dpi", "aspect", "interlace"),
    *("progressive", "progression", "adobe", "adobe_transform", "icc_profile", "gamma", "srgb"),
    *("chromaticity", "transparency", "loop", "background", "duration", "timestamp"),
}
_LOSSLESS_PIXELS = 4_000_000


def picture_type(data: bytes) -> str:
    """The media type of a picture or thumbnail that `prepare` wrote."""
    if data.startswith(b"\x89PNG"):
        return "image/png"
    return "image/webp" if data.startswith(b"RIFF") else "image/jpeg"


def prepare(data: bytes, name: str, target: Path | None) -> bool:
    """Whether the image can be read. If so, write it to `target`, and its thumbnail beside it."""
    thumbnail = target.with_suffix(".thumb") if target else None
    if thumbnail and target and thumbnail.exists() and target.exists():
        return True
    if (decoded := _decoded(data, name)) is None:
        return False
    if thumbnail and target:
        image, plain, photograph = decoded
        image = _within(image, MAX_SIDE)
        sharp = not photograph and image.width * image.height <= _LOSSLESS_PIXELS
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(data if plain else _encoded(image, "PNG" if sharp else "JPEG"))
        thumbnail.write_bytes(_encoded(_within(image, THUMBNAIL_SIDE), "JPEG"))
    return True


def _decoded(data: bytes, name: str) -> tuple[Image.Image, bool, bool] | None:
    """The upright pixels, whether the file will do as it is, and whether it is a JPEG."""
    try:
        # Pillow warns of odd metadata, and of sizes that are refused here anyway.
        with warnings.catch_warnings(action="ignore"):
            image = Image.open(io.BytesIO(data), formats=_FORMATS)
            if image.width * image.height > MAX_IMAGE_PIXELS:
                raise Image.DecompressionBombError
            small = max(image.size) <= MAX_SIDE and len(data) <= _PLAIN_BYTES
            image.load()
            plain = (
                small
                and image.format in ("JPEG", "PNG", "WEBP")
                and image.mode in _PLAIN_MODES
                and image.info.keys() <= _PLAIN_INFO
                and not getattr(image, "is_animated", False)
            )
            photograph = image.format in ("JPEG", "MPO")
            ImageOps.exif_transpose(image, in_place=True)
            return _eight_bit(image), plain, photograph
    except Image.DecompressionBombError:
        raise Unreadable(
            f"The image {shown(name)} has over {MAX_IMAGE_PIXELS:,} pixels. "
            "Scale it down, or take it out."
        ) from None
    except MemoryError:
        raise
    except Exception:  # Pillow's decoders raise errors of every kind on a damaged file.
        return None


def _eight_bit(image: Image.Image) -> Image.Image:
    """As L, RGB or RGBA, with no metadata."""
    if image.mode.startswith(("I", "F")):
        # `convert` would clip to white. Scanners often store 12 bits in 16.
        image = image.convert("F")
        brightest = image.getextrema()[1]
        assert isinstance(brightest, float)
        white = next((top for top in (1, 255, 4095, 65535) if brightest <= top), brightest)
        image = image.point(lambda value: value * (255 / white) + 0.5).convert("L")
    elif image.has_transparency_data:
        image = image.convert("RGBA")
    else:
        # Always a copy, since the opened file would put its metadata back.
        image = image.convert("L" if image.mode in ("1", "L") else "RGB")
    image.info = {}
    return image


def _within(image: Image.Image, side: int) -> Image.Image:
    if (scale := side / max(image.size)) >= 1:
        return image
    width, height = (max(1, round(each * scale)) for each in image.size)
    return image.resize((width, height), reducing_gap=2.0)


def _encoded(image: Image.Image, kind: str) -> bytes:
    if kind == "JPEG" and image.mode == "RGBA":
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")
    out = io.BytesIO()
    image.save(out, kind, quality=90)
    return out.getvalue()
