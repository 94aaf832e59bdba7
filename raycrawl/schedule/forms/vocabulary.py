"""The words that may be typed into one search box."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator

_WORDS = re.compile(r"[\u3040-\u30ff\u4e00-\u9fff]{2}|(?<!\w)[^\W\d_]{2,24}(?!\w)").findall
_MAX_WORDS = 30_000
_MISSES_OF_A_DUD, _MISSES_BEFORE_COMMON_WORDS, _TEXTS_OF_A_COMMON_WORD = 2, 3, 3
# These are tried when the site's own words have found nothing, as on a site that shows nothing but its form.
_COMMON_WORDS = ("the", "and", "of", "in", "de", "a", "e", "s", "1")


def words_in(text: str) -> list[str]:
    """The distinct words, in their order."""
    return list(dict.fromkeys(_WORDS(text.lower())))


class Vocabulary:
    """Ranks words by the number of texts that have them, which estimates how many records each one matches."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._page_counts: Counter[str] = Counter()
        self._texts = self._texts_when_ranked = self._pages = 0
        self._ranked: list[tuple[float, str]] = []  # Each pair is a word's share of the texts, negated, and the word.
        self._misses: Counter[str] = Counter()
        self._hits: set[str] = set()
        self._template: frozenset[str] = frozenset()

    def learn_template(self, text: str) -> None:
        """Every page has these words, so only a record's own text can show that one of them is common."""
        self._template = frozenset(words_in(text))
        for word in self._template:
            del self._counts[word]
        self._texts_when_ranked = 0

    def add_page(self, text: str) -> None:
        """A word that nearly every page has is a label, such as "Price", which a search does not match."""
        words = [word for word in words_in(text) if word not in self._template]
        self._pages += 1
        self._page_counts = _bounded(self._page_counts, words)
        self._add([word for word in words if self._page_counts[word] < max(0.9 * (self._pages - 2), 3)])

    def add_record(self, text: str) -> None:
        self._add(words_in(text))

    def _add(self, words: list[str]) -> None:
        if words:
            self._counts = _bounded(self._counts, words)
            self._texts += 1

    def note_match(self, word: str) -> None:
        self._hits.add(word)

    def note_miss(self, word: str, *, is_certain: bool) -> bool:
        """Return whether the word seems to be a stop word: it is common, and has never matched.

        With `is_certain`, the query should have matched a known record, so the word is not tried again.
        """
        self._misses[word] += _MISSES_OF_A_DUD if is_certain else 1
        return word not in self._hits and (is_certain or self._counts[word] >= _TEXTS_OF_A_COMMON_WORD)

    def forget_misses(self) -> None:
        self._misses.clear()

    def likeliest(self, count: int) -> list[str]:
        """Words that many sites' records have, whether or not they have missed here."""
        return [_COMMON_WORDS[0], *(word for word, _ in self._counts.most_common(count - 1))]

    def share(self, word: str) -> float:
        return self._counts[word] / max(self._texts, 1)

    def count(self, word: str) -> int:
        return self._counts[word]

    def candidates(self, share: float) -> Iterator[str]:
        """The words that at most this share of the texts have, the commonest first, and then the other words."""
        if self._texts > self._texts_when_ranked * 1.1:
            self._texts_when_ranked = self._texts
            # Of two words with one count, the shorter is likely to be the commoner.
            ranked = sorted(self._counts.items(), key=lambda pair: (-pair[1], len(pair[0])))
            self._ranked = [(-count / self._texts, word) for word, count in ranked]
        if not self._hits and self._misses.total() >= _MISSES_BEFORE_COMMON_WORDS:
            yield from filter(self._may_match, _COMMON_WORDS)
        start = bisect_left(self._ranked, -share, key=lambda pair: pair[0])
        for places in (range(start, len(self._ranked)), reversed(range(start))):
            yield from filter(self._may_match, (self._ranked[place][1] for place in places))
        yield from filter(self._may_match, _COMMON_WORDS)

    def _may_match(self, word: str) -> bool:
        return word in self._hits or self._misses[word] < _MISSES_OF_A_DUD


def _bounded(counts: Counter[str], words: list[str]) -> Counter[str]:
    """Count the words, and forget the rarest if there are too many."""
    counts.update(words)
    return counts if len(counts) <= _MAX_WORDS else Counter(dict(counts.most_common(_MAX_WORDS * 2 // 3)))
