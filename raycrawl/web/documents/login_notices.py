"""Recognises what a site says in words about a login or a session. None of it is proof, since any page may say it."""

import re

from raycrawl.web.html.tokens import tokens_of

_LONGEST_NOTICE = 400

_CREDENTIAL = r"(?:pass ?word|credentials?|user ?name|e-?mail|log-?in)"
_REJECTS_CREDENTIALS = re.compile(
    rf"\b(?:wrong|invalid|incorrect|bad|unknown|enter a correct)\b[^.\n]{{0,40}}{_CREDENTIAL}"
    rf"|{_CREDENTIAL}[^.\n]{{0,40}}\b(?:wrong|invalid|incorrect|not (?:correct|valid|match))"
    r"|(?:log-?in|sign-?in|authentication) failed|account (?:is |has been )?locked",
    re.IGNORECASE,
).search
_TOKEN = r"(?:[cx]srf|authenticity|anti-?forgery|(?:form|security) token)"
_REJECTS_TOKEN = re.compile(
    rf"(?:invalid|bad|expired|stale)[^.\n]{{0,20}}{_TOKEN}|{_TOKEN}[^.\n]{{0,30}}(?:invalid|expired|failed|match)"
    r"|\b(?:form|page) (?:has )?expired",
    re.IGNORECASE,
).search
_ASKS_FOR_LOGIN = re.compile(
    r"session[\W_](?:has |is )?(?:expired|timed out|ended)|not[\W_](?:logged|signed)[\W_]in|not[\W_]authenticated"
    r"|(?:login|authentication)[\W_]required|unauth(?:ori[sz]ed|enticated)|(?:log|sign) ?in again"
    r"|(?:must|need to) (?:be )?(?:log|sign)",
    re.IGNORECASE,
).search
_JSON_MESSAGES = re.compile(rb'"(?:errors?|message|detail|status|code)"\s*:\s*\[?\s*"([^"]*)').findall


def text_of(body: bytes) -> str:
    """What a visitor reads in a body of any type. Each run of text between two tags is a line."""
    tokens = tokens_of(body.decode(errors="replace"))
    runs = (token.text.split() for token in tokens if token.name == "title" or not token.is_raw)
    return "\n".join(" ".join(words) for words in runs if words)


def rejects_credentials(text: str) -> bool:
    return _REJECTS_CREDENTIALS(text) is not None


def rejects_token(text: str) -> bool:
    """Whether it says that a form's CSRF token was not accepted. The credentials were then not looked at."""
    return _REJECTS_TOKEN(text) is not None and not rejects_credentials(text)


def asks_for_login(text: str) -> bool:
    """Whether the text is no more than a notice that its reader is not logged in."""
    return len(text) <= _LONGEST_NOTICE and _ASKS_FOR_LOGIN(text) is not None


def json_asks_for_login(body: bytes) -> bool:
    """Like `asks_for_login`, for an API that reports its errors with the status 200."""
    if len(body) > _LONGEST_NOTICE or not body.lstrip().startswith(b"{"):
        return False
    return any(asks_for_login(message.decode(errors="replace")) for message in _JSON_MESSAGES(body))
