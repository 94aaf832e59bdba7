"""The CSV reader for users' files: quotes, line breaks in cells, comments, and one delimiter for the whole file.

Only the caller knows what a good row looks like. So a `Table` shows its first rows under each delimiter that they hold,
the caller picks one, and the file is then streamed with that one.
"""

import csv
import re
from collections.abc import Callable, Iterator
from itertools import chain, dropwhile, islice
from pathlib import Path
from typing import NamedTuple

from raycrawl.inputs.files import MAX_LINE, read_lines

SAMPLE_LINES = 1000
SPACES = " "  # As a delimiter, it stands for any run of white space.
PADDING = " \t\ufeff\u200b\xa0\x1a\0"

_DELIMITERS = ("\t", ";", ",", "|", SPACES)  # Of two that fit a file equally well, the earlier wins.
_SAMPLE_CHARACTERS = 2**20
_SAMPLE_COLUMNS = 2**14  # A spreadsheet has no more columns than this.
_LINE_PADDING = PADDING.replace("\t", "")
_FILLER = PADDING + ',;|"-:'  # An empty row, or the line under a Markdown table's header, holds only these.
_DECLARED_DELIMITER = re.compile(r'"?sep=([^"])"?[,;\t]*', re.IGNORECASE)
# Neither a spreadsheet's error in the first cell nor a header whose first column is `#` is a comment.
_IS_COMMENT = re.compile(r'[\t"]*#(?!(?:N/A|[A-Z/0]+[!?])"?[,;\t]|"?(?:[,;]|\t[^\t]*\t)[^.]*$)').match

_Line = tuple[int, str]  # These are a line's number and its text.

csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))


class Row(NamedTuple):
    line: int  # The row begins on this line, counting from 1.
    cells: list[str]
    text: str  # This is that line as it was written.


class Table:
    """A delimited file, to be read once.

    `samples` holds its first rows under each delimiter that they contain, or under the one that Excel's `sep=` line
    declares. Blank lines, comments and Markdown's fences are skipped. `is_comment` is asked only about lines that begin
    with neither a letter nor a digit.
    """

    def __init__(self, name: str | Path, kind: str, is_comment: Callable[[str], object] = _IS_COMMENT) -> None:
        self._is_comment = is_comment
        lines = enumerate((line.strip(_LINE_PADDING) for line in read_lines(name, kind)), 1)
        self._rest = dropwhile(lambda line: self._is_skipped(line[1]), lines)
        self._start = list(_sample(self._rest))
        first_text = next((text for _, text in self._start), "")
        declaration = _DECLARED_DELIMITER.fullmatch(first_text)
        self.declared_delimiter = declaration[1] if declaration else None
        if self.declared_delimiter:
            del self._start[0]
            delimiters = [self.declared_delimiter]
        else:
            delimiters = [each for each in _DELIMITERS if any(each in text for _, text in self._start)]
        self.samples = {delimiter: self.sample(delimiter) for delimiter in delimiters}

    def sample(self, delimiter: str | None) -> list[Row]:
        """The first rows. Without a delimiter, each line is one cell."""
        return [row._replace(cells=row.cells[:_SAMPLE_COLUMNS]) for row in self._rows(iter(self._start), delimiter)]

    def best_delimiter(self, score: Callable[[list[Row]], float]) -> str | None:
        """The delimiter whose sample scores highest, or None if the file has none."""
        return max(self.samples, key=lambda delimiter: score(self.samples[delimiter]), default=None)

    def rows(self, delimiter: str | None) -> Iterator[Row]:
        """Every row, from the first."""
        return self._rows(chain(self._start, self._rest), delimiter)

    def _is_skipped(self, text: str) -> bool:
        return bool(not text.strip(_FILLER) or self._is_comment(text) or text.startswith("```"))

    def _rows(self, lines: Iterator[_Line], delimiter: str | None) -> Iterator[Row]:
        again: list[_Line] = []  # Lines after an unclosed quote are read again from here. The next one is last.
        while line := again.pop() if again else next(lines, None):
            number, text = line
            if not text[:1].isalnum() and self._is_skipped(text):
                continue
            if delimiter is None:
                cells = [text]
            elif '"' not in text:
                cells = _split(text, delimiter)
            else:
                # Only the last of the lines that are read again may look ahead, which keeps the time linear.
                cells, unused = _quoted_cells(text, iter(()) if again else lines, delimiter)
                again.extend(reversed(unused))
            yield Row(number, [cell.strip(PADDING) for cell in cells], text)


def _sample(lines: Iterator[_Line]) -> Iterator[_Line]:
    """The first lines, up to a limit on their number and on their total length."""
    size = 0
    for number, text in islice(lines, SAMPLE_LINES):
        yield number, text
        size += len(text)
        if size > _SAMPLE_CHARACTERS:
            return


def _split(text: str, delimiter: str) -> list[str]:
    return text.split(None if delimiter == SPACES else delimiter)


def _quoted_cells(text: str, following: Iterator[_Line], delimiter: str) -> tuple[list[str], list[_Line]]:
    """The cells of the row that begins with `text`, and any lines that were taken from `following` but not used.

    A quote that is not closed as CSV demands is an ordinary character, so that it cannot swallow the rows after it.
    """
    cells = next(csv.reader([text + "\n"], delimiter=delimiter, skipinitialspace=True))
    if not cells[-1].endswith("\n"):
        return cells, []
    taken: list[_Line] = []

    def row_lines() -> Iterator[str]:
        yield text + "\n"
        size = 0
        while size <= MAX_LINE and (line := next(following, None)):
            taken.append(line)
            _, more_text = line
            size += len(more_text) + 100  # A line that is held takes about 100 bytes of memory beside its text.
            yield more_text + "\n"

    try:
        return next(csv.reader(row_lines(), delimiter=delimiter, skipinitialspace=True, strict=True)), []
    except csv.Error:
        return _split(text, delimiter), taken
