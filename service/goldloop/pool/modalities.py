"""How each kind of item is kept, and how it is shown."""

import json
from collections.abc import Callable
from typing import Annotated, Any

from goldloop.addresses import API_PREFIX, project_path
from goldloop.store import Store
from goldloop.store.tables import Project
from goldloop.values import one_of
from goldloop.words import MODALITIES

Modality = Annotated[str, one_of(MODALITIES)]
# The fields of an item's view, from the project's name and what `Item.text` holds.
Show = Callable[[str, str], dict[str, Any]]

# An image encoder that needs no download, and so no leave from the operator.
PIXELS = "pixels"
# A longer text cannot be judged at a glance.
GRID_CHARACTERS = 280


def picture_path(project_id: int, digest: str, *, thumbnail: bool = False) -> str:
    return f"projects/{project_id}/images/{digest[:2]}/{digest}{'.thumb' if thumbnail else ''}"


def content(store: Store, project: Project, stored: str) -> str | bytes:
    """What an encoder reads."""
    is_image = project.modality == "image"
    return store.files.read(picture_path(project.id, stored)) if is_image else stored


def _text(project: str, stored: str) -> dict[str, Any]:
    return {"text": stored}


def _image(project: str, stored: str) -> dict[str, Any]:
    url = API_PREFIX + project_path(project, f"/images/{stored}")
    return {"text": f"Image {stored[:8]}", "image": url, "thumbnail": f"{url}?thumbnail=true"}


def _table(project: str, stored: str) -> dict[str, Any]:
    record = json.loads(stored)
    cells = (f"{name}: {value}" for name, value in record.items() if value not in (None, ""))
    return {"text": "; ".join(cells), "record": record}


SHOW: dict[str | None, Show] = {None: _text, "text": _text, "image": _image, "table": _table}


def fits_grid(modality: str | None, stored: str = "") -> bool:
    return modality != "table" and len(stored) <= GRID_CHARACTERS
