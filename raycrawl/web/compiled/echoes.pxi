# Takes a URL's own words out of a page's lines. similarity/echoes.py defines echoes.
#
# Only the ordinary line is handled here. One that may have a date or a range of results goes to `removed_from`.

cdef enum:
    MARKS = 4096


def lines_without_echoes(
    list lines not None, set own_words not None, set range_ends not None, bint is_dated, plain, removed_from
):
    cdef WordSet own = WordSet(own_words)
    cdef WordSet ends = WordSet(range_ends)
    cdef list results = []
    cdef Span rest, word
    cdef Buffer kept = Buffer(0)
    cdef Py_ssize_t room = 0
    cdef int ends_shown
    cdef bint has_echo, is_ordinary
    for line in lines:
        encoded = (<str?>line).encode()
        if len(encoded) != len(<str>line) or holds(span_of(encoded), b"%"):
            encoded = (<str?>plain(line)).encode()
        if 2 * len(encoded) + 1 > room:  # Each word adds one space.
            room = 2 * len(encoded) + 1
            kept = Buffer(room)
        rest, has_echo, is_ordinary, ends_shown = span_of(encoded), False, True, 0
        while is_ordinary and next_word(&rest, &word):
            kept.put_lower_case(word)
            word = Span(kept.end - (word.end - word.start), kept.end)
            if is_a(word.start[0], DIGIT):
                ends_shown += ends.has(word)
                is_ordinary = ends_shown < 2 and not may_be_date(word, is_dated)
            if own.has(word):
                kept.end -= word.end - word.start
                has_echo = True
            else:
                kept.put_byte(b" ")
        rest = kept.take()
        if not is_ordinary:
            results.append(removed_from(line))
        else:
            results.append(str_of(Span(rest.start, max(rest.start, rest.end - 1))) if has_echo else None)
    return results


cdef inline bint next_word(Span *rest, Span *word) noexcept:
    """A word is a run of letters and digits, or a run of bytes outside ASCII."""
    cdef Cursor at = rest.start
    while at < rest.end and not (is_a(at[0], LETTER | DIGIT) or at[0] >= 0x80):
        at += 1
    word.start = at
    at = skip(at, rest.end, LETTER | DIGIT)
    if at == word.start:
        while at < rest.end and at[0] >= 0x80:
            at += 1
    rest.start = word.end = at
    return word.start < at


cdef inline bint may_be_date(Span word, bint is_dated) noexcept:
    """A year always counts. A date without separators, or a Unix time, counts only under a URL with a date."""
    if word.end - word.start == 4:
        return word.start[0] in b"12" and skip(word.start, word.end, DIGIT) == word.end
    return is_dated and word.end - word.start >= 6 and skip(word.start, word.end, DIGIT) - word.start >= 6


@cython.final
cdef class WordSet:
    """A set of words, with a table that rules out most other words before an object is made for them."""

    cdef set words
    cdef bint marks[MARKS]

    def __cinit__(self, set words):
        self.words = {word.encode() for word in words if word}
        for word in self.words:
            self.marks[mark_of(span_of(word))] = True

    cdef inline bint has(self, Span word) except -1:
        return self.marks[mark_of(word)] and bytes_of(word) in self.words


cdef inline size_t mark_of(Span word) noexcept:
    return <size_t>((word.end - word.start) * 677 + word.start[0] * 61 + word.end[-1]) % MARKS
