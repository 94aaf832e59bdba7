"""Reads a number from text that was written for people, such as `1.299,00 €` or `4.5 out of 5`.

price-parser turns the digits into a value. Alone it drops signs, reads `0.125` as 125 and `Free` as 0, and joins
neighbouring numbers. So this module picks the number and its decimal mark, and gives None where it would be a guess.
"""

import re
import unicodedata
from decimal import Decimal

from price_parser.parser import parse_number

_MAX_TEXT = 2000
_PLAIN = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,3})?", re.ASCII).fullmatch
_SAME_MARKS = str.maketrans("\u2212\u2013\u2019\u02bc\u066b\u066c", "--''.,")
# A space or an apostrophe belongs to a number only between groups of three digits.
_NUMBER = re.compile(r"\d{1,3}(?:[ ']\d{3}(?!\d))+(?:[.,]\d+)*|\d+(?:[.,]\d+)*(?:€ ?\d\d$)?|(?<![\w.,])[.,]\d+")
_WELL_GROUPED = re.compile(r"\d*|[1-9]\d{0,2}(?:([ '.,])\d{3})(?:\1\d{3})*|[1-9]\d?(?:,\d\d)+,\d{3}").fullmatch
_CURRENCY = (
    r"(?:[$¢-¥\u20a0-\u20bf฿円元원]|(?<![^\W\d])(?:USD|EUR|GBP|CHF|JPY|CNY|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|HUF|RON|RUB|"
    r"TRY|INR|IDR|BRL|MXN|ARS|CLP|COP|ZAR|KRW|[Kk]r|zł|Kč|Ft|TL|Rp|Rs|Fr|lei|[Ee]uros?)(?![^\W\d])\.?)"
)
_HAS_CURRENCY = re.compile(_CURRENCY).search
_CURRENCY_BEFORE = re.compile(rf"{_CURRENCY} ?-?$").search
_CURRENCY_AFTER = re.compile(rf"[.,]-(?!\d)| ?{_CURRENCY}(?!\d)").match  # `1.299,-` is a price with no cents.
# Markup often puts cents in an element of their own, and its white space then stands beside the decimal mark.
_SPACED_CENTS = re.compile(rf"(?<=\d)(?: ([.,]) ?(?=\d\d(?!\d))|([.,]) (?=\d\d(?:$| ?{_CURRENCY})))")
_MINUS_BEFORE = re.compile(rf"(?:^- ?|(?<!\w)-)(?:[A-Z]{{0,2}}{_CURRENCY} ?)?$|{_CURRENCY} ?-$").search
# After these, the digits alone are not the value: a multiple, a power, a fraction, a range, a date, a time or cents.
_GOES_ON = re.compile(
    r"(?:[kKMB]|bn)\b| ?(?i:thousand|[mb]illi[oa]|trillion|mio\b|mrd\b|tsd\b|lakh|crore|[万萬億亿千])|[eE][-+]?\d"
    r"| ?- ?\d|[:^]\d|/(?!(?:5|10|100)(?![\d/]))\d| \d+/\d| \d\d$| ?[¼-¾\u2150-\u215e]"
).match
_DECIMAL_COMMA = frozenset(
    """
    af az be bg bs ca cs da de el es et eu fi fr gl hr hu hy id is it ka kk lt lv mk nb nl nn no pl pt ro ru sk sl sq
    sr sv tr uk uz vi en-za
    """.split()
)
_DECIMAL_POINT = frozenset("de-ch de-li it-ch es-mx es-us es-419 es-pe es-pr es-do es-gt es-hn es-ni es-pa".split())


def number_in(text: str, language: str | None, *, is_data: bool = False, source: str = "") -> Decimal | None:
    """The price in the text, or else its first number. Text with two different prices has no value.

    `is_data` says that the text was written for programs, so that `12.345` has a decimal point. If a regular expression
    cut the text from a longer one, that is the `source`, which may show that it is a price.
    """
    if len(text) > _MAX_TEXT:
        return None
    text = " ".join(map(_with_plain_digits, text.translate(_SAME_MARKS).split()))
    if _HAS_CURRENCY(text):
        text = _SPACED_CENTS.sub(r"\1\2", text)
    source = source[:_MAX_TEXT] or text
    has_currency = bool(_HAS_CURRENCY(source))
    is_euro = "€" in source or "EUR" in source
    if _PLAIN(text) and ((is_data and not has_currency) or "e" in text.lower()):
        return Decimal(text)
    numbers = list(_NUMBER.finditer(text))
    prices = [number for number in numbers if _is_price(number)]
    is_price = bool(prices) or (has_currency and len(numbers) == 1)
    values = {_value_of(number, language, is_price, is_euro) for number in prices or numbers[:1]}
    return values.pop() if len(values) == 1 else None


def _with_plain_digits(word: str) -> str:
    if word.isascii():
        return word
    return "".join(unicodedata.normalize("NFKC", c) if c > "\uff00" else str(unicodedata.decimal(c, c)) for c in word)


def _before(number: re.Match[str]) -> str:
    return number.string[max(number.start() - 12, 0) : number.start()]


def _is_price(number: re.Match[str]) -> bool:
    return "€" in number[0] or bool(_CURRENCY_BEFORE(_before(number)) or _CURRENCY_AFTER(number.string, number.end()))


def _value_of(number: re.Match[str], language: str | None, is_price: bool, is_euro: bool) -> Decimal | None:
    if _GOES_ON(number.string, number.end()) or re.search(r"\d ?- ?$", _before(number)):
        return None
    digits = number[0].replace("€ ", "€")
    mark = _decimal_mark(digits, language, is_price, is_euro)
    if not _WELL_GROUPED(digits.rpartition(mark)[0] if mark else digits):
        return None
    value = parse_number(digits.replace("'", ""), mark)
    return -value if value and _MINUS_BEFORE(_before(number)) else value


def _decimal_mark(digits: str, language: str | None, is_price: bool, is_euro: bool) -> str | None:
    """The character before the fraction, or None if the number is whole."""
    marks = re.findall(r"\D", digits)
    if not marks or marks[-1] in " '" or marks.count(marks[-1]) > 1:
        return None
    mark: str = marks[-1]
    whole, _, fraction = digits.rpartition(mark)
    if len(marks) > 1 or len(fraction) != 3 or not 1 <= len(whole) <= 3 or whole.startswith("0"):
        return mark
    # What is left is such as `1.299` or `1,299`. A price seldom has three decimals, and never with a comma.
    if is_price and (mark == "," or is_euro or not language):
        return None
    return mark if mark == _mark_of_language(language) else None


def _mark_of_language(language: str | None) -> str:
    tag = (language or "").lower()
    has_comma = tag not in _DECIMAL_POINT and not _DECIMAL_COMMA.isdisjoint((tag, tag.partition("-")[0]))
    return "," if has_comma else "."
