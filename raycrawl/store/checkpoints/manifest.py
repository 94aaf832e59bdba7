"""The checkpoint's manifest: which parts there are, and which files of the journal they cover.

Only the holder of the folder's claim writes it. Replacing this one file commits a change, so a kill at any moment
leaves either the old checkpoint or the new one. A file that the manifest does not name is left over, and is deleted.
"""

import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from itertools import chain
from typing import Any, NamedTuple, Self

from raycrawl.config.job import Store
from raycrawl.store.checkpoints.parts import DamagedCheckpoint, Part
from raycrawl.store.files.folder import CHECKPOINTS, Folder
from raycrawl.store.query.functions import judges_links
from raycrawl.version import hashing_libraries
from raycrawl.web.urls import fingerprint

_NAME = f"{CHECKPOINTS}/manifest.json"
_VERSION = 1  # Raise this when a table of sql/tables.sql changes. The checkpoints of other versions are made again.
_SEGMENTS_FOR_A_LAYER = 6


class Sources(NamedTuple):
    """All that a crawl has stored by some moment. No row of the journal is in both the parts and the files."""

    parts: list[Part]
    files: dict[str, int]  # These files of the journal come with their sizes.


@dataclass
class Manifest:
    """The content of checkpoints/manifest.json. A change counts only once `write` has stored it."""

    terms: str  # This names all that the parts depend on besides the journal. With other terms, they are of no use.
    covered: dict[str, int] = field(default_factory=dict)  # These files of the journal come with their sizes.
    merges: dict[str, list[str]] = field(default_factory=dict)  # Each of these files may replace those covered ones.
    layers: list[list[Part]] = field(default_factory=list)  # The oldest comes first.
    segments: list[Part] = field(default_factory=list)

    @classmethod
    def empty(cls, folder: Folder) -> Self:
        job = folder.require_crawl().get("job", {})
        return cls(f"version {_VERSION}, {hashing_libraries()}, links {judges_links(job)}, votes {counts_votes(job)}")

    @classmethod
    def read(cls, folder: Folder) -> Self:
        """Return an empty manifest if the folder has none for the present terms. Raise if it is damaged."""
        empty = cls.empty(folder)
        with folder.reading():
            stored = folder.storage.read(_NAME)
        if stored is None:
            return empty
        try:
            content = json.loads(stored)
            is_intact = content.pop("checksum") == fingerprint(json.dumps(content))
        except (ValueError, KeyError, TypeError, AttributeError):
            is_intact = False
        if not is_intact:
            raise DamagedCheckpoint(f"{_NAME} of {folder.name} is damaged")
        if content["terms"] != empty.terms:
            return empty
        layers = [[Part(*part) for part in layer] for layer in content["layers"]]
        return cls(**content | {"layers": layers, "segments": [Part(*part) for part in content["segments"]]})

    def write(self, folder: Folder) -> None:
        content = asdict(self)
        folder.write_text(_NAME, json.dumps(content | {"checksum": fingerprint(json.dumps(content))}))

    @property
    def parts(self) -> list[Part]:
        return [*chain.from_iterable(self.layers), *self.segments]

    def sources(self, files: Mapping[str, int]) -> Sources:
        """Take in a listing of the journal. Raise if it lacks a file that the parts were made from."""
        for target in self.merges.keys() & files.keys():
            for source in self.merges.pop(target):
                del self.covered[source]
            self.covered[target] = files[target]
        if changed := next((name for name, size in self.covered.items() if files.get(name) != size), None):
            raise DamagedCheckpoint(f"{changed} has changed since the checkpoint was made")
        return Sources(self.parts, {name: size for name, size in files.items() if name not in self.covered})

    def add_segment(self, segment: Part, files: Mapping[str, int]) -> None:
        self.segments.append(segment)
        self.covered |= files

    def parts_to_combine(self) -> list[Part]:
        """Return the parts that are due to become one layer, if any are.

        A layer is taken too unless it is twice as large as all that is newer. So there are few layers, and a row is
        rewritten only a few times however large the crawl grows.
        """
        if len(self.segments) < _SEGMENTS_FOR_A_LAYER:
            return []
        parts = list(self.segments)
        for layer in reversed(self.layers):
            if _rows(layer) >= 2 * _rows(parts):
                break
            parts += layer
        return parts

    def add_layer(self, layer: list[Part], replaced: Iterable[Part]) -> None:
        """Add a layer in place of the parts that it was made from. Those are segments and whole layers."""
        names = {part.name for part in replaced}
        self.layers = [*(each for each in self.layers if each[0].name not in names), layer]
        self.segments = [segment for segment in self.segments if segment.name not in names]

    def delete_other_files(self, folder: Folder) -> None:
        kept = {_NAME, *(part.file(table) for part in self.parts for table in part.checksums)} if self.parts else set()
        for name in folder.files(CHECKPOINTS, "").keys() - kept:
            folder.delete(name)


def urls_in_memory(job: Mapping[str, Any]) -> int:
    """Return `store.urls_in_memory` of the stored settings in `job`."""
    return int(job.get("store", {}).get("urls_in_memory", Store().urls_in_memory))


def counts_votes(job: Mapping[str, Any]) -> bool:
    """Only a crawl of the open web can have domain budgets. `job` holds the stored settings."""
    return bool(job.get("scope", {}).get("mode") == "any")


def _rows(parts: Iterable[Part]) -> int:
    return sum(sum(part.rows) for part in parts)
