# Spans of bytes, classes of bytes, and a buffer to write into.

ctypedef const unsigned char *Cursor

cdef struct Span:
    Cursor start
    Cursor end

cdef enum:
    END = 0xFF  # This ends each value of a column: see records/anchors.py.

# Each byte has some of these classes.
cdef enum:
    SPACE = 1  # This is HTML's white space.
    LETTER = 2
    DIGIT = 4
    ENDS_NAME = 8
    ENDS_ATTRIBUTE_NAME = 16
    ENDS_UNQUOTED_VALUE = 32
    PYTHON_SPACE = 64  # `str.split` splits at this byte.
    REGEX_SPACE = 128  # This is `\s` under `re.ASCII`.
    IN_HOST = 256  # The URL Standard leaves this byte as it is in a host name, and so for the next two.
    IN_PATH = 512
    IN_QUERY = 1024
    IN_SCHEME = 2048
    ENDS_STATEMENT = 4096

cdef unsigned short CLASSES[256]
cdef unsigned char LOWER[256]

cdef void fill_classes():
    lower_case, digits, spaces = b"abcdefghijklmnopqrstuvwxyz", b"0123456789", b" \t\n\r\f"
    letters = lower_case + lower_case.upper()
    for byte_class, members in {
        SPACE: spaces,
        LETTER: letters,
        DIGIT: digits,
        ENDS_NAME: spaces + b"\0<>/",
        ENDS_ATTRIBUTE_NAME: spaces + b"\0<>/=",
        ENDS_UNQUOTED_VALUE: spaces + b"\0<>",
        PYTHON_SPACE: spaces + b"\v\x1c\x1d\x1e\x1f",
        REGEX_SPACE: spaces + b"\v",
        IN_HOST: lower_case + digits + b"-.",
        IN_PATH: letters + digits + b"-._~!$&'()*+,;=:@/%[]",
        IN_QUERY: letters + digits + b"-._~!$&()*+,;=:@/%[]?|",
        IN_SCHEME: letters + digits + b"+-.",
        ENDS_STATEMENT: b"\n;{}",
    }.items():
        for member in members:
            CLASSES[member] |= byte_class
    for byte, lower in enumerate(bytes(range(256)).lower()):
        LOWER[byte] = lower

fill_classes()


cdef inline bint is_a(unsigned char byte, int classes) noexcept:
    return CLASSES[byte] & classes


cdef inline Span span_of(bytes data) noexcept:
    cdef Cursor start = data
    return Span(start, start + len(data))


cdef inline Cursor skip(Cursor at, Cursor end, int classes) noexcept:
    while at < end and is_a(at[0], classes):
        at += 1
    return at


cdef inline Cursor find(Cursor at, Cursor end, unsigned char byte) noexcept:
    """Returns `end` if the byte is not there."""
    cdef Cursor found = <Cursor>memchr(at, byte, end - at)
    return found if found else end


cdef inline bint holds(Span span, unsigned char byte) noexcept:
    return find(span.start, span.end, byte) < span.end


cdef inline bint starts_with(Cursor at, const char *word) noexcept:
    """Ignores case, if the word is in lower case. It stops at the first difference, so it reads nothing past a NUL."""
    cdef size_t i
    for i in range(strlen(word)):
        if LOWER[at[i]] != <unsigned char>word[i]:
            return False
    return True


cdef inline bint is_word(Span span, const char *word) noexcept:
    return <size_t>(span.end - span.start) == strlen(word) and starts_with(span.start, word)


cdef inline bytes bytes_of(Span span):
    return PyBytes_FromStringAndSize(<const char *>span.start, span.end - span.start)


cdef inline str str_of(Span span):
    return PyUnicode_DecodeUTF8(<const char *>span.start, span.end - span.start, "replace")


@cython.final
cdef class Buffer:
    """Bytes that are written one after another. The caller reserves enough room, because no write checks it."""

    cdef unsigned char *start
    cdef unsigned char *end

    def __cinit__(self, size_t room):
        self.start = self.end = <unsigned char *>malloc(room + 1)
        if not self.start:
            raise MemoryError()

    def __dealloc__(self):
        free(self.start)

    cdef inline void put(self, Cursor start, Cursor end) noexcept:
        memcpy(self.end, start, end - start)
        self.end += end - start

    cdef inline void put_byte(self, unsigned char byte) noexcept:
        self.end[0] = byte
        self.end += 1

    cdef inline void put_lower_case(self, Span span) noexcept:
        while span.start < span.end:
            self.put_byte(LOWER[span.start[0]])
            span.start += 1

    cdef inline Span take(self) noexcept:
        """Empties the buffer. The span is valid until the next write."""
        cdef Span written = Span(self.start, self.end)
        self.end = self.start
        return written
