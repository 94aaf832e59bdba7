"""Rewrites XHTML as the HTML that means the same, so that all code that reads a page needs only one parser.

The rewriting goes tag by tag, and leaves unchanged whatever is not XML. So a page that is ill-formed, which a browser
would refuse, still gives its text and links. No DTD is fetched, and none is needed, since HTML has all the named
entities of XHTML.
"""

import re
from collections import Counter, defaultdict
from html import escape, unescape
from typing import NamedTuple

from raycrawl.web import charsets
from raycrawl.web.http.headers import media_type

_XML_TYPES = ("application/xhtml+xml", "application/xml", "text/xml")
_XHTML, _XLINK = "http://www.w3.org/1999/xhtml", "http://www.w3.org/1999/xlink"
_DRAWINGS = ("http://www.w3.org/2000/svg", "http://www.w3.org/1998/Math/MathML")
_VOID = frozenset("area base basefont br col embed frame hr img input link meta param source track wbr".split())
# An element of another namespace that has one of these names is renamed, so that it is not taken for HTML's.
_SPECIAL = _VOID | {"a", "title", "script", "style", "textarea", "iframe", "template", "html", "head", "body"}

# Each of these patterns consumes all that it scans, so the rewriting takes linear time.
_COMMENT = r"<!--.*?(?:-->|\Z)"
_CDATA = r"<!\[CDATA\[(?P<cdata>.*?)\]\]>"
_QUOTED = r""""[^"]*+"|'[^']*+'"""
_MARKUP = re.compile(
    rf"{_COMMENT}|{_CDATA}|<\?[^<]*?\?>"
    rf"|(?P<doctype><!DOCTYPE[^<>\[]*+)\[(?P<subset>(?:{_COMMENT}|{_QUOTED}|[^\]])*+)\]?\s*+>?"
    r"""|<(?P<end>/?)(?P<name>[^\W\d][^\s/<>]*+)"""
    r"""(?P<attributes>(?:[^<>=/]++|/(?!>)|=\s*+(?:"[^"]*+"|'[^']*+'|[^\s<>]*+))*+)(?P<empty>/?)(?P<closed>>?)""",
    re.DOTALL,
)
_IN_SCRIPT = re.compile(rf"{_CDATA}|&#?\w{{1,32}};", re.DOTALL)
_TAG_IN_SCRIPT = re.compile(r"<(?=/?script|/style)", re.IGNORECASE)
_SCRIPT_TEXT = re.compile(rf"(?:{_CDATA}|[^<]++|<(?!/(?:[\w.-]++:)?(?i:script|style)\s*+>))*+", re.DOTALL)
_ATTRIBUTE = re.compile(rf"([^\s=]++)(?:\s*+=\s*+({_QUOTED}))?")
_DECLARATION = re.compile(rf"{_COMMENT}|<!ENTITY\s++([\w.:-]++)\s++({_QUOTED})", re.DOTALL)
_REFERENCE = re.compile(rf"{_COMMENT}|{_CDATA}|&(?!(?:amp|lt|gt|quot|apos);)(?P<name>[\w.:-]++);", re.DOTALL)
_MAX_ENTITY_DEPTH = 4
_ENTITY_ALLOWANCE = 2**16  # Entities may add as many characters as the page has, and this many more.


def html_of(body: bytes, content_type: str, url: str | None) -> charsets.Decoded:
    """A page as HTML in UTF-8. Its Content-Type header says whether it is written as XML."""
    if "xml" not in content_type.lower() or media_type({"content-type": content_type}) not in _XML_TYPES:
        return charsets.decode(body, content_type, url)
    xml, encoding = charsets.decode(body, content_type, url, is_xml=True)
    return charsets.Decoded(_Rewriter().html(xml.decode(errors="replace")).encode(), encoding)


class _Scope(NamedTuple):
    """An open element that declares namespaces."""

    name: str
    depth: int  # This is its depth among the open elements of the same name.
    prefixes: list[str]


class _Rewriter:
    """Rewrites one document. It tracks the namespaces that are in force, and builds no tree."""

    def __init__(self) -> None:
        self._namespaces: defaultdict[str, list[str]] = defaultdict(list)  # Each prefix's innermost is last.
        self._scopes: list[_Scope] = []
        self._depths: Counter[str] = Counter()
        self._has_expanded = False

    def html(self, xml: str) -> str:
        xml = _without_open_cdata(xml)
        parts, at = [], 0
        while markup := _MARKUP.search(xml, at):
            parts.append(xml[at : markup.start()])
            at = markup.end()
            if markup["closed"]:
                tag, opens_script = self._tag(markup)
                parts.append(tag)
                if opens_script and (script := _SCRIPT_TEXT.match(xml, at)):
                    parts.append(_script_text(script[0]))
                    at = script.end()
            elif markup["name"]:
                parts.append(markup[0])
            elif markup["cdata"]:
                parts.append(escape(markup["cdata"], quote=False))
            elif markup["doctype"] and not self._has_expanded:
                parts.append(markup["doctype"] + ">")
                xml = _expanded(xml[at:], markup["subset"])
                at, self._has_expanded = 0, True
        return "".join(parts) + xml[at:]

    def _tag(self, tag: re.Match[str]) -> tuple[str, bool]:
        """The tag in HTML, and whether HTML takes what follows it for raw text."""
        written, attributes = tag["name"], tag["attributes"]
        if not tag["end"]:
            self._open(written, attributes)
        name, namespace = self._name(written)
        if ":href" in attributes:
            attributes = _ATTRIBUTE.sub(self._attribute, attributes)
        if tag["end"] or tag["empty"]:
            self._close(written)
        end_tag = "" if name in _VOID and namespace == _XHTML else f"</{name}>"
        if tag["end"]:
            return end_tag, False
        if tag["empty"]:
            return f"<{name}{attributes}>{end_tag}", False
        return f"<{name}{attributes}>", name.lower() in ("script", "style") and namespace == _XHTML

    def _open(self, name: str, attributes: str) -> None:
        self._depths[name] += 1
        if "xmlns" not in attributes:
            return
        own_prefix, _, local_name = name.rpartition(":")
        scope = _Scope(name, self._depths[name], [])
        for key, value in _ATTRIBUTE.findall(attributes):
            kind, _, prefix = key.partition(":")
            if kind == "xmlns":
                # Many pages misspell the namespace of their root.
                is_root = local_name == "html" and prefix == own_prefix
                self._namespaces[prefix].append(_XHTML if is_root else value[1:-1])
                scope.prefixes.append(prefix)
        self._scopes.append(scope)

    def _close(self, name: str) -> None:
        if self._scopes and (self._scopes[-1].name, self._scopes[-1].depth) == (name, self._depths[name]):
            for prefix in self._scopes.pop().prefixes:
                self._namespaces[prefix].pop()
        self._depths[name] -= 1

    def _namespace(self, prefix: str) -> str | None:
        declared = self._namespaces.get(prefix)
        return declared[-1] if declared else None

    def _name(self, written: str) -> tuple[str, str | None]:
        """An element's name in HTML, and its namespace."""
        prefix, _, name = written.rpartition(":")
        # An element with no namespace, as XSLT often leaves one, was meant as HTML.
        namespace = self._namespace(prefix) or (None if prefix else _XHTML)
        if namespace == _XHTML or namespace in _DRAWINGS:
            return name, namespace
        return f"x:{name}" if written in _SPECIAL else written, namespace

    def _attribute(self, attribute: re.Match[str]) -> str:
        """Gives XLink's `href` the prefix `xlink`, which is the only one that HTML knows it by."""
        prefix, _, name = attribute[1].partition(":")
        is_xlink = name == "href" and self._namespace(prefix) == _XLINK
        return "xlink" + attribute[0][len(prefix) :] if is_xlink else attribute[0]


def _without_open_cdata(xml: str) -> str:
    """Closes at once each CDATA section that never ends, so that the rest of the page is read as markup."""
    closed, end, rest = xml.rpartition("]]>")
    return closed + end + rest.replace("<![CDATA[", "<![CDATA[]]>")


def _script_text(xml: str) -> str:
    """The text of a script or a style sheet, as HTML must spell it.

    HTML has no character references there, and it ends the element at the first end tag, even one inside a string.
    """
    text = _IN_SCRIPT.sub(lambda part: unescape(part[0]) if part["cdata"] is None else part["cdata"], xml)
    return _TAG_IN_SCRIPT.sub(r"\\u003c", text)  # In a string of JSON or JavaScript this means `<`.


def _expanded(xml: str, subset: str) -> str:
    """Expands the entities that the page defines in `subset`. Past the allowance, a reference stays as it is."""
    entities: dict[str, str] = {name: value[1:-1] for name, value in reversed(_DECLARATION.findall(subset)) if name}
    room = len(xml) + _ENTITY_ALLOWANCE

    def expand(reference: re.Match[str]) -> str:
        nonlocal room
        value = entities.get(reference["name"])
        if value is None or len(value) > room:
            return reference[0]
        room -= len(value)
        return value

    for _ in range(_MAX_ENTITY_DEPTH if entities else 0):
        xml = _without_open_cdata(_REFERENCE.sub(expand, xml))
    return xml
