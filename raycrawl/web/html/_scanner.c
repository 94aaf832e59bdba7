/* Reads the text, anchors and metadata of plain HTML in one pass. It follows the HTML Standard's tokenizer, and builds
 * no tree. markup.py calls it, and describes the result.
 *
 * - Where only a tree could settle what the markup means, the scanner gives up and returns None. Lexbor then reads
 *   the page.
 * - It gives up on any page with a NUL byte. So the NUL that ends every bytes object can end every loop.
 * - No byte is read more than a few times, so the time is linear.
 * - A character reference at most doubles in length when it is decoded. The size of the buffer relies on this.
 */
#define PY_SSIZE_T_CLEAN
#define Py_LIMITED_API 0x030B0000
#include <Python.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define KINDS (1 << 15) /* This is the size of the table KINDS in tags.py, and BLOCK is one of its values. */
#define BLOCK 1
#define LONGEST_NAME 32
#define LONGEST_NAME_WITHOUT_SEMICOLON 6

#define IS_SPACE(c) ((c) == ' ' || (c) == '\n' || (c) == '\t' || (c) == '\r' || (c) == '\f')
#define IS_LETTER(c) ((unsigned char)(((c) | 32) - 'a') < 26)
#define IS_DIGIT(c) ((unsigned char)((c) - '0') < 10)
#define ENDS_NAME(c) (!(c) || (c) == '>' || (c) == '/' || IS_SPACE(c))
#define IS(span, word) ((span).end - (span).start == sizeof(word) - 1 && is_word((span).start, word, sizeof(word) - 1))

typedef struct { const char *start, *end; } Span;

/* The state of one scan. `at` is the next byte to read, and `body_tag` is the first `<body`, if there is one. */
typedef struct {
    const char *page, *at, *body_tag, *kinds;
    PyObject *references, *anchors, *elements, *form_offsets, *mentions;
    char *text, *written; /* The page's text lies between these. Attributes are decoded in the space after it. */
    char *anchor_text;    /* The text of the open anchor starts here. It is NULL if no anchor is open. */
    Span href, rel;
    int templates, foreign; /* These count the open `template` elements, and the open `svg` and `math` ones. */
    bool is_in_body;
} Scan;

/* The functions that read markup return false or NULL to give up on the page, or when they have set an exception. */

static inline bool is_word(const char *given, const char *word, size_t length) {
    for (size_t i = 0; i < length; i++)
        if ((given[i] | 32) != word[i]) return false;
    return true;
}

/* Writes a numeric character reference in UTF-8. Each `put_` function returns the new end of the output. */
static char *put_number(const char **at, char *out) {
    const char *digits = *at + 2;
    int base = (*digits | 32) == 'x' ? (digits++, 16) : 10;
    size_t length = strspn(digits, base == 16 ? "0123456789abcdefABCDEF" : "0123456789");
    if (!length) return *out = *(*at)++, out + 1;
    unsigned long c = length <= 7 && digits[length] == ';' ? strtoul(digits, NULL, base) : 0;
    if (!c || (c >= 0x80 && c < 0xA0) || (c >= 0xD800 && c < 0xE000) || c > 0x10FFFF) return NULL;
    int more = (c >= 0x80) + (c >= 0x800) + (c >= 0x10000);
    *out++ = "\x00\xC0\xE0\xF0"[more] | c >> 6 * more;
    while (more--) *out++ = 0x80 | (c >> 6 * more & 0x3F);
    *at = digits + length + 1;
    return out;
}

static char *put_reference(Scan *scan, const char **at, char *out, bool is_attribute) {
    const char *name = *at + 1;
    if (*name == '#') return put_number(at, out);
    int length = 0;
    while (length < LONGEST_NAME && (IS_LETTER(name[length]) || IS_DIGIT(name[length]))) length++;
    for (length += name[length] == ';'; length >= 2; length--) {
        bool is_closed = name[length - 1] == ';';
        if (!is_closed && length > LONGEST_NAME_WITHOUT_SEMICOLON) continue;
        PyObject *key = PyBytes_FromStringAndSize(name, length);
        if (!key) return NULL;
        PyObject *meaning = PyDict_GetItem(scan->references, key);
        Py_DECREF(key);
        if (!meaning) continue;
        char next = name[length];
        /* In an attribute, the `&copy` of `?a&copy=1` is not a reference. */
        if (is_attribute && !is_closed && (next == '=' || IS_LETTER(next) || IS_DIGIT(next))) break;
        Py_ssize_t size = PyBytes_Size(meaning);
        if (size < 0 || size > 2 * length) return NULL;
        *at = name + length;
        return (char *)memcpy(out, PyBytes_AsString(meaning), size) + size;
    }
    return *out = *(*at)++, out + 1;
}

/* Writes a span with its character references decoded. A reference cannot run past the end of the span, because a span
 * ends at a quote, a space or an angle bracket. */
static char *put_decoded(Scan *scan, Span span, char *out, bool is_attribute) {
    while (out && span.start < span.end) {
        const char *mark = memchr(span.start, '&', span.end - span.start);
        size_t plain = (mark ? mark : span.end) - span.start;
        out = (char *)memcpy(out, span.start, plain) + plain;
        span.start += plain;
        if (mark) out = put_reference(scan, &span.start, out, is_attribute);
    }
    return out;
}

static PyObject *string_of(const char *start, const char *end) {
    return end ? PyUnicode_DecodeUTF8(start, end - start, "replace") : NULL;
}

static PyObject *decoded(Scan *scan, Span span, bool is_attribute) {
    return string_of(scan->written, put_decoded(scan, span, scan->written, is_attribute));
}

static PyObject *lower_case(Scan *scan, Span name) {
    char *out = scan->written;
    for (const char *c = name.start; c < name.end; c++) *out++ = IS_LETTER(*c) ? *c | 32 : *c;
    return string_of(scan->written, out);
}

/* Appends a tuple of three objects, and steals the references to them. If one is NULL, the later ones must be too. */
static bool append(PyObject *list, PyObject *first, PyObject *second, PyObject *third) {
    PyObject *item = third ? PyTuple_Pack(3, first, second, third) : NULL;
    bool is_done = item && PyList_Append(list, item) == 0;
    Py_XDECREF(item), Py_XDECREF(first), Py_XDECREF(second), Py_XDECREF(third);
    return is_done;
}

static bool add_text(Scan *scan, Span text) {
    if (scan->templates) return true;
    for (const char *c = text.start; !scan->is_in_body && c < text.end; c++) scan->is_in_body = !IS_SPACE(*c);
    return (scan->written = put_decoded(scan, text, scan->written, false)) != NULL;
}

/* Reads the next attribute of a tag. Returns false at the end of the tag or of the page. */
static inline bool next_attribute(const char **at, Span *name, Span *value) {
    const char *c = *at;
    while (IS_SPACE(*c) || *c == '/') c++;
    if (!*c || *c == '>') return *at = c, false;
    for (name->start = c++; !ENDS_NAME(*c) && *c != '='; c++) {}
    for (name->end = c; IS_SPACE(*c); c++) {}
    value->start = value->end = c;
    if (*c == '=') {
        for (c++; IS_SPACE(*c); c++) {}
        if (*c == '"' || *c == '\'') {
            const char *closing = strchr(c + 1, *c);
            if (!closing) return *at = c + strlen(c), false;
            *value = (Span){c + 1, closing};
            return *at = closing + 1, true;
        }
        for (value->start = c; *c && *c != '>' && !IS_SPACE(*c); c++) {}
        value->end = c;
    }
    return *at = c, true;
}

static bool add_element_as(Scan *scan, Span label_text, Span tag, Span content) {
    if (scan->templates) return true;
    PyObject *attributes = PyDict_New();
    Span name, value;
    for (const char *at = tag.end; attributes && next_attribute(&at, &name, &value);) {
        PyObject *key = lower_case(scan, name), *text = key ? decoded(scan, value, true) : NULL;
        if (!text || (!PyDict_GetItem(attributes, key) && PyDict_SetItem(attributes, key, text))) Py_CLEAR(attributes);
        Py_XDECREF(key), Py_XDECREF(text);
    }
    if (!attributes) return false;
    PyObject *label = lower_case(scan, label_text), *text = NULL;
    if (label) text = IS(tag, "title") ? decoded(scan, content, false) : string_of(content.start, content.end);
    return append(scan->elements, label, attributes, text);
}

static bool add_element(Scan *scan, Span tag, Span content) { return add_element_as(scan, tag, tag, content); }

/* Whether the value holds the word, or holds a character reference that could be a part of it. */
static bool may_say(Span value, const char *word) {
    size_t length = strlen(word);
    for (const char *c = value.start; c < value.end; c++)
        if (*c == '&' || ((size_t)(value.end - c) >= length && is_word(c, word, length))) return true;
    return false;
}

/* Most `link` elements name a style sheet or the like. Those are skipped, since a dictionary for each is slow. */
static bool add_link(Scan *scan, Span tag) {
    static const char canonical[] = "canonical";
    Span name, rel, nothing = {scan->at, scan->at};
    const char *at = tag.end;
    do {
        if (!next_attribute(&at, &name, &rel)) return true;
    } while (!IS(name, "rel"));
    if (IS(rel, "stylesheet") || IS(rel, "preload") || IS(rel, "preconnect") || IS(rel, "dns-prefetch")) return true;
    bool is_in_head = scan->body_tag ? tag.start < scan->body_tag : !scan->is_in_body;
    if (is_in_head && may_say(rel, canonical)
        && !add_element_as(scan, (Span){canonical, canonical + strlen(canonical)}, tag, nothing))
        return false;
    return IS(rel, "canonical") || add_element(scan, tag, nothing);
}

static bool open_anchor(Scan *scan, Span tag) {
    if (scan->anchor_text) return false;
    scan->anchor_text = scan->written;
    scan->href = scan->rel = (Span){NULL, NULL};
    Span name, value, xlink = {NULL, NULL};
    for (const char *at = tag.end; next_attribute(&at, &name, &value);) {
        if (!scan->href.start && IS(name, "href")) scan->href = value;
        if (!scan->rel.start && IS(name, "rel")) scan->rel = value;
        if (!xlink.start && IS(name, "xlink:href")) xlink = value;
    }
    if (!scan->href.start) scan->href = xlink;
    return true;
}

static bool has_word(const char *start, const char *end) {
    while (start < end && !IS_LETTER(*start) && !IS_DIGIT(*start)) start++;
    return start < end;
}

/* An index may link to one page a thousand times. After an anchor with a text and no rel, later anchors to the same
 * target can add nothing. So that anchor is kept in `mentions`, and is appended again in place of each later one. */
static bool close_anchor(Scan *scan) {
    const char *text = scan->anchor_text, *start = scan->href.start, *end = start;
    scan->anchor_text = NULL;
    if (!text || !start || *start == '#') return true;
    for (bool has_reference = false; end < scan->href.end && (*end != '#' || has_reference); end++)
        has_reference |= *end == '&';
    PyObject *key = PyBytes_FromStringAndSize(start, end - start);
    if (!key) return false;
    PyObject *earlier = PyDict_GetItem(scan->mentions, key);
    bool is_done = earlier && PyList_Append(scan->anchors, earlier) == 0;
    if (!earlier) {
        PyObject *href = decoded(scan, scan->href, true), *rel = href ? decoded(scan, scan->rel, true) : NULL;
        is_done = append(scan->anchors, href, rel, rel ? string_of(text, scan->written) : NULL);
        Py_ssize_t last = PyList_Size(scan->anchors) - 1;
        if (is_done && !scan->rel.start && has_word(text, scan->written))
            is_done = PyDict_SetItem(scan->mentions, key, PyList_GetItem(scan->anchors, last)) == 0;
    }
    Py_DECREF(key);
    return is_done;
}

/* Reads the content of an element such as `script`, within which what looks like a tag is text. */
static bool read_raw(Scan *scan, Span tag) {
    size_t length = tag.end - tag.start;
    Span content = {scan->at, scan->at};
    bool has_markup = false, has_comment = false;
    for (; (content.end = strchr(content.end, '<')); content.end++, has_markup = true) {
        const char *c = content.end + 1;
        if (*c == '/' && !strncasecmp(c + 1, tag.start, length) && ENDS_NAME(c[1 + length])) break;
        has_comment |= !strncmp(c, "!--", 3);
        /* After `<!--` and then `<script`, the next end tag may not end the element. */
        if (has_comment && !strncasecmp(c, "script", 6)) return false;
    }
    if (!content.end || (scan->foreign && (has_markup || scan->at[-2] == '/'))) return false;
    scan->at = content.end;
    if (IS(tag, "textarea")) return add_text(scan, content);
    if (IS(tag, "title"))
        return (!scan->is_in_body || add_text(scan, content)) && (scan->foreign || add_element(scan, tag, content));
    return !(IS(tag, "script") || IS(tag, "iframe")) || add_element(scan, tag, content);
}

static bool add_form_offset(Scan *scan, Span tag) {
    PyObject *offset = PyLong_FromSsize_t(tag.start - 1 - scan->page);
    bool is_done = offset && PyList_Append(scan->form_offsets, offset) == 0;
    Py_XDECREF(offset);
    return is_done;
}

static bool start_tag(Scan *scan, Span tag) {
    Span nothing = {scan->at, scan->at};
    if ((IS(tag, "form") || IS(tag, "base")) && !add_form_offset(scan, tag)) return false;
    if (IS(tag, "template")) return scan->templates++, !scan->foreign;
    if (IS(tag, "meta") || IS(tag, "base") || IS(tag, "html")) return !scan->foreign && add_element(scan, tag, nothing);
    if (IS(tag, "link")) return add_link(scan, tag);
    if (IS(tag, "script") || IS(tag, "style") || IS(tag, "title") || IS(tag, "noframes")) return read_raw(scan, tag);
    scan->is_in_body |= !(scan->templates || IS(tag, "head") || IS(tag, "noscript"));
    if (IS(tag, "a")) return scan->templates || open_anchor(scan, tag);
    if (IS(tag, "area") || IS(tag, "object") || IS(tag, "embed")) return add_element(scan, tag, nothing);
    if (IS(tag, "iframe") || IS(tag, "textarea") || IS(tag, "noembed")) return read_raw(scan, tag);
    if (IS(tag, "svg") || IS(tag, "math")) scan->foreign += scan->at[-2] != '/';
    return !(IS(tag, "frameset") || IS(tag, "frame") || IS(tag, "xmp") || IS(tag, "plaintext"));
}

static bool end_tag(Scan *scan, Span tag) {
    if (IS(tag, "a")) return scan->templates || close_anchor(scan);
    if (IS(tag, "template")) scan->templates -= scan->templates > 0;
    if (IS(tag, "svg") || IS(tag, "math")) scan->foreign -= scan->foreign > 0;
    return true;
}

static bool read_tag(Scan *scan, bool is_end) {
    Span tag = {scan->at + 1 + is_end, NULL}, name, value;
    for (tag.end = tag.start; !ENDS_NAME(*tag.end); tag.end++) {}
    for (scan->at = tag.end; next_attribute(&scan->at, &name, &value);) {}
    if (!*scan->at++) return false;
    if (scan->kinds[(tag.start[0] & 31) | (tag.start[1] & 31) << 5 | (tag.start[2] & 31) << 10] == BLOCK) {
        if (scan->foreign) return false; /* A block may end the open `svg` or `math` element. */
        if (!scan->templates) *scan->written++ = '\n';
    }
    return is_end ? end_tag(scan, tag) : start_tag(scan, tag);
}

static bool skip_comment(Scan *scan) {
    const char *start = scan->at, *end = strchr(start, '>');
    if (!strncmp(start, "<!--", 4)) {
        while (end && !(end[-1] == '-' && end[-2] == '-') && !(end >= start + 7 && !strncmp(end - 3, "--!", 3)))
            end = strchr(end + 1, '>');
    } else if (scan->foreign) {
        return false; /* In SVG and MathML, this may be a CDATA section, which is text. */
    }
    return end && (scan->at = end + 1);
}

static bool read_page(Scan *scan) {
    for (bool is_sure = true; is_sure;) {
        const char *c = scan->at;
        if (!*c) return !(scan->anchor_text || scan->foreign || scan->templates);
        if (*c == '<' && (IS_LETTER(c[1]) || (c[1] == '/' && IS_LETTER(c[2])))) {
            is_sure = read_tag(scan, c[1] == '/');
        } else if (*c == '<' && (c[1] == '!' || c[1] == '?' || c[1] == '/')) {
            is_sure = skip_comment(scan);
        } else {
            const char *next = strchr(c + 1, '<');
            scan->at = next ? next : c + strlen(c);
            is_sure = add_text(scan, (Span){c, scan->at});
        }
    }
    return false;
}

/* Makes each run of spaces and ASCII controls one space. The loop adds booleans so that it needs no branch. */
static PyObject *collapsed(char *text, const char *end) {
    char *out = text;
    bool was_visible = false;
    for (const char *c = text; c < end; c++) {
        bool is_visible = (unsigned char)*c > ' ';
        *out = is_visible ? *c : ' ';
        out += is_visible | was_visible;
        was_visible = is_visible;
    }
    return PyBytes_FromStringAndSize(text, out - text - (out > text && !was_visible));
}

static PyObject *scan_html(PyObject *Py_UNUSED(module), PyObject *arguments) {
    Scan scan = {0};
    PyObject *html, *answer = NULL;
    Py_ssize_t kinds;
    if (!PyArg_ParseTuple(arguments, "Sy#O!", &html, &scan.kinds, &kinds, &PyDict_Type, &scan.references)) return NULL;
    size_t size = PyBytes_Size(html);
    scan.page = scan.at = PyBytes_AsString(html);
    if (kinds != KINDS || strlen(scan.at) != size) Py_RETURN_NONE;
    scan.body_tag = strstr(scan.at, "<body");
    /* The decoded text may take twice the size of the page, and one decoded attribute as much again. */
    scan.written = scan.text = malloc(4 * size + 1);
    if (!scan.text) return PyErr_NoMemory();
    if ((scan.anchors = PyList_New(0)) && (scan.elements = PyList_New(0)) && (scan.mentions = PyDict_New())
        && (scan.form_offsets = PyList_New(0)) && read_page(&scan))
        answer = Py_BuildValue(
            "NOOO", collapsed(scan.text, scan.written), scan.anchors, scan.elements, scan.form_offsets);
    free(scan.text);
    Py_XDECREF(scan.anchors), Py_XDECREF(scan.elements), Py_XDECREF(scan.form_offsets), Py_XDECREF(scan.mentions);
    return answer || PyErr_Occurred() ? answer : Py_NewRef(Py_None);
}

static PyMethodDef functions[] = {{"scan", scan_html, METH_VARARGS, NULL}, {0}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_scanner", .m_methods = functions};

PyMODINIT_FUNC PyInit__scanner(void) { return PyModuleDef_Init(&definition); }
