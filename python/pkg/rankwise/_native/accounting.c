/* What tracing and profiles need done with the GIL held. */
#include "native.h"

/* PyUFunc_ReplaceLoopBySignature. Its place in NumPy's table is part of NumPy's ABI, so no header is needed. */
enum { REPLACE_LOOP = 30, MOST_OPERANDS = 64 };
typedef int (*replace_loop)(PyObject *ufunc, uintptr_t loop, const int *types, uintptr_t *previous);

/* swap_loop(api, ufunc, types, old, new): returns the ufunc's loop for those type numbers, or 0 if it has none. If that
 * is `old`, `new` takes its place. Other threads look loops up with the GIL, so they see no state in between. */
static PyObject *swap_loop(PyObject *module, PyObject *args) {
    PyObject *capsule, *ufunc;
    const char *numbers;
    Py_ssize_t n_operands;
    unsigned long old, new;
    if (!PyArg_ParseTuple(args, "OOy#kk", &capsule, &ufunc, &numbers, &n_operands, &old, &new))
        return NULL;
    void **api = PyCapsule_GetPointer(capsule, NULL);
    if (!api)
        return NULL;
    int types[MOST_OPERANDS] = {0};
    for (Py_ssize_t i = 0; i < n_operands && i < MOST_OPERANDS; i++)
        types[i] = numbers[i];
    replace_loop replace = (replace_loop)api[REPLACE_LOOP];
    uintptr_t found = 0, ignored;
    if (replace(ufunc, new, types, &found) == 0 && found != old)
        replace(ufunc, found, types, &ignored);
    return PyErr_Occurred() ? NULL : PyLong_FromUnsignedLong(found);
}

PyMethodDef accounting_methods[] = {
    {"swap_loop", swap_loop, METH_VARARGS, "Read a ufunc's inner loop, and perhaps replace it."},
    {NULL},
};
