"""Finding a secret in what a server sent, however it is escaped, and replacing it.

In text a secret becomes asterisks. In a URL it becomes a placeholder such as `<API_TOKEN>`, from which the true URL can
be made again. A normalised URL never holds `<`, so no page can forge a placeholder to be sent a secret.
"""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache, partial
from typing import NamedTuple

from raycrawl.web.urls import origin_of

_SHORTEST = 4
_SHORTEST_UNLABELLED = 8
_LONGEST_WORD = 15
# What introduces a credential, as in `password: `, `"token":"`, `?key=`, `name=pwd value=` or `<td>Secret<td>`.
_LABEL = (
    r"(?:(?i:(?<![a-z])(?:api|access)?(?:pass(?:word|wd|phrase)?|pwd|secret|token|key|auth(?:orization)?|session))"
    r"""(?:[\s"'\\]|&quot;|value){0,12}(?:[:=>]|%3[ADad]|<[^<>]{1,200}>)(?:[\s"'\\:=]|&quot;|<[^<>]{1,200}>){0,12}"""
    r"|(?i:bearer)\s)"
)
_PLACEHOLDER = re.compile(r"<([\w.-]+)(?:~(\d+))?>")
_IS_SAFE_IN_A_URL = re.compile(r"[!$-;=?-~]").fullmatch


class Secret(NamedTuple):
    value: str
    name: str | None = None  # Its placeholder in URLs. Without one, URLs are left as they are.
    user: str | None = None  # The user name, if this is a password.

    @property
    def is_plain(self) -> bool:
        """Whether a page may hold it by chance. Masking it there would spoil the page, and give the word away."""
        value = self.value
        is_word = value.isalpha() and len(value) <= _LONGEST_WORD and (value[1:].islower() or value.isupper())
        return is_word or len(value) < _SHORTEST_UNLABELLED


class Secrets:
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
        for secret in self._maybe_in(text):
            text = _pattern(secret).sub(lambda echo: echo["label"] + "*" * len(echo["secret"]), text)
        return text

    def masked_bytes(self, data: bytes, codec: str = "utf-8") -> bytes:
        """The result has the same length, and every byte that is no part of a secret stays."""
        text, star = data.decode(codec, "replace"), "*".encode(codec)
        for secret in self._maybe_in(text):
            for label, echo in {(match["label"], match["secret"]) for match in _pattern(secret).finditer(text)}:
                before, found = label.encode(codec, "replace"), echo.encode(codec, "replace")
                data = data.replace(before + found, before + star * (len(found) // len(star)))
        return data

    def has_part_in(self, text: str) -> bool:
        """Whether text that was cut out of a page holds the start or the end of a secret."""
        values = (secret.value for secret in self._all if not secret.is_plain)
        return any(value[:_SHORTEST_UNLABELLED] in text or value[-_SHORTEST_UNLABELLED:] in text for value in values)

    def hidden(self, url: str) -> str:
        """The URL with placeholders. Its origin stays, since that decides who is asked."""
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

    def _maybe_in(self, text: str) -> list[Secret]:
        return [secret for secret in self._all if _longest_run(secret.value) in text]


def _is_never_escaped(sign: str) -> bool:
    return sign.isascii() and sign.isalnum()


@lru_cache(maxsize=4096)
def _longest_run(value: str) -> str:
    return max(re.findall(r"[A-Za-z0-9]+", value), key=len, default="")


def _spellings_in_urls(sign: str) -> list[str]:
    """A placeholder gives the index of each sign's spelling, so the order must never change."""
    percents = "".join(f"%{octet:02X}" for octet in sign.encode())
    usual = sign if _IS_SAFE_IN_A_URL(sign) else percents
    return [usual, percents, percents.lower(), percents.replace("%", "%25"), "+" if sign == " " else percents]


@lru_cache(maxsize=4096)
def _pattern(secret: Secret) -> re.Pattern[str]:
    """It finds the secret as HTML, JSON or a URL may spell it. Each sign that may be escaped is a group."""

    def however_escaped(sign: str) -> str:
        in_urls = sorted(_spellings_in_urls(sign), key=len, reverse=True)
        return rf"({'|'.join(map(re.escape, in_urls))}|&#?\w{{2,8}};|(?i:\\u{ord(sign):04x})|\\?{re.escape(sign)})"

    value = "".join(sign if _is_never_escaped(sign) else however_escaped(sign) for sign in secret.value)
    if not secret.is_plain:
        return re.compile(f"(?P<label>)(?P<secret>{value})")
    label = f"{_LABEL}|{re.escape(secret.user)}:" if secret.user else _LABEL
    return re.compile(rf"(?P<label>{label})(?P<secret>{value})(?!\w)")


def _placeholder(secret: Secret, echo: re.Match[str]) -> str:
    signs = (sign for sign in secret.value if not _is_never_escaped(sign))
    code = ""
    for sign, spelled in zip(signs, echo.groups()[2:], strict=True):
        spellings = _spellings_in_urls(sign)
        code += str(spellings.index(spelled) if spelled in spellings else 1)
    return f"{echo['label']}<{secret.name}~{code}>" if code.strip("0") else f"{echo['label']}<{secret.name}>"


def _spelled(value: str, code: str) -> str:
    indexes = map(int, code)
    return "".join(sign if _is_never_escaped(sign) else _spellings_in_urls(sign)[next(indexes, 0)] for sign in value)
