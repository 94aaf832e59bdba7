"""Reading a PDF's title, text and links with PDFium. A hostile file can crash it, or make it hang."""

import ctypes
import re
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from time import monotonic
from unicodedata import normalize

import pypdfium2 as pdfium
import pypdfium2.raw as api

from raycrawl.processing.documents.content import DocumentContent
from raycrawl.web.html.markup import Anchor

_HYPHEN = "\ufffe"  # PDFium puts this in place of a hyphen at the end of a line, and joins the two lines.
_BROKEN_WORD = re.compile(rf"(?<!\w)(\w++){_HYPHEN}(\w++)")
_WORDS = re.compile(r"\w+").findall
_LINE_END = re.compile(r"\r\n?|[\v\f\x85\u2028\u2029]")
_UNPRINTABLE = re.compile(r"[\0-\x08\x0e-\x1f\x7f-\x9f\xad\ufeff\ufffe\uffff]")
_LIGATURE = re.compile(r"[\ufb00-\ufb06]")
_IS_NO_TITLE = re.compile(r"\(?(?:untitled|unknown|anonymous)?\)?", re.IGNORECASE).fullmatch
_MAX_TITLE = 200
_MAX_STAMP = 100  # A scanner may print this many characters of real text on a page, such as its number or a date.
_END_BYTES = 2048  # A whole file has its end marker among its last bytes.


def read_pdf(body: bytes, max_characters: int, seconds: float) -> DocumentContent:
    """No further page is read once the text is that long, or that much time has passed."""
    deadline = monotonic() + seconds
    is_cut_off = b"%%EOF" not in body.rstrip(b"\0 \t\r\n")[-_END_BYTES:]
    try:
        document = pdfium.PdfDocument(body)
    except pdfium.PdfiumError as error:
        return DocumentContent(problem=_why_not_opened(error.err_code, body, is_cut_off=is_cut_off))
    with closing(document):
        pages = _Pages()
        problems = ["the PDF is cut off, so a part of it may be missing"] if is_cut_off else []
        for number in range(total := len(document)):
            pages.read(document, number)
            is_too_long = pages.characters > max_characters
            if is_too_long or (monotonic() > deadline and number + 1 < total):
                key = "fetch.max_bytes" if is_too_long else "plugins.timeout"
                problems.append(f"reading stopped at page {number + 1:,} of the PDF's {total:,}; raise {key}")
                break
        text = _clean("\n\n".join(pages.texts)[:max_characters])
        problem = "; ".join(problems + pages.problems(has_text=bool(text))) or None
        return DocumentContent(_title(document, text), text or None, list(pages.anchors.values()), problem)


class _Pages:
    """What has been read of a document's pages. Only one page is open at a time, which bounds the memory."""

    def __init__(self) -> None:
        self.texts: list[str] = []
        self.anchors: dict[str, Anchor] = {}
        self.characters = self._broken = self._scanned = 0

    def read(self, document: pdfium.PdfDocument, number: int) -> None:
        try:
            with closing(document[number]) as page:
                characters = page.get_textpage()
                text = characters.get_text_range().strip()
                if len(text) <= _MAX_STAMP and _is_picture(page, has_text=bool(text)):
                    self._scanned += 1
                for target, box in _links(document, page):
                    if target not in self.anchors:
                        label = characters.get_text_bounded(box.left, box.bottom, box.right, box.top)
                        self.anchors[target] = target, "", _clean(label)
        except pdfium.PdfiumError:
            self._broken += 1
            return
        self.texts.append(text)
        self.characters += len(text)

    def problems(self, *, has_text: bool) -> list[str]:
        total = len(self.texts) + self._broken
        found = [f"the PDF is broken: {self._broken:,} of {total:,} pages cannot be read"] if self._broken else []
        if self._scanned and (2 * self._scanned >= total or not has_text):
            found.append(f"the PDF seems to be scanned: {self._scanned:,} of {total:,} pages are pictures, not text")
        return found or ([] if has_text else ["the PDF has no text: its pages are blank, drawn or broken"])


def _why_not_opened(code: int | None, body: bytes, *, is_cut_off: bool) -> str:
    if code == api.FPDF_ERR_PASSWORD:
        return "the PDF is encrypted, and needs a password"
    if code == api.FPDF_ERR_SECURITY:
        return "the PDF is encrypted, in a way that only its publisher's software can read"
    if not body:
        return "the PDF is broken: the file is empty"
    if b"%PDF-" not in body[:_END_BYTES]:
        return "the PDF is broken: the file does not begin as a PDF does"
    return "the PDF is broken: it is cut off before its end" if is_cut_off else "the PDF is broken, and cannot be read"


def _is_picture(page: pdfium.PdfPage, *, has_text: bool) -> bool:
    """Beside text, a picture counts only if it fills most of the page, so that a logo is not taken for a scan."""
    least_area = page.get_width() * page.get_height() / 2 if has_text else 0
    boxes = (picture.get_bounds() for picture in page.get_objects([api.FPDF_PAGEOBJ_IMAGE]))
    return any((right - left) * (top - bottom) >= least_area for left, bottom, right, top in boxes)


def _links(document: pdfium.PdfDocument, page: pdfium.PdfPage) -> Iterator[tuple[str, api.FS_RECTF]]:
    """The target and the place of each link annotation that leads to a URL or to another PDF."""
    position, link = ctypes.c_int(0), api.FPDF_LINK()
    while api.FPDFLink_Enumerate(page, position, ctypes.byref(link)):
        action = api.FPDFLink_GetAction(link)
        box = api.FS_RECTF()
        if api.FPDFAction_GetType(action) == api.PDFACTION_REMOTEGOTO:
            read_target = partial(api.FPDFAction_GetFilePath, action)
        else:
            read_target = partial(api.FPDFAction_GetURIPath, document, action)
        buffer = ctypes.create_string_buffer(read_target(None, 0) + 1)  # With no buffer, PDFium gives the length.
        read_target(buffer, len(buffer))
        if target := buffer.value.decode(errors="replace").strip():
            api.FPDFLink_GetAnnotRect(link, box)
            # PDF viewers take this form for a host's name, and not for a relative path.
            yield f"http://{target}" if target.startswith("www.") else target, box


def _title(document: pdfium.PdfDocument, text: str) -> str | None:
    """Many PDFs state no title, and then the first line stands in for it."""
    try:
        stated = " ".join(_clean(document.get_metadata_value("Title")).split())
    except UnicodeDecodeError:
        stated = ""
    if not _IS_NO_TITLE(stated):
        return stated
    return text[:_MAX_TITLE].partition("\n")[0] or None


def _clean(text: str) -> str:
    text = _LIGATURE.sub(lambda ligature: normalize("NFKC", ligature[0]), text)
    text = _UNPRINTABLE.sub("", _LINE_END.sub("\n", _with_words_joined(text)))
    return re.sub(r"\n{3,}", "\n\n", "\n".join(line.rstrip() for line in text.split("\n"))).strip()


def _with_words_joined(text: str) -> str:
    """A hyphen at the end of a line may belong to its word, as in `non-free`. The rest of the text often shows that."""
    if _HYPHEN not in text:
        return text
    lower = text.lower()
    words = set(_WORDS(lower))
    compounds = set(re.findall(r"\b(?=(\w++-\w++))", lower))

    def joined(broken: re.Match[str]) -> str:
        start, end = broken.groups()
        begins_a_word = end[0].isdigit() or (end[0].isupper() and not start.isupper())
        is_compound = begins_a_word or f"{start}-{end}".lower() in compounds
        return f"{start}-{end}" if is_compound and (start + end).lower() not in words else start + end

    return _BROKEN_WORD.sub(joined, text)
