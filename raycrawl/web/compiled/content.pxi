# Splits a page into its text, data, pictures, links and layout. html/content.py defines each, and has the rules.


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


cdef inline bint is_in_word(unsigned char byte) noexcept:
    return is_a(byte, LETTER | DIGIT) or byte == b"_"


cdef Cursor find_word(Cursor at, Cursor end, const char *word) noexcept:
    """Returns `end` if the word is not there. `end` is that of a bytes object, and the word starts with no letter."""
    at = find(at, end, word[0])
    while at < end and not starts_with(at, word):
        at = find(at + 1, end, word[0])
    return at


@cython.final
cdef class ContentReader:
    cdef Buffer text
    cdef list data, pictures, links, layouts
    cdef object rules
    cdef dict gaps, shapes, attribute_names

    def __cinit__(self, size_t size, rules):
        self.text = Buffer(size)  # A tag adds at most one byte to the text.
        self.data, self.pictures, self.links, self.layouts = [], [], [], []
        self.rules, self.gaps, self.shapes, self.attribute_names = rules, rules.gaps, dict.fromkeys(rules.shapes), {}

    cdef Cursor read_tag(self, Cursor start, Cursor page_end) except NULL:
        """Returns the end of the tag. A script or a style sheet counts as one tag, with its text."""
        cdef Cursor end
        if starts_with(start, b"<!--"):
            return min(find_word(start + 4, page_end, b"-->") + 3, page_end)
        cdef Span name
        name.start = name.end = start + 2 if start[1] == b"/" else start + 1
        while is_in_word(name.end[0]):
            name.end += 1
        if start[1] != b"/" and is_word(name, b"script"):
            end = find_word(name.end, page_end, b"</script")
            self.add_statements(find(start, end, b">") + 1, end)
            return end
        if start[1] != b"/" and is_word(name, b"style"):
            end = find_word(name.end, page_end, b"</style")
            self.pictures += self.rules.css_pictures(str_of(Span(start, end)))
            return end
        end = min(find(start + 1, page_end, b">") + 1, page_end)
        tag = str_of(name).lower()
        if (gap := self.gaps.get(tag)) is not None:
            self.text.put_byte(ord(gap))
        if start[1] != b"/" and tag in self.shapes:
            self.data.append(str_of(Span(start, end)))
        elif start[1] != b"/" and tag and end - name.end > 1:
            self.add_attributes(tag, self.attributes_in(name.end, end))
        return end

    cdef int add_statements(self, Cursor at, Cursor end) except -1:
        cdef Cursor start
        while at < end:
            start = at = skip(at, end, PYTHON_SPACE)
            while at < end and at[0] not in b"\n;{}":
                at += 1
            if at > start and (statement := str_of(Span(start, at)).strip()):
                self.data.append(statement)
            at += 1
        return 0

    cdef dict attributes_in(self, Cursor at, Cursor end):
        cdef dict attributes = {}
        cdef Span name, value
        while at < end:
            at += 1
            if not is_a(at[-1], REGEX_SPACE):
                continue
            name.start = at
            while at < end and not (is_a(at[0], REGEX_SPACE) or at[0] in b"=/>"):
                at += 1
            name.end = value.start = value.end = at
            if name.start == name.end:
                continue
            at = skip(at, end, REGEX_SPACE)
            if at == end or at[0] != b"=":
                at = name.end
            else:
                value.start = at = skip(at + 1, end, REGEX_SPACE)
                if at < end and at[0] in b"\"'":
                    value = Span(at + 1, find(at + 1, end, at[0]))
                    at = min(value.end + 1, end)
                else:
                    while at < end and not (is_a(at[0], REGEX_SPACE) or at[0] == b">"):
                        at += 1
                    value.end = at
            attributes[str_of(name).lower()] = self.rules.unescape(str_of(value)) if holds(value, b"&") else str_of(value)
        return attributes

    cdef int add_attributes(self, str tag, dict attributes) except -1:
        cdef bint is_link = tag == "a" or tag == "area"
        cdef str style = attributes.get("style", "")
        if "(" in style:
            self.pictures += self.rules.css_pictures(style)
        label = attributes.get("name") or attributes.get("property") or attributes.get("itemprop")
        for key, value in attributes.items():
            if (kind := self.attribute_names.get(key)) is None:
                kind = self.attribute_names[key] = self.rules.is_picture(key), self.rules.is_data(key)
            is_picture, is_data = kind
            if is_picture or (label and key == "content" and self.rules.names_picture(label)):
                self.pictures.append(value)
            elif is_data or (key == "href" and not (is_link or "rel" in attributes)):
                self.data.append(f"{label or key}={value}")
        if is_link and "href" in attributes:
            self.links.append(attributes["href"])
        if layout := (attributes.get("class", "") + " " + style).strip():
            self.layouts.append(layout)
        return 0
