# Computes the bits of a text's sketch. similarity/sketches.py defines the sketch.

cdef extern from *:
    """
    #if PY_BIG_ENDIAN
    #error "the features of a sketch are read as little-endian words"
    #endif
    """

cdef enum:
    SKETCH_BYTES = 64
    PADDING = 8
    STRETCH = 256


def parities(bytes padded not None):
    cdef Cursor text = padded
    cdef Py_ssize_t at = PADDING
    cdef Py_ssize_t end = len(padded) - PADDING
    cdef Py_ssize_t features = 0
    cdef Py_ssize_t count, stop, edge
    cdef Py_ssize_t edges[STRETCH]
    cdef uint64_t halves[2]
    cdef uint64_t feature
    cdef unsigned char bits[SKETCH_BYTES]
    memset(bits, 0, SKETCH_BYTES)
    while at < end:
        # The edges are listed first, without a branch, because the processor would predict one wrongly at every word.
        count, stop = 0, min(at + STRETCH, end)
        while at < stop:
            edges[count] = at
            count += <unsigned char>(text[at] - c"0") >= 0xE0 - c"0"
            at += 1
        features += count
        for edge in edges[:count]:
            memcpy(halves, text + edge - PADDING, sizeof(halves))
            feature = halves[0] * 0x9E3779B97F4A7C15ULL
            feature = ((feature ^ feature >> 32) + halves[1]) * 0xC2B2AE3D27D4EB4FULL >> 55
            bits[feature // 8] ^= 128 >> feature % 8
    return bytes_of(Span(&bits[0], &bits[0] + SKETCH_BYTES)), features
