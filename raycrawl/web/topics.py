"""Scores how near a page or a link is to the topic of a focused crawl, and finds keywords in example pages."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from urllib.parse import unquote

_MAX_TEXT = 20_000
_WORDS_PER_MENTION = 100  # A page that mentions the topic once in this many words is about it.
_LEAST_WORDS = 100
_OWN_WORDS, _PARENT = 0.65, 0.35  # These are the weights of the two parts of a link's score.
_MOST_KEYWORDS, _LEAST_CONTRAST = 10, 2
_ENDING = re.compile(r"(?<=\w{4})(?:ing|ies|es|ed|[sye])$")
_UNSPACED = re.compile(r"[\u0e00-\u0eff\u3040-\u9fff]")
_WORDS = re.compile(r"[\u3040-\u9fff]{2}|[^\W\d_\u3040-\u9fff]{3,30}").findall
_CAMEL_CASE = re.compile(r"(?<=[a-z])(?=[A-Z])")
_COMMON_WORDS = """the and for are but not you all any can had has have was were will with this that these those from
    they their them there then than what when where which while who whom whose why how into onto over under about after
    before also only other some such more most many much each every both either same very just its our your his her
    may might must should would could does did been being use used uses using one two see get set new like out via per
    within without between because however here example first last next page home"""
_STOP_WORDS = frozenset(_COMMON_WORDS.split())


class Topic:
    """A topic that is given by its keywords (`focus.keywords`). Its scores run from 0, for unrelated, to 1."""

    def __init__(self, keywords: Iterable[str]) -> None:
        self._mentions = re.compile("|".join(filter(None, map(_pattern, keywords))) or "(?!)").findall
        self._of_words = lru_cache(maxsize=65536)(self._of_words_uncached)

    def of_page(self, title: str | None, text: str) -> float:
        """Scores a page by how often its text mentions the keywords, and by how many its title has."""
        text = text[:_MAX_TEXT].lower()
        words = max(text.count(" "), len(text) // 10, _LEAST_WORDS)
        mentions = len(self._mentions(text)) * _WORDS_PER_MENTION / words
        return 1 - math.exp(-mentions / 2 - len(set(self._mentions((title or "").lower()))))

    def of_link(self, url: str, anchor: str, parent: float) -> float:
        """Scores a link by the keywords in its URL and its text, and by `parent`, the score of the page it is on."""
        return _OWN_WORDS * self._of_words(url.partition("//")[2], anchor) + _PARENT * parent

    def _of_words_uncached(self, url: str, anchor: str) -> float:
        in_url = set(self._mentions(_CAMEL_CASE.sub(" ", unquote(url)).lower()))
        return 1 - math.exp(-len(set(self._mentions(anchor.lower()))) - len(in_url))


def _pattern(keyword: str) -> str:
    """A regular expression for the words of a keyword, with any endings, and any separator or none between them."""
    stems = [_ENDING.sub("", word) for word in re.split(r"[\s_-]+", keyword.lower()) if word]
    if not stems:
        return ""
    pattern = r"[a-z]{0,3}?[\s_./+-]*".join(map(re.escape, stems))
    if _UNSPACED.search(keyword):
        return pattern
    # The first letter stands before the look-behind, which lets the search skip quickly to that letter.
    first = re.escape(stems[0][0])
    # A short word must end where the keyword does, or it would match the start of many other words.
    word_end = r"(?=s?(?![^\W\d_]))" if len(stems[-1]) < 4 else ""
    return rf"{first}(?<![^\W\d_].){pattern[len(first) :]}{word_end}"


def keywords_of(examples: Sequence[tuple[str, str]], others: Sequence[str]) -> list[str]:
    """The words that are frequent in the examples and much rarer in `others`. An example is a title and a text."""
    shares: defaultdict[str, float] = defaultdict(float)
    mentions: Counter[str] = Counter()
    for title, text in examples:
        counts = Counter(_words(text))
        total = max(counts.total(), _LEAST_WORDS) * len(examples)
        for word, count in counts.items():
            shares[word] += count / total
        mentions.update([*counts, *set(_words(title))])
    elsewhere = Counter(word for text in others for word in _words(text))
    total = max(elsewhere.total(), _LEAST_WORDS)
    scores = {
        word: share * mentions[word] * math.log(ratio)
        for word, share in shares.items()
        if (ratio := share * total / (elsewhere[word] + 0.5) / _LEAST_CONTRAST) > 1
    }
    best = sorted(scores, key=lambda word: (-scores[word], word))[:_MOST_KEYWORDS]
    return [word for word in best if scores[word] >= scores[best[0]] / 5]


def _words(text: str) -> list[str]:
    return [word for word in _WORDS(text[: 5 * _MAX_TEXT].lower()) if word not in _STOP_WORDS]
