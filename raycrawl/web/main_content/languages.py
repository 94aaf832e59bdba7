"""Detects the language of a text with CLD2."""

import re

import pycld2

SAMPLE_LENGTH = 20_000  # This many characters from the start of a text are judged.
# CLD2 refuses a text that has a control character or a noncharacter, and it needs nothing but the letters.
_REFUSED = re.compile(
    "[\0-\x1f\x7f-\x9f\ud800-\udfff\ufdd0-\ufdef\ufffe\uffff\U0001fffe\U0001ffff\U0002fffe-\U0010ffff]"
)
_ISO_CODES = {"iw": "he", "jw": "jv", "zh-Hant": "zh", "un": None, "xxx": None, "zzp": None}


def language_of(text: str) -> str | None:
    """The ISO 639 code of the language that most of the text is in, or None if that cannot be told."""
    _, _, languages = pycld2.detect(_REFUSED.sub(" ", text[:SAMPLE_LENGTH]), isPlainText=True, bestEffort=True)
    _, code, _, _ = languages[0]
    return None if code.startswith("xx-") else _ISO_CODES.get(code, code)  # `xx-` names a script alone.
