# cython: language_level=3, boundscheck=False, cdivision=True, auto_pickle=False, binding=False
"""The extension module. It is one module, because each further one would add seconds to every installation.

This code reads strangers' bytes through pointers, which nothing checks. So every loop ends either at the end of a
`Span`, or at the NUL that follows every bytes object, and every buffer says why it is large enough.
"""

cimport cython
from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.stdint cimport uint64_t
from libc.stdlib cimport free, malloc
from libc.string cimport memchr, memcmp, memcpy, memset, strchr, strlen, strncmp, strstr

include "spans.pxi"
include "references.pxi"
include "tags.pxi"
include "nesting.pxi"
include "elements.pxi"
include "scanner.pxi"
include "links.pxi"
include "content.pxi"
include "echoes.pxi"
include "sketch.pxi"
