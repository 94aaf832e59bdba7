"""Whether a page tells a host's reader anything new."""

from enum import Enum, auto

import numpy as np
from pyroaring import BitMap

from raycrawl.records import Features

_ENOUGH = 8  # new shingles; a clock or a counter gives up to three
_HASH_MASK = 2**22 - 1  # few enough bits for a compact bitmap, at the price of overlooking 3% of what is new
_LEAST_MEMORY, _MOST_MEMORY, _MEMORY_PER_PAGE = 4096, 2**16, 32
_MOST_WHOLES = 2**16


class Novelty(Enum):
    NEW = auto()
    PICTURES = auto()  # only a picture is new
    VARIANT = auto()  # it differs by no more than a date or a number
    SAME = auto()


class HostMemory:
    """The shingles of a host's latest pages, in two generations, and hashes of whole texts and pictures."""

    __slots__ = ("_older", "_pages", "_recent", "_wholes")

    def __init__(self) -> None:
        self._recent, self._older, self._wholes = BitMap(), BitMap(), BitMap()
        self._pages = 0

    def take_in(self, features: Features) -> Novelty:
        shingles = BitMap((np.frombuffer(features.shingles, np.uint32) & _HASH_MASK).tolist())
        new = (shingles - self._recent).difference_cardinality(self._older)
        pictures = BitMap(np.frombuffer(features.pictures, np.uint32).tolist()) - self._wholes
        is_repeat = features.text in self._wholes
        self._recent |= shingles
        self._pages += 1
        if len(self._recent) > min(_LEAST_MEMORY + _MEMORY_PER_PAGE * self._pages, _MOST_MEMORY):
            self._recent, self._older = shingles, self._recent
        if len(self._wholes) > _MOST_WHOLES:
            self._wholes.clear()
        self._wholes.update(pictures, [features.text])
        if (new >= _ENOUGH or features.is_document) and not is_repeat:
            return Novelty.NEW
        return Novelty.PICTURES if pictures else Novelty.SAME if is_repeat else Novelty.VARIANT
