"""Finds a secret in what a server sent, however it is escaped, and replaces it.

In text a secret becomes asterisks. In a URL it becomes a placeholder such as `<API_TOKEN>`, from which the true URL can
be made again. If the URL escaped the secret in an unusual way, the placeholder records how, as in `<API_TOKEN~01>`. A
normalised URL never holds `<`, so no page can forge a placeholder in order to be sent a secret.
"""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache, partial
from typing import NamedTuple

from raycrawl.web.urls import origin_of

_SHORTEST = 4
SHORTEST_MASK = "*" * _SHORTEST  # Every text in which a secret was masked holds this.
_SHORTEST_UNLABELLED = 8
_LONGEST_WORD = 15
# A label introduces a credential, as in `password: `, `"token":"`, `?key=`, `name=pwd value=` or `<td>Secret<td>`.
# In Markdown it may be in bold, or in a table cell of its own.
_LABEL = (
    r"(?:(?i:(?<![a-z])(?:api|access)?(?:pass(?:word|wd|phrase)?|pwd|secret|token|key|auth(?:orization)?|session))"
    r"""(?:[\s"'\\*`]|&quot;|value){0,12}(?:[:=>|]|%3[ADad]|<[^<>]{1,200}>)"""
    r"""(?:[\s"'\\:=*`]|&quot;|<[^<>]{1,200}>){0,12}"""
    r"|(?i:bearer)\s|(?i:password\s(?:is|was))[:\s\"']{1,3})"
)
_PLACEHOLDER = re.compile(r"<([\w.-]+)(?:~(\d+))?>")
_IS_SAFE_IN_A_URL = re.compile(r"[!$-;=?-~]").fullmatch


class Secret(NamedTuple):
    """One value that must not be stored, with what helps to find it in a page."""

    value: str
    name: str | None = None  # This names its placeholder in URLs. Without a name, URLs are left as they are.
    user: str | None = None  # If the secret is a password, this is the user name that goes with it.
    label: str | None = None  # If it is the value of a form's field, this is the field's name.

    @property
    def is_plain(self) -> bool:
        """Whether it is so short, or so like a word, that a page may hold it by chance.

        Such a secret is masked only after a label like `password:`. Masking it elsewhere would spoil the page, and
        would give the word away.
        """
        value = self.value
        is_word = value.isalpha() and len(value) <= _LONGEST_WORD and (value[1:].islower() or value.isupper())
        return is_word or len(value) < _SHORTEST_UNLABELLED


class Secrets:
    """A set of secrets, which can be masked in text, hidden in URLs and put back into URLs.

    Very short secrets are ignored.
    """

    def __init__(self, secrets: Iterable[Secret] = ()) -> None:
        """Of two secrets with one name, the first is put back into URLs."""
        usable = [secret for secret in secrets if len(secret.value) >= _SHORTEST and secret.value.isprintable()]
        self._values = {secret.name: secret.value for secret in reversed(usable) if secret.name}
        # One secret may hold another, so the longest goes first.
        self._all = sorted(dict.fromkeys(usable), key=lambda secret: -len(secret.value))

    def __iter__(self) -> Iterator[Secret]:
        return iter(self._all)

    def __bool__(self) -> bool:
        return bool(self._all)

    def masked(self, text: str) -> str:
        """The text with asterisks in place of each secret."""
        for secret in self._maybe_in(text):
            text = _pattern(secret).sub(lambda echo: echo["label"] + "*" * len(echo["secret"]), text)
        return text

    def masked_bytes(self, data: bytes, codec: str = "utf-8") -> bytes:
        """Masks a body in the given encoding. Its length stays the same, as does every byte outside a secret."""
        text = data.decode(codec, "replace")
        star = "*".encode(codec)
        for secret in self._maybe_in(text):
            for label, echo in {(match["label"], match["secret"]) for match in _pattern(secret).finditer(text)}:
                before = label.encode(codec, "replace")
                found = echo.encode(codec, "replace")
                data = data.replace(before + found, before + star * (len(found) // len(star)))
        return data

    def has_part_in(self, text: str) -> bool:
        """Whether text that was cut out of a page holds the start or the end of a secret."""
        values = (secret.value for secret in self._all if not secret.is_plain)
        return any(value[:_SHORTEST_UNLABELLED] in text or value[-_SHORTEST_UNLABELLED:] in text for value in values)

    def hidden(self, url: str) -> str:
        """The URL with placeholders for its secrets. Its origin stays, since that decides which host is asked."""
        for secret in self._maybe_in(url):
            if secret.name:
                start = len(origin_of(url))
                url = url[:start] + _pattern(secret).sub(partial(_placeholder, secret), url[start:])
        return url

    def revealed(self, url: str) -> str:
        """The true URL. A placeholder for a secret that is no longer known is left out."""
        if "<" not in url:
            return url
        return _PLACEHOLDER.sub(lambda match: _spelled(self._values.get(match[1], ""), match[2] or ""), url)

    def missing_in(self, url: str) -> list[str]:
        """The names of the URL's placeholders whose secrets are not known."""
        return [name for name, _ in _PLACEHOLDER.findall(url) if name not in self._values]

    def clues(self) -> set[str]:
        """A text that holds none of these holds no secret. They let a caller pass over many texts at once."""
        return {_longest_run(secret.value) for secret in self._all}

    def _maybe_in(self, text: str) -> list[Secret]:
        """A quick first test, which keeps the secrets whose longest run of letters and digits is in the text."""
        return [secret for secret in self._all if _longest_run(secret.value) in text]


def _is_never_escaped(char: str) -> bool:
    return char.isascii() and char.isalnum()


@lru_cache(maxsize=4096)
def _longest_run(value: str) -> str:
    return max(re.findall(r"[A-Za-z0-9]+", value), key=len, default="")


def _spellings_in_urls(char: str) -> list[str]:
    """The ways to write a character in a URL. Stored placeholders hold indexes into this, so never reorder it."""
    percents = "".join(f"%{octet:02X}" for octet in char.encode())
    usual = char if _IS_SAFE_IN_A_URL(char) else percents
    return [usual, percents, percents.lower(), percents.replace("%", "%25"), "+" if char == " " else percents]


@lru_cache(maxsize=4096)
def _pattern(secret: Secret) -> re.Pattern[str]:
    """A pattern for the secret as HTML, JSON or a URL may spell it. Each character that may be escaped is a group."""

    def however_escaped(char: str) -> str:
        in_urls = sorted(_spellings_in_urls(char), key=len, reverse=True)
        # JSON writes a character beyond U+FFFF as two UTF-16 units.
        in_json = "".join(rf"\\u{unit}" for unit in char.encode("utf-16-be").hex(" ", 2).split())
        return rf"({'|'.join(map(re.escape, in_urls))}|&#?\w{{2,8}};|(?i:{in_json})|\\?{re.escape(char)})"

    value = "".join(char if _is_never_escaped(char) else however_escaped(char) for char in secret.value)
    if not secret.is_plain:
        return re.compile(f"(?P<label>)(?P<secret>{value})")
    label = f"{_LABEL}|{re.escape(secret.user)}:" if secret.user else _LABEL
    if secret.label:
        label += rf"|(?<=[?&;]){re.escape(secret.label)}="
    return re.compile(rf"(?P<label>{label})(?P<secret>{value})(?!\w)")


def _placeholder(secret: Secret, echo: re.Match[str]) -> str:
    chars = (char for char in secret.value if not _is_never_escaped(char))
    code = ""
    for char, spelled in zip(chars, echo.groups()[2:], strict=True):
        spellings = _spellings_in_urls(char)
        code += str(spellings.index(spelled) if spelled in spellings else 1)
    return f"{echo['label']}<{secret.name}~{code}>" if code.strip("0") else f"{echo['label']}<{secret.name}>"


def _spelled(value: str, code: str) -> str:
    """The secret as a URL spelled it. `code` has a digit for each character that may be escaped."""
    indexes = map(int, code)
    return "".join(char if _is_never_escaped(char) else _spellings_in_urls(char)[next(indexes, 0)] for char in value)
