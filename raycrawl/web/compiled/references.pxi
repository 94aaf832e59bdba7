# Decodes character references, such as `&amp;` and `&#233;` (HTML Standard, 13.2.5.72 to 13.2.5.80).
#
# A reference at most doubles in length when it is decoded. The sizes of the buffers rely on this.

from html.entities import html5

cdef enum:
    LONGEST_NAME = 32
    LONGEST_NAME_WITHOUT_SEMICOLON = 6
    LAST_CODE_POINT = 0x10FFFF

cdef dict MEANINGS = {name.encode(): meaning.encode() for name, meaning in html5.items()}


cdef int put_decoded(Buffer out, Span span, bint is_attribute) except -1:
    """A reference cannot run past the end of the span, because a span ends at a quote, a space or an angle bracket."""
    cdef Cursor mark
    while span.start < span.end:
        mark = find(span.start, span.end, b"&")
        out.put(span.start, mark)
        if mark == span.end:
            break
        span.start = put_numeric(out, mark) if mark[1] == b"#" else put_named(out, mark, is_attribute)
        if span.start == mark:
            out.put_byte(b"&")
            span.start += 1
    return 0


cdef Cursor put_named(Buffer out, Cursor mark, bint is_attribute) except NULL:
    """Returns the end of the reference that starts at `mark`, or `mark` itself if none does."""
    cdef Cursor name = mark + 1
    cdef Py_ssize_t length = 0
    cdef bint is_closed
    cdef Span meaning
    while length < LONGEST_NAME and is_a(name[length], LETTER | DIGIT):
        length += 1
    if name[length] == b";":
        length += 1
    while length >= 2:
        is_closed = name[length - 1] == b";"
        if is_closed or length <= LONGEST_NAME_WITHOUT_SEMICOLON:
            found = MEANINGS.get(bytes_of(Span(name, name + length)))
            if found is not None:
                # In an attribute, the `&copy` of `?a&copy=1` is not a reference.
                if is_attribute and not is_closed and (name[length] == b"=" or is_a(name[length], LETTER | DIGIT)):
                    break
                meaning = span_of(found)
                out.put(meaning.start, meaning.end)
                return name + length
        length -= 1
    return mark


cdef Cursor put_numeric(Buffer out, Cursor mark) except NULL:
    """Returns the end of the reference that starts at `mark`, or `mark` itself if none does."""
    cdef bint is_hex = LOWER[mark[2]] == b"x"
    cdef Cursor digits = mark + 3 if is_hex else mark + 2
    cdef Cursor at = digits
    cdef unsigned int number = 0
    cdef Span meaning
    while is_a(at[0], DIGIT) or (is_hex and c"a" <= LOWER[at[0]] <= c"f"):
        if number <= LAST_CODE_POINT:
            number *= 16 if is_hex else 10
            number += at[0] - c"0" if is_a(at[0], DIGIT) else LOWER[at[0]] - c"a" + 10
        at += 1
    if at == digits:
        return mark
    if 0 < number < 0x80:
        out.put_byte(number)
    else:
        encoded = character_of(number).encode()
        meaning = span_of(encoded)
        out.put(meaning.start, meaning.end)
    return at + 1 if at[0] == b";" else at


cdef str character_of(unsigned int number):
    if number == 0 or number > LAST_CODE_POINT or 0xD800 <= number <= 0xDFFF:
        return "\N{REPLACEMENT CHARACTER}"
    if number <= 0x9F:  # Such a number is meant as a byte of Windows-1252.
        return bytes([number]).decode("cp1252", "ignore") or chr(number)
    return chr(number)
