"""The words that may be typed into one search box."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator

_WORDS = re.compile(r"[\u3040-\u30ff\u4e00-\u9fff]{2}|(?<!\w)[^\W\d_]{2,24}(?!\w)").findall
_MAX_WORDS = 30_000
_MISSES_OF_A_DUD = 2
# These are tried when the site's own words have run out, as on a site that shows nothing but its form.
_LAST_RESORT = ("the", "and", "of", "in", "de", "a", "e", "s", "1")


def words_in(text: str) -> list[str]:
    """The distinct words, in their order."""
    return list(dict.fromkeys(_WORDS(text.lower())))


class Vocabulary:
    """Ranks words by the number of texts that have them, which estimates how many records each one matches."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._texts = self._texts_when_ranked = 0
        self._ranked: list[tuple[float, str]] = []  # Each pair is a word's share of the texts, negated, and the word.
        self._misses: Counter[str] = Counter()
        self._hits: set[str] = set()

    def add(self, text: str) -> None:
        if words := words_in(text):
            self._counts.update(words)
            self._texts += 1
        if len(self._counts) > _MAX_WORDS:
            self._counts = Counter(dict(self._counts.most_common(_MAX_WORDS * 2 // 3)))

    def note_result(self, word: str, *, has_matched: bool) -> None:
        """A word that never matches is one of the site's template, or one that its search ignores."""
        if has_matched:
            self._hits.add(word)
        else:
            self._misses[word] += 1

    def share(self, word: str) -> float:
        return self._counts[word] / max(self._texts, 1)

    def count(self, word: str) -> int:
        return self._counts[word]

    def candidates(self, share: float) -> Iterator[str]:
        """The words that at most this share of the texts have, the commonest first, and then the other words."""
        if self._texts > self._texts_when_ranked * 1.1:
            self._texts_when_ranked = self._texts
            ranked = sorted(self._counts.items(), key=lambda pair: (-pair[1], -len(pair[0])))
            self._ranked = [(-count / self._texts, word) for word, count in ranked]
        start = bisect_left(self._ranked, -share, key=lambda pair: pair[0])
        for places in (range(start, len(self._ranked)), reversed(range(start))):
            yield from filter(self._may_match, (self._ranked[place][1] for place in places))
        yield from filter(self._may_match, _LAST_RESORT)

    def _may_match(self, word: str) -> bool:
        return word in self._hits or self._misses[word] < _MISSES_OF_A_DUD
