"""Finds where a page's forms begin, if the scanner has not. It passes over what the scanner passes over."""

import re
from collections.abc import Iterator

_NAME_END = rb"[ \t\n\r\f/>]"
_REST_OF_TAG = rb"""(?:[^>=]++|=[ \t\n\r\f]*+(?:"[^"]*+"?|'[^']*+'?|[^ \t\n\r\f>]*+))*+>?"""
_COMMENT = rb"!--(?:-?>|(?:[^-]++|-(?!-!?>))*+)|[!?][^>]*+|/[^a-z>][^>]*+"
# Between `<!--` and `-->`, a script can hold another `script` element (HTML Standard, 13.2.5.18 to 13.2.5.31).
_NESTED_SCRIPT = rb"<script%b(?:[^<-]++|-(?!->)|<(?!/script%b))*+(?:</script)?" % (_NAME_END, _NAME_END)
_ESCAPED = rb"<!(?=--)(?:[^<-]++|-(?!->)|%b|<(?!/script%b))*+" % (_NESTED_SCRIPT, _NAME_END)
_SCRIPT = rb"script(?=%b)%b(?:[^<]++|%b|<(?!/script%b))*+" % (_NAME_END, _REST_OF_TAG, _ESCAPED, _NAME_END)
_RAW = rb"(?P<raw>style|title|textarea|iframe|noembed|noframes)(?=%b)%b(?:[^<]++|<(?!/(?P=raw)%b))*+" % (
    _NAME_END,
    _REST_OF_TAG,
    _NAME_END,
)
_TAG = rb"(?:(?P<wanted>form|base)(?=%b)|/?[a-z][^ \t\n\r\f/>]*+)%b" % (_NAME_END, _REST_OF_TAG)
_MARKUP = re.compile(rb"<(?:%b)" % b"|".join([_COMMENT, _SCRIPT, _RAW, _TAG]), re.IGNORECASE).finditer
_MAY_HAVE_FORM = re.compile(rb"<form", re.IGNORECASE).search


def form_offsets_in(html: bytes) -> Iterator[int]:
    """The offsets of the `form` and `base` tags. A page that has no form may give none."""
    return (markup.start() for markup in _MARKUP(html) if markup["wanted"]) if _MAY_HAVE_FORM(html) else iter(())
