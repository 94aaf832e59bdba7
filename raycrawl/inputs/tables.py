"""The CSV reader for users' files: quotes, line breaks in cells, comments, and one delimiter for the whole file.

Only the caller knows what a good row looks like. So a `Table` shows its first rows under each delimiter that they hold,
the caller picks one, and the file is then streamed with that one.
"""

import csv
import re
from collections.abc import Callable, Iterator
from itertools import chain, dropwhile, islice, tee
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

Line = tuple[int, str]  # These are a line's number and its text.
WrittenRow = tuple[int, list[str], str]  # This has the fields of a `Row`, with any padding left in.

csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))


class Row(NamedTuple):
    """One row of a file. The padding around its cells and its text has been taken off."""

    line: int  # The row begins on this line, counting from 1.
    cells: list[str]
    text: str  # This is that line as it was written.

    @staticmethod
    def of(row: WrittenRow) -> "Row":
        line, cells, text = row
        return Row(line, [cell.strip(PADDING) for cell in cells], text.strip(_LINE_PADDING))


class Table:
    """A delimited file, to be read once.

    `samples` holds its first rows under each delimiter that they contain, or under the one that Excel's `sep=` line
    declares. Blank lines, comments and Markdown's fences are skipped. `is_comment` is asked only about lines that begin
    with neither a letter nor a digit.
    """

    def __init__(self, name: str | Path, kind: str, is_comment: Callable[[str], object] = _IS_COMMENT) -> None:
        self._is_comment = is_comment
        lines = enumerate(read_lines(name, kind), 1)
        self._rest = dropwhile(lambda line: self._is_skipped(line[1].strip(_LINE_PADDING)), lines)
        self._start = list(_sample(self._rest))
        texts = [text.strip(_LINE_PADDING) for _, text in self._start]
        declaration = _DECLARED_DELIMITER.fullmatch(texts[0]) if texts else None
        self.declared_delimiter = declaration[1] if declaration else None
        if self.declared_delimiter:
            del self._start[0]
            delimiters = [self.declared_delimiter]
        else:
            delimiters = [each for each in _DELIMITERS if any(each in text for text in texts)]
        self.samples = {delimiter: self.sample(delimiter) for delimiter in delimiters}

    def sample(self, delimiter: str | None) -> list[Row]:
        """The first rows. Without a delimiter, each line is one cell."""
        lines = iter(self._start)
        rows = self.written_rows(lines, lines, delimiter)
        return [Row.of((line, cells[:_SAMPLE_COLUMNS], text)) for line, cells, text in rows]

    def best_delimiter(self, score: Callable[[list[Row]], float]) -> str | None:
        """The delimiter whose sample scores highest, or None if the file has none."""
        return max(self.samples, key=lambda delimiter: score(self.samples[delimiter]), default=None)

    def rows(self, delimiter: str | None) -> Iterator[Row]:
        """Every row, from the first."""
        lines = self.lines()
        return map(Row.of, self.written_rows(lines, lines, delimiter))

    def lines(self) -> Iterator[Line]:
        """Every line, from the first row's."""
        return chain(self._start, self._rest)

    def _is_skipped(self, text: str) -> bool:
        return bool(not text.strip(_FILLER) or self._is_comment(text) or text.startswith("```"))

    def written_rows(
        self, lines: Iterator[Line], following: Iterator[Line], delimiter: str | None
    ) -> Iterator[WrittenRow]:
        """The rows that begin on `lines`. A quoted cell with a line break takes its other lines from `following`."""
        again: list[Line] = []  # Lines after an unclosed quote are read again from here. The next one is last.
        while line := again.pop() if again else next(lines, None):
            number, text = line
            if delimiter == SPACES or not text[:1].isalnum():
                stripped = text.strip(_LINE_PADDING)
                if not stripped[:1].isalnum() and self._is_skipped(stripped):
                    continue
                # A file that was joined from several has a byte order mark at the start of each part.
                text = stripped if delimiter == SPACES or stripped[0] == '"' else text.lstrip("\ufeff")
            if delimiter is None:
                cells = [text]
            elif '"' not in text:
                cells = _split(text, delimiter)
            else:
                # Only the last of the lines that are read again may look ahead, which keeps the time linear.
                cells, unused = _quoted_cells(text, iter(()) if again else following, delimiter)
                again.extend(reversed(unused))
            yield number, cells, text


def _sample(lines: Iterator[Line]) -> Iterator[Line]:
    """The first lines, up to a limit on their number and on their total length."""
    size = 0
    for number, text in islice(lines, SAMPLE_LINES):
        yield number, text
        size += len(text)
        if size > _SAMPLE_CHARACTERS:
            return


def _split(text: str, delimiter: str) -> list[str]:
    return text.split(None if delimiter == SPACES else delimiter)


def _quoted_cells(text: str, following: Iterator[Line], delimiter: str) -> tuple[list[str], list[Line]]:
    """The cells of the row that begins with `text`, and any lines that were taken from `following` but not used.

    A quote that is not closed as CSV demands is an ordinary character, so that it cannot swallow the rows after it.
    """
    cells = _csv_cells(text + "\n", delimiter)
    if not cells[-1].endswith("\n"):
        return cells, []
    taken: list[Line] = []

    def row_lines() -> Iterator[str]:
        yield text + "\n"
        size = 0
        while size <= MAX_LINE and (line := next(following, None)):
            taken.append(line)
            _, more_text = line
            size += len(more_text) + 100  # A line that is held takes about 100 bytes of memory beside its text.
            stripped = more_text.rstrip(_LINE_PADDING)
            yield (stripped if stripped.endswith('"') else more_text) + "\n"

    to_find_end, to_read = tee(row_lines())
    try:
        next(csv.reader(to_find_end, delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error:
        return _split(text, delimiter), taken
    return _csv_cells("".join(islice(to_read, 1 + len(taken))), delimiter), []


def _csv_cells(row: str, delimiter: str) -> list[str]:
    """The spaces after a delimiter stay as written, unless the row has some before a quote."""
    is_padded = delimiter == SPACES or f'{delimiter} "' in row or '  "' in row
    return next(csv.reader([row], delimiter=delimiter, skipinitialspace=is_padded))
