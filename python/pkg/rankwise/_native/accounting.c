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

static void (*begin_call)(void), (*end_call)(const char *, size_t), (*file_bytes)(int64_t);
static void (*region)(rw_handle, const char *, size_t, int);

static int bind_profiles(void) {
    return region || ((begin_call = core_symbol("rw_profile_begin_call")) &&
                      (end_call = core_symbol("rw_profile_end_call")) &&
                      (file_bytes = core_symbol("rw_profile_file_bytes")) && (region = core_symbol("rw_profile_region")));
}

static int has_arguments(Py_ssize_t given, Py_ssize_t wanted) {
    if (given != wanted)
        PyErr_Format(PyExc_TypeError, "expected %zd arguments, not %zd", wanted, given);
    return given == wanted;
}

/* recorded_call(name, function, args, kwargs). In Python, an interrupt could come between a call's begin and its `try`. */
static PyObject *recorded_call(PyObject *module, PyObject *const *args, Py_ssize_t n_args) {
    Py_ssize_t length;
    const char *name;
    if (!has_arguments(n_args, 4) || !bind_profiles() || !(name = PyUnicode_AsUTF8AndSize(args[0], &length)))
        return NULL;
    if (!PyTuple_Check(args[2]) || !PyDict_Check(args[3]))
        return PyErr_Format(PyExc_TypeError, "expected a tuple and a dict");
    begin_call();
    PyObject *result = PyObject_Call(args[1], args[2], args[3]);
    end_call(name, (size_t)length);
    return result;
}

/* mark_region(profile, name, entering) */
static PyObject *mark_region(PyObject *module, PyObject *const *args, Py_ssize_t n_args) {
    Py_ssize_t length;
    const char *name;
    if (!has_arguments(n_args, 3) || !bind_profiles() || !(name = PyUnicode_AsUTF8AndSize(args[1], &length)))
        return NULL;
    rw_handle profile = PyLong_AsUnsignedLongLong(args[0]);
    if (PyErr_Occurred())
        return NULL;
    region(profile, name, (size_t)length, args[2] == Py_True);
    Py_RETURN_NONE;
}

static PyObject *count_file_bytes(PyObject *module, PyObject *number) {
    long long bytes = PyLong_AsLongLong(number);
    if (PyErr_Occurred() || !bind_profiles())
        return NULL;
    file_bytes(bytes);
    Py_RETURN_NONE;
}

PyMethodDef accounting_methods[] = {
    {"recorded_call", (PyCFunction)(void (*)(void))recorded_call, METH_FASTCALL, "Call a function as one row of profiles."},
    {"mark_region", (PyCFunction)(void (*)(void))mark_region, METH_FASTCALL, "Enter or leave a region of a profile."},
    {"count_file_bytes", count_file_bytes, METH_O, "Add to the file bytes of this thread's call."},
    {"swap_loop", swap_loop, METH_VARARGS, "Read a ufunc's inner loop, and perhaps replace it."},
    {NULL},
};
