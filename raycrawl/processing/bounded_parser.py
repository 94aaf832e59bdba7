"""Parsing a page within a limit on CPU time.

HTML's parsing rules are quadratic at worst: a few megabytes of unclosed tags would hold the parser for hours, and it
cannot be interrupted. Most pages need only the scanner, which takes linear time. A page that needs the full parser, and
is large enough to be a danger, is parsed on a thread, which can be left behind.
"""

import time
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np

from raycrawl.web.documents.pages import TooComplex
from raycrawl.web.html.markup import Markup, parsed, scanned

# A page within both of these limits is parsed quickly even in the worst case.
_SAFE_BYTES = 64 * 1024
_SAFE_TAGS = 2000

_BASE_SECONDS = 3.0
_SECONDS_PER_BYTE = 5e-7  # This is about ten times what an ordinary page takes.


def _is_safe(html: bytes) -> bool:
    if len(html) <= 4 * _SAFE_TAGS:
        return True
    return len(html) <= _SAFE_BYTES and int(np.count_nonzero(np.frombuffer(html, np.uint8) == ord("<"))) <= _SAFE_TAGS


class BoundedParser:
    """The HTML parser of one fetch task. `markup` raises TooComplex for a page that takes too long.

    `has_runaway` then becomes true. The abandoned thread goes on using a CPU, and only the end of the process stops it.
    """

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "parser")
        self.has_runaway = False

    def markup(self, html: bytes) -> Markup:
        return scanned(html) or (parsed(html) if _is_safe(html) else self._parse_on_thread(html))

    def _parse_on_thread(self, html: bytes) -> Markup:
        work = self._thread.submit(parsed, html)
        limit = _BASE_SECONDS + _SECONDS_PER_BYTE * len(html)
        deadline = time.process_time() + limit
        while not wait([work], timeout=0.1).done:
            if time.process_time() > deadline:
                self._thread = ThreadPoolExecutor(1, "parser")
                self.has_runaway = True
                raise TooComplex(f"not parsed within {limit:.0f} s")
        return work.result()
