"""Measures and masks noise: the places in a page that differ when its URL is fetched twice, such as a clock.

A rule finds one such place on the host's other pages. It is a regular expression made of the markup on either side of
the place, and the shape of what stood in it. Masking too much would lose pages, so:

- A rule is made only if, in both versions, it matches nothing but what differed.
- A rule that matched once masks nothing on a page where it matches more often, since it cannot say which is the noise.
- A place has to change twice. One change may be a real edit, so until then its rule is only a candidate.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import accumulate, islice, pairwise, product
from typing import NamedTuple

from raycrawl.records.content import Measurement, Noise, NoiseRule
from raycrawl.web.html.content import content_of
from raycrawl.web.parameters import parameters_of
from raycrawl.web.patterns import pattern_of
from raycrawl.web.urls import without_anchor

MASK = "\ufffc"  # This is the object replacement character.
MAX_RULES = 48

_Span = tuple[int, int]

_DAY = r"(?:\d{4}-\d\d-\d\dT)?"  # This is the date with which a time in ISO 8601 may begin.
_FIGURE = rf"{_DAY}\d++(?:[:.,]\d++)*+Z?"
_CLOCK = rf"{_DAY}\d++(?::\d++)++(?:\.\d++)?Z?"
_WORD = r"[\w-]"
_TOKENS = re.compile(rf"</?[a-zA-Z]\w*+>?|{_FIGURE}(?!{_WORD})|{_WORD}++|\s++|.", re.DOTALL).findall
_PIECES = re.compile(r".[^<\n;{]*+", re.DOTALL).findall
_TITLE = re.compile(r"<title[^<>]*+>([^<]*+)", re.IGNORECASE).search
_ENDS_IN_A_PARAMETER = re.compile(r"[?&;][\w-]+=$").search
_IS_FIGURE = re.compile(_FIGURE).fullmatch
_IS_WORD = re.compile(rf"{_WORD}+").fullmatch
_HAS_DIGIT = re.compile(r"\d").search
_IS_TOKEN = re.compile(r"(?=.*[a-zA-Z])(?=.*\d)[\w-]{12,}").fullmatch

_MAX_CONTEXT = 10  # A context has at most this many tokens on each side.
_LEAST_CONTEXT = 8  # Its two sides together have this many characters, unless the place is a parameter's value.
_LEAST_TOKEN = 8
_LONGEST_PLACE = 4096
# The comparison is quadratic at worst, and each try of a context searches the page, so both have limits.
_MANY_PARTS, _MOST_TOKENS = 300, 3000
_MOST_TRIES, _MOST_SEARCHED = 600, 50 * 2**20


def masked(html: str, rules: Sequence[NoiseRule]) -> str:
    """The page with one `MASK` in place of each stretch of noise."""
    spans = sorted(span for rule in rules for span in _places(rule, html))
    if not spans:
        return html
    first_start, done = spans[0]
    parts = [html[:first_start]]
    for start, end in spans:
        if start > done:
            parts.append(html[done:start])
        done = max(done, end)
    result = MASK.join([*parts, html[done:]])
    # A session id that is noise in one place is noise wherever the page shows it.
    for token in islice(filter(_IS_TOKEN, dict.fromkeys(html[start:end] for start, end in spans)), MAX_RULES):
        result = result.replace(token, MASK)
    return result


def rules_for(pattern: str, measured: Mapping[str, Sequence[NoiseRule]]) -> tuple[NoiseRule, ...]:
    """The rules of a URL pattern if it has been measured, and otherwise those of its host's other patterns."""
    if pattern in measured:
        return tuple(measured[pattern])
    return tuple(islice(dict.fromkeys(rule for rules in measured.values() for rule in rules), MAX_RULES))


def stored_rules(url: str, measured: str) -> tuple[NoiseRule, ...]:
    """The rules for a URL, from a JSON object that has those of its host's patterns."""
    return rules_for(pattern_of(url), _parsed(measured))


@lru_cache(maxsize=64)
def _parsed(measured: str) -> dict[str, list[NoiseRule]]:
    return {pattern: [NoiseRule(*rule) for rule in rules] for pattern, rules in json.loads(measured).items()}


def measure(old: str, new: str, known: Noise) -> Measurement:
    """Compares two versions of one URL, and gives the known noise with what the comparison adds to it.

    If the titles differ, one version is probably an error page or a wall, and nothing is learned.
    """
    if _title_words(old) != _title_words(new):
        return Measurement(known, frozenset())
    confirmed = [rule for rule in known.candidates if _values(rule, old) != _values(rule, new)]
    rules = (*known.rules, *confirmed)[:MAX_RULES]
    waiting = [rule for rule in known.candidates if rule not in confirmed]
    found = [] if masked(old, rules) == masked(new, rules) else _Comparison(old, new).rules([*rules, *waiting])
    return Measurement(Noise(rules, (*found, *waiting)[:MAX_RULES]), _minted_parameters(old, new))


def _title_words(html: str) -> list[str]:
    title = _TITLE(html)
    return [word for word in title[1].split() if not _HAS_DIGIT(word)] if title else []


def _places(rule: NoiseRule, html: str) -> list[_Span]:
    """Where the rule finds noise in the page. A rule that may not repeat finds none if it matches twice."""
    matches = re.finditer(rule.pattern, html, re.DOTALL)
    spans = [match.span(1) for match in (matches if rule.repeats else islice(matches, 2))]
    return spans if rule.repeats or len(spans) == 1 else []


def _values(rule: NoiseRule, html: str) -> list[str]:
    return [html[start:end] for start, end in _places(rule, html)]


def _minted_parameters(old: str, new: str) -> frozenset[str]:
    """The parameters whose values in the page's links are all made anew for each response, as session ids are."""
    before, after = (
        {pair for link in content_of(html).links for pair in parameters_of(f"http://host/{without_anchor(link)}")}
        for html in (old, new)
    )
    in_both = {name for name, _ in before} & {name for name, _ in after}
    return frozenset(in_both - {name for name, _ in before & after})


class _Stretch(NamedTuple):
    """What the two versions have at one place. Where they agree, a stretch is one token."""

    old: str
    new: str

    @property
    def differs(self) -> bool:
        return self.old != self.new

    @property
    def is_word(self) -> bool:
        return all(_IS_FIGURE(side) or _IS_WORD(side) for side in self)

    def shape(self) -> str:
        """A regular expression for what may stand here on other pages."""
        if all(map(_IS_FIGURE, self)):
            return _CLOCK if ":" in self.old and ":" in self.new else _FIGURE
        if not (self.differs or (self.is_word and _HAS_DIGIT(self.old))):
            return re.escape(self.old)
        if self.is_word:
            return rf"{_WORD}{{{_LEAST_TOKEN if min(map(len, self)) >= 2 * _LEAST_TOKEN else 1},}}+"
        return f"{self.any_character}{{0,{self.room}}}?"

    @property
    def any_character(self) -> str:
        return "." if "<" in self.old + self.new else "[^<]"

    @property
    def room(self) -> int:
        """The most characters that may stand here on other pages."""
        return min(4 * max(map(len, self)) + 100, _LONGEST_PLACE)

    def cost_as_context(self) -> int:
        """A lower cost is better context. Markup is more likely than words to recur on other pages."""
        return 3 if self.is_word else 1


# A context is what stands on the left of a place, and what stands on its right.
_Context = tuple[list[_Stretch], list[_Stretch]]


class _Comparison:
    """Aligns two versions of a page, and makes a rule for each place in which they differ."""

    def __init__(self, old: str, new: str) -> None:
        self._versions = old, new
        self._stretches = _joined(list(_aligned(old, new)))
        # These lists, and the others that are indexed by `side`, have the old version first and the new one second.
        self._spans = [list(_spans_of([stretch[side] for stretch in self._stretches])) for side in (0, 1)]
        self._noisy = [
            {span for span, stretch in zip(spans, self._stretches, strict=True) if stretch.differs}
            for spans in self._spans
        ]
        self._tries_left = min(_MOST_TRIES, _MOST_SEARCHED // (len(new) + 1))

    def rules(self, known: Sequence[NoiseRule]) -> list[NoiseRule]:
        """New rules for the differences that the known ones leave."""
        found: list[NoiseRule] = []
        covered = [[span for rule in known for span in _places(rule, html)] for html in self._versions]
        for index, stretch in enumerate(self._stretches):
            if not stretch.differs or all(_lies_in(self._spans[side][index], covered[side]) for side in (0, 1)):
                continue
            if len(found) >= MAX_RULES or self._tries_left <= 0:
                break
            if max(map(len, stretch)) <= _LONGEST_PLACE and (rule := self._rule_for(index)):
                found.append(rule)
                for side, html in enumerate(self._versions):
                    covered[side] += _places(rule, html)
        return found

    def _rule_for(self, index: int) -> NoiseRule | None:
        """The rule with the cheapest context that matches this stretch and no text that both versions share."""
        stretch = self._stretches[index]
        for left, right in self._contexts(index):
            if self._tries_left <= 0:
                break
            pattern = _pattern(left, stretch, right)
            matches = [set(_places(NoiseRule(pattern, repeats=True), html)) for html in self._versions]
            self._tries_left -= 1 + len(matches[0]) // _MANY_PARTS
            if all(self._spans[side][index] in matches[side] <= self._noisy[side] for side in (0, 1)):
                return NoiseRule(pattern, repeats=len(matches[0]) > 1)
        return None

    def _contexts(self, index: int) -> Iterator[_Context]:
        """The contexts that could mark the place, cheapest first. Only a single word may have one side empty."""
        before = _up_to_a_phrase(self._stretches[max(index - _MAX_CONTEXT, 0) : index][::-1])
        after = _up_to_a_phrase(self._stretches[index + 1 : index + 1 + _MAX_CONTEXT])
        least = 0 if self._stretches[index].is_word else 1
        sizes = product(range(least, len(before) + 1), range(least, len(after) + 1))
        contexts = [(before[:left][::-1], after[:right]) for left, right in sizes]
        return iter(sorted(filter(_is_telling, contexts), key=_cost))


def _is_telling(context: _Context) -> bool:
    """Whether a context is long enough to mark a place, or ends with the name of a parameter."""
    left, right = ("".join(stretch.old for stretch in side) for side in context)
    return len(left) + len(right) >= _LEAST_CONTEXT or _ENDS_IN_A_PARAMETER(left) is not None


def _cost(context: _Context) -> int:
    """The cost of a context. It is higher if the expression would not begin with a literal, which is slow to find."""
    left, right = context
    return sum(stretch.cost_as_context() for stretch in left + right) + (0 if left and not left[0].differs else 3)


def _up_to_a_phrase(stretches: list[_Stretch]) -> list[_Stretch]:
    """The stretches before the first phrase that differs. Such a phrase has no shape, so it cannot be context."""
    end = next((i for i, stretch in enumerate(stretches) if stretch.differs and not stretch.is_word), len(stretches))
    return stretches[:end]


def _pattern(left: list[_Stretch], stretch: _Stretch, right: list[_Stretch]) -> str:
    before, after = ("".join(map(_Stretch.shape, side)) for side in (left, right))
    if not left or (left[0].is_word and left[0].shape() != re.escape(left[0].old)):
        before = rf"(?<!{_WORD}){before}"  # Without this, a search would start anew at each letter of a long word.
    if stretch.is_word:
        return f"{before}({stretch.shape()})(?={after})"
    # A phrase starts at the last opening before its end, which also keeps the search linear.
    return f"{before}((?:(?!{before}){stretch.any_character}){{0,{stretch.room}}}?)(?={after})"


def _aligned(old: str, new: str) -> Iterator[_Stretch]:
    """Cuts two versions into stretches. They are compared by pieces of markup, and differing pieces token by token."""
    for old_pieces, new_pieces, _ in _blocks(_PIECES(old), _PIECES(new), by_shape=False):
        tokens = _TOKENS("".join(old_pieces)), _TOKENS("".join(new_pieces))
        for ours, theirs, are_alike in _blocks(*tokens, by_shape=True):
            if are_alike:
                yield from map(_Stretch, ours, theirs)
            else:
                yield _Stretch("".join(ours), "".join(theirs))


def _blocks(old: list[str], new: list[str], *, by_shape: bool) -> Iterator[tuple[list[str], list[str], bool]]:
    """Cuts two lists into corresponding blocks, and says for each whether its parts match one for one.

    With `by_shape`, parts match if `_kind_of` gives the same for them.
    """
    if old == new:
        yield old, new, True
        return
    one, other = ([_kind_of(part) for part in parts] if by_shape else parts for parts in (old, new))
    most = min(len(one), len(other))
    head = next((i for i in range(most) if one[i] != other[i]), most)
    tail = next((i for i in range(most - head) if one[-1 - i] != other[-1 - i]), most - head)
    middles = one[head : len(one) - tail], other[head : len(other) - tail]
    yield old[:head], new[:head], True
    ours = old[head : len(old) - tail]
    theirs = new[head : len(new) - tail]
    if by_shape:
        is_too_costly = max(map(len, middles)) > _MOST_TOKENS
    else:
        is_too_costly = (Counter(pairwise(ours)) - Counter(pairwise(theirs))).total() > _MANY_PARTS
    if is_too_costly and not by_shape and len(ours) == len(theirs):
        yield from (([one], [other], one == other) for one, other in zip(ours, theirs, strict=True))
    elif is_too_costly:
        yield ours, theirs, False
    else:
        for verdict, a, b, c, d in SequenceMatcher(None, *middles, autojunk=len(theirs) > _MANY_PARTS).get_opcodes():
            yield ours[a:b], theirs[c:d], verdict == "equal"
    yield old[len(old) - tail :], new[len(new) - tail :], True


def _kind_of(token: str) -> str:
    """What a token is aligned by. Any two figures match each other, and so do any two words with digits."""
    if token.startswith("<") or not _HAS_DIGIT(token):
        return token
    return "0" if _IS_FIGURE(token) else "0a"


def _joined(stretches: list[_Stretch]) -> list[_Stretch]:
    """Joins nearby differences within one text, since two different phrases share spaces and short words by chance."""
    result: list[_Stretch] = []
    phrase_at: int | None = None
    for stretch in stretches:
        result.append(stretch)
        if stretch.differs and not (stretch.is_word and all(map(_HAS_DIGIT, stretch))):
            if phrase_at is not None:
                parts = result[phrase_at:]
                result[phrase_at:] = [_Stretch("".join(part.old for part in parts), "".join(p.new for p in parts))]
            phrase_at = len(result) - 1
        elif phrase_at is not None and (stretch.old.startswith(("<", ">", '"')) or len(result) - phrase_at > 6):
            phrase_at = None
    return result


def _spans_of(parts: list[str]) -> Iterator[_Span]:
    ends = list(accumulate(map(len, parts)))
    return zip([0, *ends], ends, strict=False)


def _lies_in(span: _Span, others: list[_Span]) -> bool:
    start, end = span
    return any(other_start <= start and end <= other_end for other_start, other_end in others)
