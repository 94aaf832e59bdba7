# What the HTML Standard's parser does with each tag: its role, and its flags.

cdef enum Role:
    OTHER, LINK, PARAGRAPH, LIST_ITEM, DEFINITION, HEADING, BUTTON, INPUT, FORM, SELECT, OPTION, TEMPLATE, DRAWING, NOSCRIPT
    TABLE, ROW_GROUP, ROW, CELL, CAPTION, COLUMN
    HTML, HEAD, BODY, BREAK, TITLE, META, BASE, RELATION, EMBEDDED, SCRIPT, IFRAME, TEXTAREA, UNSUPPORTED

cdef enum:
    SPECIAL = 1
    VOID = 2
    RAW = 4  # What looks like a tag within it is text.
    ENDS_PARAGRAPH = 8
    BOUNDS_SCOPE = 16  # An end tag within it does not close what is outside it.
    LIST = 32
    HOLDS_ITEMS = 64  # It is special, and yet a list item within it closes an earlier item outside it.
    ENDS_DRAWING = 128
    HOLDS_HTML = 256  # Within a drawing, its children are HTML again.
    IN_HEAD = 512  # It does not begin the body.
    IN_TABLE = 1024  # It stays where it is if it lies between the cells of a table.

cdef struct Tag:
    uint64_t key  # This stands for the name.
    int flags
    Role role

cdef enum:
    TAG_SLOTS = 1024

cdef Tag TAGS[TAG_SLOTS]  # This is a hash table of the names that have a role or a flag.


cdef inline uint64_t key_of(Span name) noexcept:
    """A name of up to seven bytes is its own key. A longer one is hashed."""
    cdef uint64_t key = 0
    while name.start < name.end:
        key = (key * 0x9E3779B97F4A7C15ULL if key >> 48 else key << 8) + LOWER[name.start[0]]
        name.start += 1
    return key


cdef inline Tag *slot_of(uint64_t key) noexcept:
    cdef size_t slot = key * 0x9E3779B97F4A7C15ULL >> 54
    while TAGS[slot].key and TAGS[slot].key != key:
        slot = (slot + 1) % TAG_SLOTS
    return &TAGS[slot]


cdef inline Tag tag_named(Span name) noexcept:
    cdef uint64_t key = key_of(name)
    cdef Tag *slot = slot_of(key)
    return Tag(key, slot.flags, slot.role)


cdef void declare(bytes names, int flags, Role role=OTHER):
    cdef Tag *slot
    for name in names.split():
        slot = slot_of(key_of(span_of(name)))
        slot.key = key_of(span_of(name))
        slot.flags |= flags
        if role != OTHER:
            slot.role = role


declare(b"""article aside blockquote center details dir dl fieldset figcaption figure footer header hgroup main
    menu nav pre search section summary""", SPECIAL | ENDS_PARAGRAPH)
declare(b"address dialog div", SPECIAL | ENDS_PARAGRAPH | HOLDS_ITEMS)
declare(b"ol ul", SPECIAL | ENDS_PARAGRAPH | LIST)
declare(b"p", SPECIAL | ENDS_PARAGRAPH | HOLDS_ITEMS, PARAGRAPH)
declare(b"li", SPECIAL | ENDS_PARAGRAPH, LIST_ITEM)
declare(b"dd dt", SPECIAL | ENDS_PARAGRAPH, DEFINITION)
declare(b"h1 h2 h3 h4 h5 h6", SPECIAL | ENDS_PARAGRAPH, HEADING)
declare(b"form", SPECIAL | ENDS_PARAGRAPH | IN_TABLE, FORM)
declare(b"button", SPECIAL, BUTTON)
declare(b"applet marquee", SPECIAL | BOUNDS_SCOPE)
declare(b"object", SPECIAL | BOUNDS_SCOPE, EMBEDDED)
declare(b"select", SPECIAL | BOUNDS_SCOPE, SELECT)
declare(b"noscript", SPECIAL | IN_HEAD, NOSCRIPT)
declare(b"option optgroup rb rp rt rtc nobr", 0, OPTION)  # Each of these can close an element that is not special.
declare(b"a", 0, LINK)
declare(b"svg math", 0, DRAWING)
declare(b"template", IN_HEAD | IN_TABLE, TEMPLATE)
declare(b"table", SPECIAL | BOUNDS_SCOPE | IN_TABLE, TABLE)
declare(b"tbody thead tfoot", SPECIAL, ROW_GROUP)
declare(b"tr", SPECIAL, ROW)
declare(b"td th", SPECIAL | BOUNDS_SCOPE, CELL)
declare(b"caption", SPECIAL | BOUNDS_SCOPE, CAPTION)
declare(b"col colgroup", 0, COLUMN)
declare(b"br", VOID, BREAK)
declare(b"image img keygen param source track wbr", VOID)
declare(b"hr", VOID | ENDS_PARAGRAPH)
declare(b"input", VOID | IN_TABLE, INPUT)
declare(b"area embed", VOID, EMBEDDED)
declare(b"basefont bgsound", VOID | IN_HEAD)
declare(b"meta", VOID | IN_HEAD, META)
declare(b"base", VOID | IN_HEAD, BASE)
declare(b"link", VOID | IN_HEAD, RELATION)
declare(b"html", VOID | IN_HEAD, HTML)  # These three are never put on the stack.
declare(b"head", VOID | IN_HEAD, HEAD)
declare(b"body", VOID, BODY)
declare(b"script", RAW | IN_HEAD | IN_TABLE, SCRIPT)
declare(b"style", RAW | IN_HEAD | IN_TABLE)
declare(b"title", RAW | IN_HEAD | HOLDS_HTML, TITLE)
declare(b"noframes", RAW | IN_HEAD)
declare(b"noembed", RAW)
declare(b"iframe", RAW, IFRAME)
declare(b"textarea", RAW, TEXTAREA)
declare(b"frame frameset listing plaintext selectedcontent xmp", 0, UNSUPPORTED)
declare(b"foreignobject desc mi mo mn ms mtext annotation-xml", HOLDS_HTML)
declare(b"""b big blockquote body br center code dd div dl dt em embed font h1 h2 h3 h4 h5 h6 head hr i img li
    menu meta nobr ol p pre ruby s small span strong strike sub sup table tt u ul var""", ENDS_DRAWING)
