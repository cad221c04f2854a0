"""Image encoders: a pretrained vision model, and `pixels`, which needs no download."""

import io
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch.nn.functional import interpolate, normalize

from goldloop.errors import Refusal
from goldloop_workers.learning.device import within_memory
from goldloop_workers.learning.encoders import hub
from goldloop_workers.learning.encoders.hub import EncoderUnavailable
from goldloop_workers.learning.features.readers import PIXELS as PIXELS

DINOV2 = "facebook/dinov2-small"

READS_NAMES = False
SHARD_ITEMS = 128

POOLING_VERSION = 1  # Raise when `encode` changes, so that cached embeddings are made again.
CPU_BATCH_IMAGES = 8  # Activations stay in cache.
GPU_BATCH_IMAGES = 128
WARM_ENCODERS = 2
DRAFT_GAP = 2  # Shrinking is rough down to so many times the size wanted, and then exact.
SUMMARY_TOKENS = ("cls_token", "class_embedding")
# Drawings on a clear ground are mostly black or white, and both show on grey.
BACKGROUND = (128, 128, 128, 255)

PIXELS_VERSION = 1
PIXELS_SIDE = 36
COLOUR_CELLS = 12  # A side.
EDGE_CELLS = 6
EDGE_DIRECTIONS = 12  # So that edges take as many columns as colours do.
EDGE_NARROWNESS = 6.0


@dataclass(frozen=True)
class Encoder:
    """Turns each image into two unit vectors of one width, side by side."""

    name: str
    revision: str
    side: int
    batch: int
    # Takes colours [B, 3, side, side] from 0 to 1.
    describe: Callable[[torch.Tensor], Sequence[torch.Tensor]]

    @torch.inference_mode()
    def encode(self, files: Sequence[bytes]) -> NDArray[np.float16]:
        """Embeddings [N, d], in the order of `files`."""
        if not len(files):
            return self._embed(np.zeros((1, self.side, self.side, 3), dtype=np.uint8))[:0]
        batches = (files[start : start + self.batch] for start in range(0, len(files), self.batch))
        squares = (np.stack([_square(file, self.side) for file in batch]) for batch in batches)
        return np.concatenate([within_memory(self._embed, each) for each in squares])

    def _embed(self, squares: NDArray[np.uint8]) -> NDArray[np.float16]:
        halves = self.describe(torch.from_numpy(squares).permute(0, 3, 1, 2) / 255)
        joined = torch.cat([normalize(half.flatten(1).float()) for half in halves], 1)
        return joined.half().cpu().numpy()


def default_encoders(texts: Sequence[str]) -> list[str]:
    return [PIXELS, DINOV2]


@lru_cache(maxsize=WARM_ENCODERS)
def load_encoder(name: str) -> Encoder:
    """`pixels`, a Hugging Face model or a local folder."""
    if name == PIXELS:
        return Encoder(name, f"p{PIXELS_VERSION}", PIXELS_SIDE, SHARD_ITEMS, _edges_and_colours)
    folder = hub.model_folder(name)
    side, mean, deviation = _preprocessing(name, folder)
    whole = hub.load_model(name, folder)
    model = getattr(whole, "vision_model", whole)  # CLIP and its kin also read texts.
    summarises = any(key.endswith(SUMMARY_TOKENS) for key, _ in model.named_parameters())

    def describe(colours: torch.Tensor) -> Sequence[torch.Tensor]:
        values = ((colours - mean) / deviation).to(whole.device, whole.dtype)
        states = model(pixel_values=values).last_hidden_state.float()
        if states.ndim == 4:  # A convolutional network's [B, d, height, width].
            states = states.flatten(2).mT
        if summarises:
            return states[:, 0], states[:, 1:].mean(1)
        return states.mean(1), states.amax(1)

    revision = f"{hub.revision(name, folder)}-p{POOLING_VERSION}"
    batch = CPU_BATCH_IMAGES if whole.device.type == "cpu" else GPU_BATCH_IMAGES
    encoder = Encoder(name, revision, side, batch, describe)
    try:
        encoder.encode([])
    except Exception as error:  # Each model family objects in its own way.
        raise EncoderUnavailable(f"{name} cannot encode an image: {error}") from error
    return encoder


def _preprocessing(name: str, folder: Path) -> tuple[int, torch.Tensor, torch.Tensor]:
    """The side that the model was trained at, and the mean and deviation [3, 1, 1] of colours."""
    try:
        config = json.loads((folder / "preprocessor_config.json").read_text(encoding="utf-8"))
        size = (config.get("do_center_crop") and config.get("crop_size")) or config["size"]
        side = int(min(filter(None, size.values())) if isinstance(size, dict) else size)
        scaled = config.get("do_normalize", True)
        moments = (config["image_mean"], config["image_std"]) if scaled else (0.0, 1.0)
        mean, deviation = (torch.tensor(each).view(-1, 1, 1) for each in moments)
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise EncoderUnavailable(
            f"{name} is not an image model: it needs a preprocessor_config.json with size, "
            "image_mean and image_std."
        ) from error
    return side, mean, deviation


def _square(file: bytes, side: int) -> NDArray[np.uint8]:
    """The whole image as [side, side, 3]. A crop could cut off what the annotator saw."""
    try:
        with Image.open(io.BytesIO(file)) as opened:
            opened.draft(None, (DRAFT_GAP * side,) * 2)  # A large JPEG decodes at part of its size.
            image = _in_colour(opened)
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise Refusal(f"An image cannot be read: {error}. Import a sound copy of it.") from error
    return np.asarray(image.resize((side, side), Image.Resampling.BICUBIC, reducing_gap=DRAFT_GAP))


def _in_colour(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):  # Pillow would cut deep greys off at 255.
        greys = np.nan_to_num(np.asarray(image, dtype=np.float64), posinf=0, neginf=0)
        greys = (greys - greys.min()) * (255 / (np.ptp(greys) or 1))
        image = Image.fromarray(greys.round().astype(np.uint8))
    if image.has_transparency_data:
        ground = Image.new("RGBA", image.size, BACKGROUND)
        image = Image.alpha_composite(ground, image.convert("RGBA"))
    return image.convert("RGB")


def _edges_and_colours(colours: torch.Tensor) -> Sequence[torch.Tensor]:
    """Histograms of the edges' directions in each cell of a grid, and a thumbnail."""
    down, across = torch.gradient(colours.mean(1, keepdim=True), dim=(2, 3))
    directions = torch.arange(EDGE_DIRECTIONS).view(-1, 1, 1) * (2 * torch.pi / EDGE_DIRECTIONS)
    # An edge counts towards the directions near its own, so that a slight turn changes little.
    nearness = (EDGE_NARROWNESS * ((down.atan2(across) - directions).cos() - 1)).exp()
    edges = nearness * down.hypot(across)  # [B, directions, side, side]
    return _shrink(edges, EDGE_CELLS).sqrt(), _shrink(colours, COLOUR_CELLS) - 0.5


def _shrink(planes: torch.Tensor, cells: int) -> torch.Tensor:
    shrunk: torch.Tensor = interpolate(planes, cells, mode="bilinear", antialias=True)
    return shrunk
