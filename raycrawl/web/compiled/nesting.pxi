# Follows which elements are open, by the rules of the HTML Standard's tree construction (13.2.6), but builds no tree.
#
# The scanner takes a page's text in the order of its source, and a link's text from its start tag to its end tag. A
# tree gives the same unless the parser moves or copies something. It does so for text that lies between the cells of a
# table, and for a link that overlaps another element. `enter` and `leave` return False when that may happen, and the
# scanner then gives up.
#
# The stack holds only the elements that the standard calls special, because no other element changes what those do.
# While a link or a drawing (`svg` or `math`) is open, it holds every element.

cdef struct OpenElement:
    Tag tag
    int paragraph  # This is the place in the stack of the `p` that a block here would close, or NOWHERE.
    int table  # This is the place of the innermost `table`, or NOWHERE.

cdef enum:
    NOWHERE = 0  # The first place of the stack stands for the body.
    DEEPEST = 250  # This bounds the time that one tag can take.

cdef Tag IMPLIED_ROW_GROUP = tag_named(span_of(b"tbody"))
cdef Tag IMPLIED_ROW = tag_named(span_of(b"tr"))


@cython.final
cdef class Nesting:
    cdef OpenElement stack[DEEPEST + 4]  # One tag pushes at most three elements.
    cdef int top  # This is the place of the innermost open element.
    cdef int link  # These two are the places of the open link and of the outermost open drawing, or NOWHERE.
    cdef int drawing
    cdef int templates  # This counts the open `template` elements. Only drawings are followed within one.
    cdef bint template_has_link
    cdef bint has_form  # A parser ignores a `form` from here until the next `</form>`.

    cdef inline Role top_role(self) noexcept:
        return self.stack[self.top].tag.role

    cdef inline bint is_between_cells(self) noexcept:
        return self.top_role() in (TABLE, ROW_GROUP, ROW)

    cdef bint enter(self, Tag tag, bint closes_itself) noexcept:
        """Takes a start tag. A raw element is not put on the stack, and its end tag must not be passed to `leave`."""
        if tag.role == UNSUPPORTED or self.top >= DEEPEST:
            return False
        if self.drawing:
            return self.enter_in_drawing(tag, closes_itself)
        if self.templates and tag.role != DRAWING:
            return self.enter_in_template(tag)
        if not (self.templates or self.make_room_for(tag)):
            return False
        if tag.role == TEMPLATE:
            self.templates, self.template_has_link = 1, False
        elif tag.role == DRAWING:
            if not closes_itself:
                self.push(tag)
                self.drawing = self.top
        elif tag.role == LINK:
            if self.link:
                return False
            self.push(tag)
            self.link = self.top
        elif tag.role == FORM:
            if not (self.has_form or self.is_between_cells()):
                self.push(tag)
            self.has_form = True
        elif ROW_GROUP <= tag.role <= COLUMN:
            if self.stack[self.top].table and tag.role != COLUMN:
                self.push(tag)
        elif tag.flags & SPECIAL or (self.link and not tag.flags & (VOID | RAW)):
            self.push(tag)
        return True

    cdef bint leave(self, Tag tag) noexcept:
        """Takes an end tag."""
        cdef int place
        if self.drawing:
            return self.leave_in_drawing(tag)
        if self.templates:
            if tag.role == TEMPLATE:
                self.templates -= 1
            return True
        if self.stack[self.top].tag.key == tag.key and tag.role != FORM:
            return self.close(self.top) if self.top != self.link else self.close_link()
        if self.top_role() == SELECT:
            return tag.role == OPTION
        if tag.role == FORM:
            return self.leave_form()
        if tag.role == LINK:
            return not self.link or self.close_link()
        if not tag.flags & SPECIAL or tag.role == NOSCRIPT:
            # This closes no special element. But within a link it could close one outside it that the stack lacks.
            return not self.link or tag.flags & VOID
        place = self.stack[self.top].paragraph if tag.role == PARAGRAPH else self.place_in_scope(tag)
        return not place or self.close(place)

    cdef inline void push(self, Tag tag) noexcept:
        cdef OpenElement *element = &self.stack[self.top + 1]
        element[0] = self.stack[self.top]
        element.tag = tag
        self.top += 1
        if tag.role == PARAGRAPH:
            element.paragraph = self.top
        elif tag.flags & BOUNDS_SCOPE or tag.role == BUTTON:
            element.paragraph = NOWHERE
        if tag.role == TABLE:
            element.table = self.top

    cdef inline bint close(self, int place) noexcept:
        """Closes the element at this place and those within it, unless the open link is among them."""
        self.top = place - 1
        return self.link < place

    cdef bint close_link(self) noexcept:
        """The parser would copy the link into any special element that is still open within it."""
        while self.top > self.link:
            if self.stack[self.top].tag.flags & SPECIAL:
                return False
            self.top -= 1
        self.top, self.link = self.link - 1, NOWHERE
        return True

    cdef bint make_room_for(self, Tag tag) noexcept:
        """Closes the elements that this start tag ends."""
        cdef int place = NOWHERE
        if self.top_role() == SELECT:
            return tag.role in (OPTION, SCRIPT, TEMPLATE)
        if ROW_GROUP <= tag.role <= COLUMN:
            return self.make_room_in_table(tag)
        if self.is_between_cells():
            return self.close(self.stack[self.top].table) if tag.role == TABLE else tag.flags & IN_TABLE
        if tag.role in (OPTION, SELECT):
            return not self.link
        if tag.role == TABLE:  # Whether it ends a paragraph depends on the doctype.
            return not (self.link and self.stack[self.top].paragraph)
        if tag.role == FORM and self.has_form:
            return True
        if tag.role == BUTTON:
            place = self.place_in_scope(tag)
        elif tag.role in (LIST_ITEM, DEFINITION):
            place = self.place_of_earlier_item(tag.role)
        if place and not self.close(place):
            return False
        place = self.stack[self.top].paragraph if tag.flags & ENDS_PARAGRAPH else NOWHERE
        if place and not self.close(place):
            return False
        # One heading ends another only if no element lies between them, and the stack may lack that element.
        return not (tag.role == HEADING and self.top_role() == HEADING)

    cdef bint make_room_in_table(self, Tag tag) noexcept:
        """Leaves the parent of this part of a table on top, and supplies a `tbody` or a `tr` that the page left out."""
        cdef int parent = self.stack[self.top].table
        if not parent:
            return True
        if tag.role in (ROW, CELL) and parent < self.top and self.stack[parent + 1].tag.role == ROW_GROUP:
            parent += 1
            if tag.role == CELL and parent < self.top:
                parent += 1
        if not self.close(parent + 1):
            return False
        if tag.role in (ROW, CELL) and self.top_role() == TABLE:
            self.push(IMPLIED_ROW_GROUP)
        if tag.role == CELL and self.top_role() == ROW_GROUP:
            self.push(IMPLIED_ROW)
        return True

    cdef int place_in_scope(self, Tag tag) noexcept:
        """The place of the element that an end tag of this name closes, or NOWHERE."""
        cdef int place = self.top
        cdef Tag other
        cdef bint is_of_table = TABLE <= tag.role <= CAPTION
        while place:
            other = self.stack[place].tag
            if other.key == tag.key or (other.role == HEADING and tag.role == HEADING):
                return place
            if other.role == TABLE or (other.flags & BOUNDS_SCOPE and not is_of_table):
                break
            if other.flags & LIST and tag.role == LIST_ITEM:
                break
            place -= 1
        return NOWHERE

    cdef int place_of_earlier_item(self, Role role) noexcept:
        cdef int place = self.top
        while place and self.stack[place].tag.role != role:
            if self.stack[place].tag.flags & (SPECIAL | HOLDS_ITEMS) == SPECIAL:
                return NOWHERE
            place -= 1
        return place

    cdef bint leave_form(self) noexcept:
        """`</form>` takes the form out of the stack, and leaves open what is within it."""
        cdef int place = self.top
        cdef int top = self.top
        if not self.has_form:
            return True
        self.has_form = False
        while place and self.stack[place].tag.role != FORM and not self.stack[place].tag.flags & BOUNDS_SCOPE:
            place -= 1
        if self.stack[place].tag.role != FORM:
            return True
        if self.top_role() in (PARAGRAPH, LIST_ITEM, DEFINITION) or (self.link and place != top):
            return False
        self.top = place - 1
        for place in range(place + 1, top + 1):
            self.push(self.stack[place].tag)
        return True

    cdef bint enter_in_template(self, Tag tag) noexcept:
        """A link is copied out of its template if an element such as `object` is left open within it."""
        if tag.role == TEMPLATE:
            self.templates += 1
        self.template_has_link |= tag.role == LINK
        return tag.role != COLUMN and not (self.template_has_link and tag.flags & BOUNDS_SCOPE)

    cdef bint enter_in_drawing(self, Tag tag, bint closes_itself) noexcept:
        if tag.flags & ENDS_DRAWING or self.stack[self.top].tag.flags & HOLDS_HTML:
            return False
        if tag.flags & RAW:
            return tag.flags & IN_HEAD and not closes_itself
        if tag.role == LINK and (self.link or closes_itself):
            return False
        if not closes_itself:
            self.push(tag)
            if tag.role == LINK:
                self.link = self.top
        return tag.role in (OTHER, LINK, DRAWING)

    cdef bint leave_in_drawing(self, Tag tag) noexcept:
        cdef int place = self.top
        while place >= self.drawing and self.stack[place].tag.key != tag.key:
            place -= 1
        if place < self.drawing:
            return False
        if place == self.link:
            self.link = NOWHERE
        if place == self.drawing:
            self.drawing = NOWHERE
        return self.close(place)
