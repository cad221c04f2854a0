"""The handwritten digits that come with scikit-learn, as a project of images."""

from io import BytesIO
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from PIL import Image

from goldloop.pool.modalities import PIXELS

DARKEST = 16
PROJECT: dict[str, Any] = {
    "modality": "image",
    "classes": [str(digit) for digit in (*range(1, 10), 0)],
    # At 8 by 8 pixels there is nothing for a pretrained encoder to add.
    "encoders": [PIXELS],
    "guidelines": "Which digit is it? After a first batch, try the grid.\n\n"
    "These are real handwritten digits: Optical Recognition of Handwritten Digits, by E. Alpaydin "
    "and C. Kaynak (UCI Machine Learning Repository), as scikit-learn ships them.",
}


def write(target: Path) -> Path:
    """A zip of the images, with no labels."""
    from sklearn.datasets import load_digits

    with ZipFile(target, "w") as archive:
        for number, ink in enumerate(load_digits().images):
            picture = Image.fromarray((255 - ink * 255 / DARKEST).astype("uint8"))
            picture.save(data := BytesIO(), "PNG")
            archive.writestr(f"digit-{number:04}.png", data.getvalue())
    return target
