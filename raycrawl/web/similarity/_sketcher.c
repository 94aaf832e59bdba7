/* Computes the bits of a text's sketch, and the number of its features.
 *
 * sketches.py defines the sketch. It has the same function in Python, which is used where this one is not compiled.
 */
#define PY_SSIZE_T_CLEAN
#define Py_LIMITED_API 0x030B0000
#include <Python.h>
#include <stdint.h>
#include <string.h>

#if PY_BIG_ENDIAN
#error "features are read as little-endian words"
#endif

#define BITS 512
#define GAP 8
#define STRETCH 256

static PyObject *parities(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const unsigned char *padded; /* This is the text with GAP bytes of padding at each end. */
    Py_ssize_t size, features = 0;
    if (!PyArg_ParseTuple(arguments, "y#", &padded, &size)) return NULL;
    unsigned char bits[BITS / 8] = {0};
    for (Py_ssize_t at = GAP; at < size - GAP;) {
        /* An edge is a byte below '0' or from 0xE0 on, and each edge has one feature. The edges are listed first,
         * without a branch, because the processor would predict a branch on each byte wrongly at every word. */
        Py_ssize_t edges[STRETCH], count = 0, stop = Py_MIN(at + STRETCH, size - GAP);
        for (; at < stop; at++) {
            edges[count] = at;
            count += (unsigned char)(padded[at] - '0') >= 0xE0 - '0';
        }
        for (features += count; count--;) {
            uint64_t halves[2];
            memcpy(halves, padded + edges[count] - GAP, sizeof halves);
            uint64_t feature = halves[0] * 0x9E3779B97F4A7C15;
            unsigned bit = ((feature ^ feature >> 32) + halves[1]) * 0xC2B2AE3D27D4EB4F >> 55;
            bits[bit / 8] ^= 128 >> bit % 8;
        }
    }
    return Py_BuildValue("y#n", bits, (Py_ssize_t)sizeof bits, features);
}

static PyMethodDef functions[] = {{"parities", parities, METH_VARARGS, NULL}, {0}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_sketcher", .m_methods = functions};

PyMODINIT_FUNC PyInit__sketcher(void) { return PyModuleDef_Init(&definition); }
