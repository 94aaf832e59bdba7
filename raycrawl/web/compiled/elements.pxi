# Reads the attributes of a tag, and the content of a raw element such as `script` (HTML Standard, 13.2.5).
#
# The scanner takes only pages without a NUL, so the NUL after the page ends every loop here.


cdef inline bint next_attribute(Cursor *position, Span *name, Span *value) noexcept:
    """Returns False when the tag has no more attributes. `position` is then at its `>`, unless the tag is broken."""
    cdef Cursor at = position[0]
    cdef Cursor closing
    while is_a(at[0], SPACE) or at[0] == b"/":
        at += 1
    if is_a(at[0], ENDS_NAME):
        position[0] = at
        return False
    name.start = at
    at += 1
    while not is_a(at[0], ENDS_ATTRIBUTE_NAME):
        at += 1
    name.end = at
    while is_a(at[0], SPACE):
        at += 1
    value[0] = Span(name.end, name.end)
    if at[0] == b"=":
        at += 1
        while is_a(at[0], SPACE):
            at += 1
        if at[0] == b'"' or at[0] == b"'":
            closing = <Cursor>strchr(<const char *>at + 1, at[0])
            if not closing:
                position[0] = at
                return False
            value[0] = Span(at + 1, closing)
            at = closing + 1
        else:
            value.start = at
            while not is_a(at[0], ENDS_UNQUOTED_VALUE):
                at += 1
            value.end = at
    position[0] = at
    return True


cdef inline Span value_of(Cursor attributes, const char *wanted) noexcept:
    """The first value of this attribute, as it is written. Its start is NULL if the tag has none."""
    cdef Span name, value
    while next_attribute(&attributes, &name, &value):
        if is_word(name, wanted):
            return value
    return Span(NULL, NULL)


cdef dict attributes_of(Cursor attributes, Buffer scratch):
    """`scratch` has room for twice the tag's length."""
    cdef Span name, value
    cdef dict found = {}
    while next_attribute(&attributes, &name, &value):
        scratch.put_lower_case(name)
        key = str_of(scratch.take())
        put_decoded(scratch, value, True)
        found.setdefault(key, str_of(scratch.take()))
    return found


def attributes_at(bytes html, Py_ssize_t start, Py_ssize_t end):
    if not 0 <= start <= end <= len(html):
        raise IndexError("the tag is not within the page")
    tag = html[start:end]
    return attributes_of(span_of(tag).start, Buffer(2 * len(tag)))


cdef inline bint is_tag(Cursor at, Span name) noexcept:
    """Whether the name, in any case, is at this place and ends there."""
    cdef Py_ssize_t i
    for i in range(name.end - name.start):
        if LOWER[at[i]] != LOWER[name.start[i]]:
            return False
    return is_a(at[name.end - name.start], ENDS_NAME)


cdef Cursor end_of_raw(Cursor at, Span name) noexcept:
    """The place of the element's end tag, or NULL."""
    while True:
        at = <Cursor>strchr(<const char *>at, b"<")
        if not at or (at[1] == b"/" and is_tag(at + 2, name)):
            return at
        at += 1


cdef Cursor end_of_script(Cursor at, Span name) noexcept:
    """The place of the end tag, or NULL. Between `<!--` and `-->`, a script can hold another `script` element."""
    cdef bint is_escaped = False
    cdef bint is_nested = False
    while True:
        if not is_escaped:
            at = <Cursor>strchr(<const char *>at, b"<")
        if not at or not at[0]:
            return NULL
        if at[0] == b">" and at[-1] == b"-" and at[-2] == b"-":
            is_escaped = is_nested = False
        elif at[0] == b"<":
            if at[1] == b"/" and is_tag(at + 2, name):
                if not is_nested or at[8] == b"<":
                    return at
                is_nested = False
            elif not is_escaped:
                is_escaped = starts_with(at, b"<!--")
            elif is_tag(at + 1, name):
                if at[7] == b"<":
                    return NULL
                is_nested = True
        at += 1


cdef bint is_plain_in_drawing(Span content) noexcept:
    """Whether the content has no markup but CDATA. In a drawing no element is raw, but such content is text."""
    cdef Cursor at = find(content.start, content.end, b"<")
    while at < content.end:
        if strncmp(<const char *>at, b"<![CDATA[", 9):
            return False
        at = <Cursor>strstr(<const char *>at, b"]]>")
        if not at or at >= content.end:
            return False
        at = find(at, content.end, b"<")
    return True


cdef Cursor end_of_comment(Cursor start) noexcept:
    """The place of the `>` that ends a comment, a doctype or the like, or NULL."""
    cdef Cursor end = <Cursor>strchr(<const char *>start, b">")
    if starts_with(start, b"<!--"):
        while end and not starts_with(end - 2, b"--") and not (end >= start + 7 and starts_with(end - 3, b"--!")):
            end = <Cursor>strchr(<const char *>end + 1, b">")
    return end
