"""The links of one page as two columns: their targets, and their texts.

A *column* here is one bytes object in which each value is in UTF-8 and is followed by `END`. So the columns of many
pages are joined by concatenation, and become an Arrow array without a Python object for each link.
"""

from collections.abc import ItemsView, Iterable, Iterator, KeysView, Mapping, ValuesView

END = b"\xff"  # This byte never occurs in UTF-8.


def column_of(values: Iterable[str]) -> bytes:
    return END.join([*(value.encode(errors="replace") for value in values), b""])


def values_of(column: bytes) -> list[str]:
    return list(map(bytes.decode, column.split(END)[:-1]))


def each_value(column: bytes) -> Iterator[str]:
    """This is for a caller that may stop after a few values."""
    start = 0
    while (end := column.find(END, start)) >= 0:
        yield column[start:end].decode()
        start = end + 1


class Anchors(Mapping[str, str]):
    """Maps each distinct target of a page to the text of its link, in the order of the page. It cannot be changed.

    The path of an ordinary page reads only `targets`, `texts` and the length. Any other use builds a dictionary first.
    """

    __slots__ = ("_by_target", "_length", "targets", "texts")

    def __init__(self, targets: bytes, texts: bytes, length: int) -> None:
        self.targets, self.texts, self._length = targets, texts, length
        self._by_target: dict[str, str] | None = None

    @classmethod
    def of(cls, anchors: Mapping[str, str]) -> "Anchors":
        """The same links as columns. This costs nothing if they are columns already."""
        if type(anchors) is cls:
            return anchors
        return cls(column_of(anchors), column_of(anchors.values()), len(anchors))

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, target: str) -> str:
        return self._dictionary()[target]

    def __contains__(self, target: object) -> bool:
        return target in self._dictionary()

    def __iter__(self) -> Iterator[str]:
        return iter(self._dictionary())

    def __repr__(self) -> str:
        return repr(self._dictionary())

    def __reduce__(self) -> tuple[type["Anchors"], tuple[bytes, bytes, int]]:
        return Anchors, (self.targets, self.texts, self._length)

    def keys(self) -> KeysView[str]:
        return self._dictionary().keys()

    def values(self) -> ValuesView[str]:
        return self._dictionary().values()

    def items(self) -> ItemsView[str, str]:
        return self._dictionary().items()

    def _dictionary(self) -> dict[str, str]:
        if self._by_target is None:
            self._by_target = dict(zip(values_of(self.targets), values_of(self.texts), strict=True))
        return self._by_target
