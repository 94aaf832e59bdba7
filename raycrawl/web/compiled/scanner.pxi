# Reads a page's text, links and metadata in one pass, in a time that is in proportion to the page.
#
# Where only a tree could settle what the markup means, the scanner gives up, and Lexbor reads the page. A method that
# returns a truth value returns False to give up. nesting.pxi decides most such cases. The others are a page that ends
# within a tag, a comment, a link or a drawing, a `<` within a tag, and a page with the byte 0 or 255.


def scan(bytes html not None, bytes blocks not None, frozenset meta_names not None, frozenset relations not None):
    cdef Span page = span_of(html)
    if len(blocks) != 2**15:
        raise ValueError("the table of blocks has the wrong size")
    # Lexbor's reading would take this last sequence for its own mark: see html/tags.py.
    if holds(page, 0) or holds(page, END) or (holds(page, b"\f") and b"\f\t\f" in html):
        return None
    cdef Scanner scanner = Scanner(html, blocks, meta_names, relations)
    if not scanner.read_page():
        return None
    return (
        collapsed(scanner.text),
        bytes_of(scanner.anchors.take()),
        scanner.elements,
        scanner.scripts,
        scanner.form_offsets,
        scanner.has_owner_attribute,
    )


@cython.final
cdef class Scanner:
    cdef Span page
    cdef Cursor at  # This is the next byte to read.
    cdef Cursor blocks
    cdef frozenset meta_names, relations
    cdef Nesting nesting
    cdef Buffer text, anchors, scratch
    cdef list elements, scripts, form_offsets
    cdef dict root_attributes
    cdef Cursor link_text  # The text of the open link starts here in `text`. It is NULL if that link is not wanted.
    cdef Cursor body_tag  # This is the first `<body`, or the end of the page. It is NULL until it is needed.
    cdef bint is_in_body, is_after_head, has_owner_attribute

    def __cinit__(self, bytes html, bytes blocks, frozenset meta_names, frozenset relations):
        self.page = span_of(html)
        self.at, self.blocks, self.meta_names, self.relations = html, blocks, meta_names, relations
        self.nesting = Nesting()
        # No byte of the page is written to one buffer twice, and each tag is longer than the separators that it adds.
        self.text, self.anchors, self.scratch = Buffer(2 * len(html)), Buffer(2 * len(html)), Buffer(2 * len(html))
        self.root_attributes = {}
        self.elements, self.scripts, self.form_offsets = [("html", self.root_attributes, "")], [], []

    cdef bint read_page(self) except -1:
        cdef Cursor at
        cdef bint is_sure = True
        while is_sure and self.at < self.page.end:
            at = self.at
            if at[0] == b"<" and is_a(at[1], LETTER):
                is_sure = self.read_tag(at + 1, False)
            elif at[0] == b"<" and at[1] == b"/" and is_a(at[2], LETTER):
                is_sure = self.read_tag(at + 2, True)
            elif at[0] == b"<" and at[1] in b"!?/":
                is_sure = self.skip_comment()
            else:
                self.at = find(at + 1, self.page.end, b"<")
                is_sure = self.add_text(Span(at, self.at))
        return is_sure and not (self.nesting.link or self.nesting.drawing)

    cdef inline bint add_text(self, Span text) except -1:
        cdef Cursor visible = skip(text.start, text.end, SPACE)
        if self.nesting.templates:
            return True
        if visible > text.start:
            self.text.put_byte(b" ")
        if visible == text.end:
            return True
        if not self.is_in_body and starts_with(visible, b"&"):  # The reference may be a space, which begins no body.
            return False
        self.is_in_body = True
        put_decoded(self.text, Span(visible, text.end), False)
        return not self.nesting.is_between_cells()

    cdef bint skip_comment(self) noexcept:
        cdef Cursor end = end_of_comment(self.at)
        if not end or (self.nesting.drawing and starts_with(self.at, b"<![")):  # In a drawing, CDATA is text.
            return False
        self.at = end + 1
        return True

    cdef bint read_tag(self, Cursor start, bint is_end) except -1:
        cdef Span name = Span(start, start)
        cdef Span attribute
        cdef Span value = Span(NULL, NULL)
        while not is_a(name.end[0], ENDS_NAME):
            name.end += 1
        cdef Cursor end = name.end
        while next_attribute(&end, &attribute, &value):
            pass
        if end[0] != b">":
            return False
        self.at = end + 1
        if self.blocks[(start[0] & 31) | (start[1] & 31) << 5 | (start[2] & 31) << 10] and not self.nesting.templates:
            self.text.put_byte(b" ")
        if is_end:
            return self.end_element(tag_named(name))
        return self.start_element(tag_named(name), name, end[-1] == b"/" and value.end != end)

    cdef inline bint end_element(self, Tag tag) noexcept:
        cdef bint was_in_link = self.nesting.link
        if not (self.is_in_body or self.nesting.templates):
            self.is_after_head |= tag.role == HEAD
            if tag.role in (BODY, HTML, BREAK):
                return False  # These begin the body, unless they are in a `noscript`.
        if not self.nesting.leave(tag):
            return False
        if was_in_link and not self.nesting.link and self.link_text:
            self.anchors.put(self.link_text, self.text.end)
            self.anchors.put_byte(END)
            self.link_text = NULL
        return True

    cdef inline bint start_element(self, Tag tag, Span name, bint closes_itself) except -1:
        cdef Span content = Span(self.at, self.at)
        if not (self.is_in_body or self.nesting.templates):
            self.is_in_body = not tag.flags & IN_HEAD or (tag.role == NOSCRIPT and self.is_after_head)
            if tag.role == NOSCRIPT and not self.is_in_body:
                return True  # The first element that does not belong in the head closes it.
        if not self.nesting.enter(tag, closes_itself):
            return False
        if tag.role in (FORM, BASE):
            self.form_offsets.append(name.start - 1 - self.page.start)
        elif tag.role in (INPUT, SELECT, TEXTAREA, BUTTON) and value_of(name.end, b"form").start:
            self.has_owner_attribute = True
        if tag.flags & RAW:
            content.end = self.skip_raw(tag, name)
            if not content.end:
                return False
        if tag.role == OTHER or self.nesting.templates:
            return True
        return self.add_element(tag.role, name, content)

    cdef Cursor skip_raw(self, Tag tag, Span name) noexcept:
        """Moves past the content and the end tag of a raw element. Returns the end of the content, or NULL."""
        cdef Span content, attribute, value
        content.start = self.at
        content.end = end_of_script(self.at, name) if tag.role == SCRIPT else end_of_raw(self.at, name)
        if not content.end:
            return NULL
        if self.nesting.drawing and holds(content, b"<") and not (tag.role == OTHER and is_plain_in_drawing(content)):
            return NULL
        self.at = content.end + 2 + (name.end - name.start)
        while next_attribute(&self.at, &attribute, &value):
            pass
        if self.at[0] != b">":
            return NULL
        self.at += 1
        return content.end

    cdef bint add_element(self, Role role, Span name, Span content) except -1:
        """Keeps the element if a crawl reads it. Most `meta` and `link` elements are not worth a dictionary."""
        if role == LINK:
            self.open_link(name.end)
        elif role == SCRIPT:
            return self.add_script(name, content)
        elif role == TEXTAREA:
            return self.add_textarea(content)
        elif role == TITLE:
            if self.is_in_body:
                put_decoded(self.text, content, False)
            if not self.nesting.drawing:
                put_decoded(self.scratch, content, False)
                self.elements.append(("title", {}, str_of(self.scratch.take())))
        elif role == HTML:
            for key, value in attributes_of(name.end, self.scratch).items():
                self.root_attributes.setdefault(key, value)
        elif role == RELATION:
            self.add_relation(name)
        elif role in (BASE, EMBEDDED, IFRAME) or (role == META and self.is_wanted_meta(name.end)):
            self.elements.append((str_of(name).lower(), attributes_of(name.end, self.scratch), ""))
        return True

    cdef str decoded(self, Span value):
        put_decoded(self.scratch, value, True)
        return str_of(self.scratch.take())

    cdef int open_link(self, Cursor attributes) except -1:
        """Writes the link's href and rel. Its text follows when it ends."""
        cdef Span name, value
        cdef Span href = Span(NULL, NULL)
        cdef Span rel = href
        cdef Span xlink = href
        cdef unsigned char *start = self.anchors.end
        while next_attribute(&attributes, &name, &value):
            if not href.start and is_word(name, b"href"):
                href = value
            elif not rel.start and is_word(name, b"rel"):
                rel = value
            elif not xlink.start and is_word(name, b"xlink:href"):
                xlink = value
        if not (href.start or xlink.start):
            return 0
        put_decoded(self.anchors, href if href.start else xlink, True)
        if self.anchors.end > start and start[0] == b"#":
            self.anchors.end = start
            return 0
        self.anchors.put_byte(END)
        put_decoded(self.anchors, rel, True)
        self.anchors.put_byte(END)
        self.link_text = self.text.end
        return 0

    cdef bint add_script(self, Span name, Span content) except -1:
        """Scripts are half of a page and are seldom read, so all but JSON-LD are given only by their offsets."""
        cdef Span declared = value_of(name.end, b"type")
        cdef Cursor page = self.page.start
        if self.nesting.drawing and holds(content, b"&"):
            return False
        if declared.start and "ld+json" in self.decoded(declared).lower():
            self.elements.append(("json-ld", {}, str_of(content)))
        else:
            self.scripts.append((name.end - page, content.start - page, content.end - page))
        return True

    cdef bint add_textarea(self, Span content) except -1:
        """A parser drops a line break at the start, even one that is written as a reference."""
        if starts_with(content.start, b"&#") or starts_with(content.start, b"&newline"):
            return False
        if content.start[0] == b"\r":
            content.start += 1
        if content.start[0] == b"\n":
            content.start += 1
        put_decoded(self.text, content, False)
        return True

    cdef int add_relation(self, Span name) except -1:
        cdef Span rel = value_of(name.end, b"rel")
        if is_word(rel, b"stylesheet"):
            return 0
        words = self.decoded(rel).lower().split()
        if "canonical" in words and self.is_in_head():
            self.elements.append(("canonical", attributes_of(name.end, self.scratch), ""))
        if not self.relations.isdisjoint(words):
            self.elements.append(("link", attributes_of(name.end, self.scratch), ""))
        return 0

    cdef bint is_in_head(self) noexcept:
        """Judges the tag that was just read, as `_links_of_head` in html/markup.py does."""
        if not self.body_tag:
            self.body_tag = find(self.page.start, self.page.end, b"<")
            while self.body_tag < self.page.end and strncmp(<const char *>self.body_tag, b"<body", 5):
                self.body_tag = find(self.body_tag + 1, self.page.end, b"<")
        return self.at <= self.body_tag if self.body_tag < self.page.end else not self.is_in_body

    cdef bint is_wanted_meta(self, Cursor attributes) except -1:
        cdef Span name, value
        while next_attribute(&attributes, &name, &value):
            if is_word(name, b"name") or is_word(name, b"property") or is_word(name, b"http-equiv"):
                if self.decoded(value).strip().lower() in self.meta_names:
                    return True
        return False


cdef bytes collapsed(Buffer text):
    """Makes each run of spaces and ASCII controls one space. The loop adds truth values so that it needs no branch."""
    cdef Span raw = text.take()
    cdef unsigned char *out = text.start
    cdef unsigned char byte
    cdef bint is_visible
    cdef bint was_visible = False
    while raw.start < raw.end:
        byte = raw.start[0]
        is_visible = byte > c" "
        out[0] = byte if is_visible else c" "
        out += is_visible | was_visible
        was_visible = is_visible
        raw.start += 1
    if out > text.start and not was_visible:
        out -= 1
    return bytes_of(Span(text.start, out))
