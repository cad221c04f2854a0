"""The ids that an unpacked project has here, and every place that names one."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import safetensors.numpy
from sqlalchemy import Table

from goldloop.errors import Refusal
from goldloop.models import packages
from goldloop_workers.jobs.encoders import features, weights
from goldloop_workers.jobs.rounds.corpus import Ids

Row = dict[str, Any]

# Lists of ids, or single ones, in a JSON column: by their key, the table that they are of.
KEYED = {
    "item_id": "items",
    "item_ids": "items",
    "imports": "imports",
    "import_id": "imports",
    "source_id": "sources",
    "job": "jobs",
}
ITEM_ARRAYS = {"item_ids", "outside"}
SHARD = re.compile(r"features/(\w+)/(\d+)(-\d+\.safetensors)")


@dataclass
class Numbers:
    """A table's rows keep their order, and take the ids from its `firsts` on."""

    old_project: int
    project: int
    users: dict[int, int]
    old: dict[str, Ids] = field(default_factory=dict)
    firsts: dict[str, int] = field(default_factory=dict)
    # The embeddings of a fine-tuned encoder lie in a folder that is named after the project.
    folders: dict[str, str] = field(default_factory=dict)

    def of(self, table: str, ids: Any) -> Any:
        """Takes an id or a list of them."""
        if table in ("projects", "users"):
            return [self.users[it] if table == "users" else self.project for it in ids]
        old, wanted = self.old[table], np.asarray(ids, np.int64)
        places = np.searchsorted(old, wanted)
        if wanted.size and (places.max() >= len(old) or (old[places] != wanted).any()):
            raise Refusal(f"The archive is damaged: it names {table} that it does not hold.")
        return (self.firsts[table] + places).tolist()

    def up_to(self, item_id: int) -> int:
        """For an id that marks how far something has come."""
        count = int(np.searchsorted(self.old["items"], item_id, "right"))
        return count and self.firsts["items"] + count - 1

    def keys(self, table: Table, rows: list[Row]) -> None:
        """Renumber the rows' own ids and their foreign keys."""
        for column in table.c:
            own = [table.name] * (column.name == "id" and table.name in self.old)
            for target in own or [key.column.table.name for key in column.foreign_keys]:
                given = [row for row in rows if row[column.name] is not None]
                found = self.of(target, [row[column.name] for row in given])
                for row, new in zip(given, found, strict=True):
                    row[column.name] = new

    def pointer(self, value: Any) -> Any:
        """Paths in the store, at any depth."""
        if isinstance(value, list):
            return list(map(self.pointer, value))
        if isinstance(value, dict):
            return {key: self.pointer(part) for key, part in value.items()}
        if not isinstance(value, str):
            return value
        pattern = rf"^({weights.PREFIX})?projects/{self.old_project}/"
        return re.sub(pattern, rf"\1projects/{self.project}/", value)

    def note_features(self, encoder: str, revision: str) -> None:
        before, after = (
            features.folder(0, features.Edition(name, revision)).rpartition("/")[2]
            for name in (encoder, self.pointer(encoder))
        )
        self.folders[before] = after

    def file(self, path: str) -> str | None:
        """Where a file goes. None for a shard of an import that came after the rows were read."""
        if shard := SHARD.fullmatch(path):
            if int(shard[2]) not in self.old["imports"]:
                return None
            folder = self.folders.get(shard[1], shard[1])
            path = f"features/{folder}/{self.of('imports', int(shard[2]))}{shard[3]}"
        return f"projects/{self.project}/{path}"

    def arrays(self, data: bytes) -> bytes:
        arrays = safetensors.numpy.load(data)
        named = {
            it: np.array(self.of("items", arrays[it]), np.int64)
            for it in arrays.keys() & ITEM_ARRAYS
        }
        return safetensors.numpy.save(arrays | named) if named else data

    def rewriter(self, path: str) -> Callable[[bytes], bytes] | None:
        """For a file that names items or other files."""
        if path.startswith(("rounds/", "certifications/")) and path.endswith(".safetensors"):
            return self.arrays
        if path.startswith("packages/") and path.endswith(f"/{packages.LISTING}"):
            return lambda data: json.dumps(self.pointer(json.loads(data))).encode()
        return None

    def mended(self, table: str, row: Row) -> Row:
        """The new values of its columns in `MENDED`."""
        return {it: mend(self, row[it]) for it, mend in MENDED[table].items() if row[it]}

    def keyed(self, given: Row) -> Row:
        found = {key: self.of(KEYED[key], given[key]) for key in given.keys() & KEYED if given[key]}
        if "user_id" in given:
            found["user_id"] = self.users.get(given["user_id"])
        moved: Row = self.pointer(given | found)
        return moved

    def ending_in_items(self, entries: list[list[Any]]) -> list[list[Any]]:
        return [[*rest, self.of("items", ids)] for *rest, ids in entries]

    def notes(self, given: Row) -> Row:
        kept = given["boundaries"]
        return given | {"boundaries": kept | {"swaps": self.ending_in_items(kept["swaps"])}}


# The columns that name rows or files other than by a foreign key. They are mended once every row
# has its id.
MENDED: dict[str, dict[str, Callable[[Numbers, Any], Any]]] = {
    "projects": {"last_item_id": Numbers.up_to, "tuned": Numbers.keyed},
    "sources": {
        "last_item_id": Numbers.up_to,
        "practice": lambda numbers, ids: numbers.of("items", ids),
    },
    "features": {"last_item_id": Numbers.up_to},
    "revisions": {"reached": Numbers.up_to},
    "jobs": {"arguments": Numbers.keyed},
    "rounds": {
        "inputs": Numbers.keyed,
        "tested": lambda numbers, ids: numbers.of("imports", ids),
        "groups": Numbers.ending_in_items,
        "findings": Numbers.notes,
        "predictions": Numbers.arrays,
        "slot_predictions": Numbers.arrays,
        "retraced": Numbers.arrays,
    },
}
