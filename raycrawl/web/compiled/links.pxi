# Turns a page's references into its links. Both are columns, and a repeated link is merged with its first mention.
#
# Nearly all references are plain: the URL Standard would change nothing in them, so they are joined to the base as they
# are. Every other reference goes to the caller's `resolve`, and so to Ada.

cdef enum:
    LONGEST_ANCHOR_TEXT = 300

cdef enum Joined:
    PLAIN, NO_WEB_URL, NOT_PLAIN


def merged_links(bytes references not None, bytes folder not None, resolve):
    cdef Span rest = span_of(references)
    cdef Span href, rel, text
    cdef Span base = span_of(folder)
    # A URL is a part of the folder, a reference and a slash.
    cdef Buffer scratch = Buffer(len(folder) + len(references) + 1)
    cdef dict texts = {}
    cdef set nofollow = set()
    cdef Py_ssize_t found = 0
    cdef Py_ssize_t invalid = 0
    cdef Joined joined
    while rest.start < rest.end:
        href = next_value(&rest)
        rel = next_value(&rest)
        text = next_value(&rest)
        found += 1
        href.end = find(href.start, href.end, b"#")
        if href.start == href.end:
            continue
        joined = put_joined(scratch, base, href)
        target = bytes_of(scratch.take())
        if joined == NOT_PLAIN and (resolved := resolve(str_of(href))) is not None:
            target = resolved.encode()
        elif joined != PLAIN:
            invalid += 1
            continue
        earlier_text = texts.get(target)
        if rel.start < rel.end and "nofollow" in str_of(rel).lower().replace(",", " ").split():
            if earlier_text is None:
                nofollow.add(target)
        elif earlier_text is not None:
            nofollow.discard(target)
        if not earlier_text:
            texts[target] = anchor_text(text, scratch)
    targets, anchor_texts = b"\xff".join([*texts, b""]), b"\xff".join([*texts.values(), b""])
    return targets, anchor_texts, len(texts), {target.decode() for target in nofollow}, found, invalid


def stretches_by_origin(bytes targets not None):
    cdef Span rest = span_of(targets)
    cdef Span url, origin
    cdef Cursor start
    cdef list stretches = []
    while rest.start < rest.end:
        start = rest.start
        url = next_value(&rest)
        origin = Span(start, find(min(start + 8, url.end), url.end, b"/"))
        while rest.end - rest.start > origin.end - start and not memcmp(rest.start, start, origin.end - start + 1):
            next_value(&rest)
        stretches.append((bytes_of(Span(start, rest.start)), bytes_of(origin)))
    return stretches


cdef inline Span next_value(Span *column) noexcept:
    cdef Span value = Span(column.start, find(column.start, column.end, END))
    column.start = value.end + 1 if value.end < column.end else value.end
    return value


cdef bytes anchor_text(Span text, Buffer scratch):
    cdef Cursor at = skip(text.start, text.end, PYTHON_SPACE)
    while at < text.end and scratch.end - scratch.start < LONGEST_ANCHOR_TEXT:
        if at[0] >= 0x80:  # Unicode has further spaces, and the limit is in characters.
            scratch.take()
            return " ".join(str_of(text).split(None, LONGEST_ANCHOR_TEXT))[:LONGEST_ANCHOR_TEXT].encode()
        if not is_a(at[0], PYTHON_SPACE):
            scratch.put_byte(at[0])
            at += 1
            continue
        at = skip(at, text.end, PYTHON_SPACE)
        if at < text.end and at[0] >= 0x80:
            continue
        if at < text.end:
            scratch.put_byte(b" ")
    return bytes_of(scratch.take())


cdef Joined put_joined(Buffer out, Span folder, Span reference) noexcept:
    """Writes the URL of a plain reference. `folder` is empty if only absolute references may be joined."""
    cdef Cursor at = skip(reference.start, reference.end, SPACE)
    cdef Cursor end = reference.end
    while end > at and is_a(end[-1], SPACE):
        end -= 1
    if at == end:
        return NOT_PLAIN
    cdef Span scheme = Span(at, skip(at, end, IN_SCHEME))
    if scheme.end < end and scheme.end[0] == b":":
        if not (is_word(scheme, b"https") or is_word(scheme, b"http")):
            return NO_WEB_URL if is_a(at[0], LETTER) else NOT_PLAIN
        out.put_lower_case(Span(at, scheme.end + 1))
        return put_host_and_path(out, scheme.end + 1, end)
    if folder.start == folder.end:
        return NOT_PLAIN
    cdef Cursor after_scheme = min(find(folder.start, folder.end, b":") + 1, folder.end)
    cdef Cursor root = find(min(after_scheme + 2, folder.end), folder.end, b"/")
    if end - at >= 2 and starts_with(at, b"//"):
        out.put(folder.start, after_scheme)
        return put_host_and_path(out, at, end)
    if at[0] == b"/":
        out.put(folder.start, root)
        return put_path(out, at, end)
    if at[0] == b"?":
        return NOT_PLAIN
    if end - at >= 2 and starts_with(at, b"./"):
        at += 2
    while end - at >= 3 and starts_with(at, b"../"):
        at += 3
        if folder.end - root > 1:
            folder.end -= 1
            while folder.end[-1] != b"/":  # The slash at `root` ends this loop.
                folder.end -= 1
    out.put(folder.start, folder.end)
    return put_path(out, at, end)


cdef Joined put_host_and_path(Buffer out, Cursor at, Cursor end) noexcept:
    """`at` is at the two slashes before the host. An address, a port and an international name are not plain."""
    if end - at < 3 or not starts_with(at, b"//"):
        return NOT_PLAIN
    cdef Cursor host_end = skip(at + 2, end, IN_HOST)
    cdef Cursor label = at + 2
    cdef Cursor dot = at + 1
    while dot < host_end:
        label = dot + 1
        if label == host_end or starts_with(label, b"xn--"):
            return NOT_PLAIN
        dot = find(label, host_end, b".")
    if not is_a(label[0], LETTER) or (host_end < end and host_end[0] not in b"/?"):
        return NOT_PLAIN
    out.put(at, host_end)
    if host_end == end or host_end[0] == b"?":
        out.put_byte(b"/")
    return put_path(out, host_end, end)


cdef Joined put_path(Buffer out, Cursor start, Cursor end) noexcept:
    """Writes a path and a query, unless they have a byte to escape or a segment that may be `.` or `..`."""
    cdef Cursor path_end = skip(start, end, IN_PATH)
    cdef Cursor segment = start
    while segment < path_end:
        if segment[0] == b"." or starts_with(segment, b"%2e"):
            return NOT_PLAIN
        segment = find(segment, path_end, b"/") + 1
    if path_end < end and (path_end[0] != b"?" or skip(path_end, end, IN_QUERY) < end):
        return NOT_PLAIN
    out.put(start, end)
    return PLAIN
