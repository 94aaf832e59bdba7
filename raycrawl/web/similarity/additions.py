"""Judges whether the text of a rendered page says more than the text that the server sent.

Only words that the first text lacks are counted, each once. So a repeated text adds nothing, and a button on every
block of code adds one word. Consent notices, clocks, the labels of common buttons and the words of common error
messages are taken out first.
"""

import re
from collections.abc import Iterator

_ENOUGH_WORDS = 12
_WORDS_PER_NEW_WORD = 10  # A shorter text needs only one new word for this many of its own.
_WORDS_PER_PRICE = 4
_NOTICE_GAP = 150  # The terms of one consent notice are at most this many characters apart.

# Scripts that have no spaces are read as overlapping pairs of characters.
_UNSPACED = "\u0e00-\u0eff\u2e80-\u9fff"
_WORDS = re.compile(rf"\d+(?:[.,]\d+)*+|[^\W\d_{_UNSPACED}]+").findall
_PAIRS = re.compile(rf"(?=([{_UNSPACED}]{{2}}))").findall
_CURRENCY = r"(?:[$€£¥₹₽₩円元]|\b(?:usd|eur|gbp|chf|kr|zł)\b)"
_PRICES = re.compile(rf"{_CURRENCY} ?\d[\d.,]*+|(?<![\d.,])\d[\d.,]*+ ?{_CURRENCY}").findall
_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:tember)?|oct(?:ober)?"
    r"|nov(?:ember)?|dec(?:ember)?)"
)
_TIMES = re.compile(
    r"\b(?:\d{4}-\d\d-\d\d(?:t[\d:.]+z?)?|\d\d?[./]\d\d?[./]\d{2,4}|\d\d?:\d\d(?::\d\d)?(?:\s?[ap]m)?|(?:gmt|utc)[+\d-]*"
    rf"|(?:\d\d? )?{_MONTH}\.? (?:\d\d?,? )?\d{{4}}|(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?"
    r"|\d+ \w+ ago)\b|\([a-z ]{1,40} time\)|© ?\d{4}"
)
_BUTTON_WORDS = frozenset(
    """
    share tweet like follow pin save print email mail copy copied clipboard link code facebook twitter x linkedin reddit
    pinterest whatsapp telegram mastodon bluesky back top scroll close dismiss menu toggle dark light theme mode search
    loading ok got it us on to this the via by page current local time now today is all only more manage cookie cookies
    """.split()
)
_ERROR_WORDS = frozenset(
    """
    oops sorry something went wrong an error errors typeerror syntaxerror occurred unexpected network failed fetch load
    could couldn t cannot not be loaded unable data please try again later retry
    """.split()
)
_NOTICE_TERMS = re.compile(
    r"(?P<subject>cookie|куки|クッキー|쿠키|çerez|ciasteczk)"
    r"|consent|accept|agree|reject|declin|privacy|preferences|policy|personali[sz]|experience|partners|advertis|analy[sz]"
    r"|traffic|necessary|settings|learn more|got it|\b(?:we|site|website) uses?\b|akzept|zustimm|ablehn|einwillig"
    r"|datenschutz|verwende|einstellung|refus|utilis|confidentialit|acept|rechaz|privacidad|utiliz|accett|aceit|gebruik"
    r"|принять|соглас|использу|同意|接受|使用|동의"
).finditer
_SENTENCE_END = re.compile(r"[.!?](?:\s|$)|[。\n]")
_NOTICE_MARGIN = 60


def adds_text(before: str, after: str) -> bool:
    before = before.lower()
    after = _TIMES.sub(" ", "\n".join(_outside_notices(after.lower())))
    known = {*_WORDS(before), *_PAIRS(before)}
    words = set(_WORDS(after)) - known - _BUTTON_WORDS - _ERROR_WORDS
    pairs = set(_PAIRS(after)) - known
    prices = set(_PRICES(after)) - set(_PRICES(before))
    added = len(words) + len(pairs) // 2 + _WORDS_PER_PRICE * len(prices)
    return added >= min(_ENOUGH_WORDS, 1 + len(known) // _WORDS_PER_NEW_WORD)


def _outside_notices(text: str) -> Iterator[str]:
    """The parts of the text that are no consent notice.

    A notice is a run of terms that has both the word for cookies and some other term, which a baker's list has not.
    """
    runs: list[list[re.Match[str]]] = []
    for term in _NOTICE_TERMS(text):
        if not runs or term.start() - runs[-1][-1].end() > _NOTICE_GAP:
            runs.append([])
        runs[-1].append(term)
    position = 0
    for run in runs:
        if {term.lastgroup for term in run} == {"subject", None}:
            others = [place for place, term in enumerate(run) if not term.lastgroup]
            start, end = _whole_sentences(text, run[max(others[0] - 1, 0)].start(), run[others[-1]].end())
            yield text[position:start]
            position = end
    yield text[position:]


def _whole_sentences(text: str, start: int, end: int) -> tuple[int, int]:
    """Widens a span to the ends of its sentences where those are near, and otherwise to the end of its last word."""
    earlier = [stop.end() for stop in _SENTENCE_END.finditer(text, max(start - _NOTICE_MARGIN, 0), start)]
    later = _SENTENCE_END.search(text, end, end + _NOTICE_MARGIN)
    word_end = end + len(text[end : end + _NOTICE_MARGIN].partition(" ")[0])
    return earlier[-1] if earlier else start, later.end() if later else word_end
