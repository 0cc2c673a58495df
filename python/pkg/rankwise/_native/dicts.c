/* Dicts of plain keys and numbers, to and from the buffers of Arrow columns. */
#include "native.h"

#include <string.h>

enum { SIGNAL_EVERY = 1 << 16, BATCH = 128 };

typedef union {
    int64_t integer;
    double real;
} word;

/* Subclasses, such as bool, are not plain: they would come back as another type. */
static int read_integer(PyObject *object, int64_t *integer) {
    int overflow = 1;
    if (PyLong_CheckExact(object))
        *integer = PyLong_AsLongLongAndOverflow(object, &overflow);
    return !overflow;
}

static int read_real(PyObject *object, double *real) {
    if (!PyFloat_CheckExact(object))
        return 0;
    *real = PyFloat_AsDouble(object);
    return 1;
}

/* Appends a string at offsets[0] and sets offsets[1]. Returns 0 if it is not plain, or with an exception. */
static int read_string(PyObject *object, PyObject *text, int64_t *offsets) {
    Py_ssize_t length;
    const char *utf8 = PyUnicode_CheckExact(object) ? PyUnicode_AsUTF8AndSize(object, &length) : NULL;
    if (!utf8) {
        if (PyErr_ExceptionMatches(PyExc_UnicodeEncodeError)) /* a lone surrogate */
            PyErr_Clear();
        return 0;
    }
    offsets[1] = offsets[0] + length;
    if (offsets[1] > PyByteArray_Size(text) && PyByteArray_Resize(text, 2 * offsets[1]) < 0)
        return 0;
    memcpy(PyByteArray_AsString(text) + offsets[0], utf8, (size_t)length);
    return 1;
}

/* Returns whether all n entries were plain, and like the first. */
static int read_entries(PyObject *entries, Py_ssize_t n, int64_t *keys, PyObject *text, word *values, int reals) {
    PyObject *key, *value;
    Py_ssize_t position = 0, i = 0;
    keys[0] = 0;
    for (; i < n && PyDict_Next(entries, &position, &key, &value); i++) {
        if (!(text ? read_string(key, text, &keys[i]) : read_integer(key, &keys[i])) ||
            !(reals ? read_real(value, &values[i].real) : read_integer(value, &values[i].integer)))
            return 0;
        if (i % SIGNAL_EVERY == 0 && PyErr_CheckSignals() < 0)
            return 0;
    }
    return i == n;
}

/* Gives (keys, text, values, whether the values are floats). For string keys, keys holds their
 * offsets in text; for integer keys, text is None. An empty or other dict gives None. */
PyObject *dict_to_columns(PyObject *module, PyObject *entries) {
    PyObject *key, *value, *result = NULL;
    Py_ssize_t position = 0, n = PyDict_Size(entries);
    if (n < 0)
        return NULL;
    if (!PyDict_Next(entries, &position, &key, &value))
        Py_RETURN_NONE;
    int strings = PyUnicode_CheckExact(key), reals = PyFloat_CheckExact(value);
    PyObject *keys = PyByteArray_FromStringAndSize(NULL, (n + strings) * (Py_ssize_t)sizeof(int64_t));
    PyObject *values = keys ? PyByteArray_FromStringAndSize(NULL, n * (Py_ssize_t)sizeof(word)) : NULL;
    PyObject *text = values && strings ? PyByteArray_FromStringAndSize(NULL, 16 * n) : NULL;
    if (!PyErr_Occurred() &&
        read_entries(entries, n, (int64_t *)PyByteArray_AsString(keys), text, (word *)PyByteArray_AsString(values), reals))
        result = Py_BuildValue("OOOO", keys, text ? text : Py_None, values, reals ? Py_True : Py_False);
    Py_XDECREF(keys);
    Py_XDECREF(values);
    Py_XDECREF(text);
    return result || PyErr_Occurred() ? result : Py_NewRef(Py_None);
}

typedef struct {
    const int64_t *keys;
    const char *text;
    const word *values;
    int reals;
} columns;

/* Inserting into a large dict is mostly waiting for memory. In loops that do nothing else, several
 * of those waits overlap, so the objects are made, looked up and inserted a batch at a time. */
static int add_batch(PyObject *entries, const columns *c, Py_ssize_t first, int n) {
    PyObject *keys[BATCH] = {0}, *values[BATCH] = {0};
    int ok = 1;
    for (int i = 0; ok && i < n; i++) {
        const int64_t *key = &c->keys[first + i];
        word value = c->values[first + i];
        keys[i] = c->text ? PyUnicode_FromStringAndSize(c->text + key[0], key[1] - key[0]) : PyLong_FromLongLong(*key);
        values[i] = c->reals ? PyFloat_FromDouble(value.real) : PyLong_FromLongLong(value.integer);
        ok = keys[i] && values[i] && (!c->text || PyObject_Hash(keys[i]) != -1);
    }
    for (int i = 0; ok && c->text && i < n; i++)
        ok = PyDict_Contains(entries, keys[i]) >= 0;
    for (int i = 0; ok && i < n; i++)
        ok = PyDict_SetItem(entries, keys[i], values[i]) == 0;
    for (int i = 0; i < n; i++) {
        Py_XDECREF(keys[i]);
        Py_XDECREF(values[i]);
    }
    return ok ? PyErr_CheckSignals() : -1;
}

/* Takes (n, keys, text, values, whether the values are floats), with buffers as dict_to_columns gives them. */
PyObject *columns_to_dict(PyObject *module, PyObject *args) {
    Py_ssize_t n;
    Py_buffer keys, text, values;
    int reals;
    if (!PyArg_ParseTuple(args, "ny*z*y*p", &n, &keys, &text, &values, &reals))
        return NULL;
    PyObject *entries = PyDict_New();
    columns c = {keys.buf, text.buf, values.buf, reals};
    for (Py_ssize_t first = 0; entries && first < n; first += BATCH)
        if (add_batch(entries, &c, first, n - first < BATCH ? (int)(n - first) : BATCH) < 0)
            Py_CLEAR(entries);
    PyBuffer_Release(&keys);
    PyBuffer_Release(&text);
    PyBuffer_Release(&values);
    return entries;
}
