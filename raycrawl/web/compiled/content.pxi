# Splits a page into its text, data, pictures, links and layout. html/content.py defines each, and has the rules.

cdef frozenset NAMED_ATTRIBUTES = frozenset(["class", "style", "href", "rel", "name", "property", "itemprop"])


def content_parts(bytes html not None, rules):
    cdef Span page = span_of(html)
    cdef ContentReader reader = ContentReader(len(html), rules)
    cdef Cursor at = page.start
    cdef Cursor start
    while at < page.end:
        start = find(at, page.end, b"<")
        while start < page.end and not (is_a(start[1], LETTER) or start[1] in b"/!"):
            start = find(start + 1, page.end, b"<")
        reader.text.put(at, start)
        at = reader.read_tag(start, page.end) if start < page.end else start
    return str_of(reader.text.take()), reader.data, reader.pictures, reader.links, reader.layouts


cdef Cursor find_word(Cursor at, Cursor end, const char *word) noexcept:
    """Returns `end` if the word is not there. `end` is that of a bytes object, and the word starts with no letter."""
    at = find(at, end, word[0])
    while at < end and not starts_with(at, word):
        at = find(at + 1, end, word[0])
    return at


@cython.final
cdef class Name:
    """The name of a tag or an attribute, with what the rules say of it."""

    cdef str text
    cdef int gap  # This is the byte that replaces such a tag in the text, or -1.
    cdef bint is_shape, is_picture, is_data, is_read

    def __cinit__(self, str text, rules):
        self.text, self.is_shape = text, text in rules.shapes
        self.gap = ord(rules.gaps[text]) if text in rules.gaps else -1
        self.is_picture, self.is_data = bool(rules.is_picture(text)), bool(rules.is_data(text))
        self.is_read = self.is_picture or self.is_data or text in NAMED_ATTRIBUTES


@cython.final
cdef class ContentReader:
    cdef Buffer text
    cdef list data, pictures, links, layouts
    cdef object rules
    cdef dict names  # A page has few distinct names, so each is looked up in the rules once.

    def __cinit__(self, size_t size, rules):
        self.text = Buffer(size)  # A tag adds at most one byte to the text.
        self.data, self.pictures, self.links, self.layouts = [], [], [], []
        self.rules, self.names = rules, {}

    cdef inline Name name_of(self, Span written):
        key = bytes_of(written)
        if (name := self.names.get(key)) is None:
            name = self.names[key] = Name(str_of(written).lower(), self.rules)
        return <Name>name

    cdef Cursor read_tag(self, Cursor start, Cursor page_end) except NULL:
        """Returns the end of the tag. A script or a style sheet counts as one tag, with its text."""
        cdef bint is_end = start[1] == b"/"
        cdef Cursor end
        cdef Span name
        if starts_with(start, b"<!--"):
            return min(find_word(start + 4, page_end, b"-->") + 3, page_end)
        name.start = name.end = start + 2 if is_end else start + 1
        while is_a(name.end[0], LETTER | DIGIT) or name.end[0] == b"_":
            name.end += 1
        if not is_end and is_word(name, b"script"):
            end = find_word(name.end, page_end, b"</script")
            self.add_statements(find(start, end, b">") + 1, end)
            return end
        if not is_end and is_word(name, b"style"):
            end = find_word(name.end, page_end, b"</style")
            self.pictures += self.rules.css_pictures(str_of(Span(start, end)))
            return end
        end = min(find(start + 1, page_end, b">") + 1, page_end)
        cdef Name tag = self.name_of(name)
        if tag.gap >= 0:
            self.text.put_byte(tag.gap)
        if not is_end and tag.is_shape:
            self.data.append(str_of(Span(start, end)))
        elif not is_end and name.start < name.end < end - 1:
            self.add_attributes(is_word(name, b"a") or is_word(name, b"area"), self.attributes_in(name.end, end))
        return end

    cdef int add_statements(self, Cursor at, Cursor end) except -1:
        cdef Span statement
        while at < end:
            statement.start = at = skip(at, end, PYTHON_SPACE)
            while at < end and not is_a(at[0], ENDS_STATEMENT):
                at += 1
            statement.end = at
            if statement.start < statement.end and (text := stripped(statement)):
                self.data.append(text)
            at += 1
        return 0

    cdef dict attributes_in(self, Cursor at, Cursor end):
        """The attributes that the rules read, each with its `Name` and its value."""
        cdef dict attributes = {}
        cdef Span written, value
        cdef Name name
        while at < end:
            at += 1
            if not is_a(at[-1], REGEX_SPACE):
                continue
            written.start = at
            while at < end and not (is_a(at[0], REGEX_SPACE) or at[0] in b"=/>"):
                at += 1
            written.end = at
            if written.start == written.end:
                continue
            at = skip_value(at, end, &value)
            name = self.name_of(written)
            if name.is_read:
                text = str_of(value)
                attributes[name.text] = name, self.rules.unescape(text) if holds(value, b"&") else text
        return attributes

    cdef int add_attributes(self, bint is_link, dict attributes) except -1:
        cdef Name name
        cdef str value
        cdef str style = text_of(attributes, "style")
        if style:
            self.pictures += self.rules.css_pictures(style)
        label = text_of(attributes, "name") or text_of(attributes, "property") or text_of(attributes, "itemprop")
        for name, value in attributes.values():
            if name.is_picture or (label and name.text == "content" and self.rules.names_picture(label)):
                self.pictures.append(value)
            elif name.is_data or (name.text == "href" and not (is_link or "rel" in attributes)):
                self.data.append(f"{label or name.text}={value}")
        if is_link and "href" in attributes:
            self.links.append(text_of(attributes, "href"))
        layout = text_of(attributes, "class")
        if (layout or style) and (layout := (layout + " " + style if style else layout).strip()):
            self.layouts.append(layout)
        return 0


cdef inline str text_of(dict attributes, str name):
    found = attributes.get(name)
    return "" if found is None else (<tuple>found)[1]


cdef Cursor skip_value(Cursor name_end, Cursor end, Span *value) noexcept:
    """Returns the end of the attribute whose name ends here."""
    cdef Cursor at = skip(name_end, end, REGEX_SPACE)
    if at == end or at[0] != b"=":
        value[0] = Span(name_end, name_end)
        return name_end
    at = skip(at + 1, end, REGEX_SPACE)
    if at < end and at[0] in b"\"'":
        value[0] = Span(at + 1, find(at + 1, end, at[0]))
        return min(value.end + 1, end)
    value.start = at
    while at < end and not (is_a(at[0], REGEX_SPACE) or at[0] == b">"):
        at += 1
    value.end = at
    return at


cdef inline str stripped(Span text):
    """The text is not empty. Most begin and end with a visible character of ASCII, and need no call to `strip`."""
    is_bare = c" " < text.start[0] < 0x80 and c" " < text.end[-1] < 0x80
    return str_of(text) if is_bare else str_of(text).strip()
