"""Recognises links that would log a user out or change something, and so must not be followed with a login.

A link is judged by its URL and by its markup. The words must form a short command, since an article's name is long:
`/order/7/delete` is unsafe, and `/how-to-delete-a-file` is not.
"""

import re
from collections.abc import Callable
from itertools import chain
from urllib.parse import unquote_plus

from raycrawl.web.html.content import attributes_of
from raycrawl.web.html.entities import unescape
from raycrawl.web.parameters import parameters_of
from raycrawl.web.patterns import is_token, segments_of
from raycrawl.web.urls import route_as_path, without_anchor

_LOGS_OUT = (
    r"log ?(?:me )?o(?:ut|ff)|sign ?o(?:ut|ff)|end session|abmelden|abmeldung|ausloggen|(?:se )?d[eé]connecter"
    r"|d[eé]connexion|cerrar sesi[oó]n|salir|sair|esci|disconnetti|uitloggen|afmelden|wyloguj|logga ut"
    r"|выйти|выход"
)
_DESTROYS = r"delete|remove|destroy|unsubscribe|l(?:ö|oe)schen|entfernen|supprimer|eliminar|borrar|удалить"
# These verbs have other meanings too, so they count only alone or with one of the words in `_OBJECT`.
_CHANGES = (
    r"del|erase|purge|discard|cancel|subscribe|(?:de)?activate|disable|enable|revoke|reset|approve|reject|decline"
    r"|(?:un)?ban|unblock|unfollow|unlike|unpublish|(?:up|down)?vote|toggle|revert|terminate|stornieren|kündigen|annuler"
    r"|cancelar|excluir|remover|elimina|rimuovi|verwijder(?:en)?|usuń|отменить"
)
_OBJECT = (
    r"(?:order|account|subscription|booking|item|user|member|password|post|comment|message|file|address|key|token|session"
    r"|invoice|payment|plan|cart|basket|entry|record|request|project|task|now|it|all)s?"
)
_PHRASES = (
    r"add to (?:cart|basket|bag|wishlist|favou?rites)|mark (?:\w+ )?(?:as )?(?:un)?read|move to (?:trash|bin)"
    r"|(?:empty|clear) (?:cart|basket|trash)|close (?:my |your )?account"
)
# These verbs are also nouns, so they count only as an action on something: `/mail/7/archive`, or `?action=archive`.
_MAY_CHANGE = (
    r"accept|add|archive|block|buy|clear|clone|close|complete|confirm|drop|duplicate|empty|end|favou?rite|flag|follow"
    r"|hide|join|kill|leave|like|(?:un)?lock|mark|move|pause|pay|pin|publish|refund|renew|reorder|resend|restart|restore"
    r"|rm|save|send|star|start|stop|submit|suspend|trash|update|(?:un)?watch"
)
_VERB = rf"(?:{_DESTROYS}|{_CHANGES})"
_UNSPACED_COMMAND = r"ログアウト|サインアウト|削除|退会|解約|退出|注销|登出|删除|刪除|取消|로그아웃|삭제"
_IS_COMMAND = re.compile(
    rf"(?:(?:do|confirm|user|account) )?(?:{_LOGS_OUT})(?: \w+){{0,3}}|\w*log(?:out|off)|{_PHRASES}"
    rf"|(?:(?:do|confirm|{_OBJECT}) )?{_VERB}|{_VERB} ?(?:(?:this|my|your|the|all|from) )*{_OBJECT}"
    rf"|(?:{_DESTROYS})(?: (?:this|my|your|the|all|from))* \w+|\w+ (?:{_DESTROYS})"
    rf"|\w{{0,4}}(?:{_UNSPACED_COMMAND})\w{{0,4}}"
).fullmatch
_IS_LOGOUT = re.compile(_LOGS_OUT).fullmatch
_IS_ACTION = re.compile(rf"(?:{_MAY_CHANGE})(?: {_OBJECT})?").fullmatch
_IS_ACTION_BEFORE_AN_ID = re.compile(r"add|buy|trash|like|follow|pay|accept|confirm").fullmatch
_IS_DATE = re.compile(r"(?:19|20)\d\d").fullmatch
_QUOTATION = re.compile(r"""["'\u00ab\u201c\u201e].*|[:#].*""", re.DOTALL)
_ICONS = re.compile(r"\b(?:trash|delete|remove|log-?out|sign-?out|power-off)\b").search
_NAMES_ACTION = re.compile(r"(?:\w+[_-])?(?:a|act|action|do|op|cmd|command|task|mode|method|event|route)").fullmatch
_NAMES_SEARCH = re.compile(r"q|s|query|search|keywords?|term|tag|title|category|filter|sort|status").fullmatch
_NAMES_CSRF_TOKEN = re.compile(
    r".*(?:csrf|xsrf|nonce|authenticity|verificationtoken).*|sesskey|sectok|form_?key|_token"
)
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_WORDS = re.compile(r"[^\W\d_]+").findall
_FILE_ENDING = re.compile(r"\.(?:php|aspx?|jsp|do|action|cgi|pl|html?)$")
_ANCHORS = re.compile(r"(<a(?:rea)?\s[^<>]*+>)((?:[^<]++|<(?!/?a[\s>])){0,40}+)", re.IGNORECASE).findall
_TAGS = re.compile(r"<[^<>]*+>")
_ASKS_FIRST = re.compile(r"\bconfirm\s*\(").search
_SENDS = ("hx-post", "hx-put", "hx-patch", "hx-delete")
_LABELS = ("title", "aria-label", "alt")
_LONGEST_LABEL = 60


def unsafe_reason_of(url: str, *, is_next_page: bool = False) -> str | None:
    """Says in words what shows the URL to be unsafe. Returns None if nothing in the URL does.

    A token is no sign in the next page of an API, where it is the cursor.
    """
    segments = segments_of(url)
    is_dated_article = any(map(_IS_DATE, segments[:-2]))
    are_ids = [(segment.isdigit() or is_token(segment)) and not is_dated_article for segment in segments]
    for place, segment in enumerate(segments):
        words = _words_of(_FILE_ENDING.sub("", segment))
        is_after_id = place > 0 and (are_ids[place - 1] or segments[place - 1] == "session")
        is_before_id = any(are_ids[place + 1 : place + 2])
        is_action = (is_after_id and _IS_ACTION(words)) or (is_before_id and _IS_ACTION_BEFORE_AN_ID(words))
        if is_action or _IS_COMMAND(words):
            return f'its path says "{words}"'
    for name, value in parameters_of(url):
        key = name.lower()
        is_csrf = _NAMES_CSRF_TOKEN.fullmatch(key) or (key == "token" and (is_token(value) or "<cookie." in value))
        if value and is_csrf and not is_next_page:
            return f"its parameter {name[:_LONGEST_LABEL]} is a CSRF token"
        said = [_words_of(name)] if _NAMES_SEARCH(key) else [_words_of(name), _words_of(value.rpartition("/")[2])]
        action = _IS_ACTION(said[-1]) if _NAMES_ACTION(key) else value and _IS_ACTION_BEFORE_AN_ID(key)
        if _NAMES_ACTION(key) and said[-1] == "edit":
            return 'its query says "edit", and a wiki may lock the page for its other editors'
        if action or any(map(_IS_COMMAND, said)):
            return f'its query says "{" ".join(said).strip()[:_LONGEST_LABEL]}"'
    return None


def logs_out(url: str) -> bool:
    """Whether a path segment or a parameter of the URL is a command to log out."""
    parts = [*(_FILE_ENDING.sub("", segment) for segment in segments_of(url)), *chain(*parameters_of(url))]
    return any(_IS_LOGOUT(_words_of(part)) for part in parts)


def unsafe_links(html: str, resolve: Callable[[str], str | None], *, keeps_routes: bool = False) -> set[str]:
    """The targets that the page's markup shows to be unsafe.

    A script may send another method to the URL of an ordinary page, as with `data-method="delete"`. If a plain link has
    the same target, a GET of it is safe. With `keeps_routes`, a reference reaches `resolve` with its route.
    """
    commands, scripted, plain = set(), set(), set()
    for tag, inside in _ANCHORS(html):
        attributes = dict(attributes_of(tag))
        href = attributes.get("href", "")
        href = without_anchor(href) if keeps_routes else href.partition("#")[0]
        if not href or (target := resolve(href)) is None:
            continue
        if _is_scripted(attributes):
            scripted.add(target)
        elif _is_labelled_a_command(target, tag, inside):
            commands.add(target)
        else:
            plain.add(target)
    return commands | (scripted - plain)


def _is_scripted(attributes: dict[str, str]) -> bool:
    """Whether a click on the link asks for confirmation, or makes a script send something other than a GET."""
    methods = [value.lower() for name, value in attributes.items() if name.endswith("-method")]
    asks_first = any(name.endswith("-confirm") for name in attributes) or _ASKS_FIRST(attributes.get("onclick", ""))
    return bool(asks_first) or any(method != "get" for method in methods) or any(map(attributes.__contains__, _SENDS))


def _is_labelled_a_command(target: str, tag: str, inside: str) -> bool:
    """Whether the link's text, labels or icon name a command. `inside` is the markup within the anchor."""
    # This is the last segment that is not empty. A root URL has only an empty one.
    last_segment = segments_of(route_as_path(target).rstrip("/") + "/")[-2:][0]
    if len(_words_of(last_segment).split()) > 3 and "?" not in target:
        return False  # A path of many words is the name of an article.
    attributes = [pair for each in [tag, *_TAGS.findall(inside)] for pair in attributes_of(each)]
    text = unescape(_TAGS.sub(" ", inside)).strip()
    if not text and any(_ICONS(value.lower()) for name, value in attributes if name in ("class", "src")):
        return True
    labels = [text, *(value for name, value in attributes if name in _LABELS)]
    # What is quoted, or follows a colon, is the name of the thing that the command acts on.
    return any(_IS_COMMAND(_words_of(label[:1] + _QUOTATION.sub("", label[1:]))) for label in labels)


def _words_of(text: str) -> str:
    return " ".join(_WORDS(_CAMEL_HUMP.sub(" ", unquote_plus(text.strip()[: 4 * _LONGEST_LABEL])).lower()))
