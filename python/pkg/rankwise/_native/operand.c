/* The reductions that are called in tight loops, without JSON. */
#include "native.h"

/* Reads (comm, timeout, op) from the front of the arguments. Returns -1 with an exception. */
static int read_call(PyObject *const *args, Py_ssize_t n_args, crossing *c, int *op) {
    if (n_args != 5) {
        PyErr_SetString(PyExc_TypeError, "expected 5 arguments");
        return -1;
    }
    c->request.comm = PyLong_AsUnsignedLongLong(args[0]);
    c->request.timeout = PyFloat_AsDouble(args[1]);
    *op = (int)PyLong_AsLong(args[2]);
    return PyErr_Occurred() ? -1 : 0;
}

/* (comm, timeout, op, x, out) gives None, or the reply if the result is not in out. */
static PyObject *allreduce(PyObject *module, PyObject *const *args, Py_ssize_t n_args) {
    static __typeof__(rw_allreduce) *operation;
    crossing c = {0};
    Py_buffer views[2];
    rw_array arrays[2];
    int op, status = -1;
    if (read_call(args, n_args, &c, &op) < 0 || (!operation && !(operation = core_symbol("rw_allreduce"))))
        return NULL;
    PyObject *operands = PyTuple_Pack(2, args[3], args[4]);
    size_t n = 0, distinct = args[3] == args[4] ? 1 : 2;
    while (operands && n < distinct && array_borrow(args[3 + n], &views[n], &arrays[n]) == 0)
        n++;
    if (n == distinct && crossing_begin(&c) == 0) {
        arrays[1] = arrays[n - 1];
        c.request.arrays = arrays;
        c.request.n_arrays = 2;
        status = crossing_end(&c, operation(&c.request, op, &c.reply), operands);
    }
    while (n > 0)
        PyBuffer_Release(&views[--n]);
    Py_XDECREF(operands);
    if (status < 0)
        return NULL;
    return c.reply.json ? adopt_reply(&c.reply) : Py_NewRef(Py_None);
}

/* The sum of a NumPy array is of this subclass. Any other may have arithmetic of its own. */
static int is_numpy_float(PyObject *x) {
    static PyObject *float64;
    if (!float64 && PyFloat_Check(x)) {
        PyObject *numpy = PyImport_ImportModule("numpy");
        float64 = numpy ? PyObject_GetAttrString(numpy, "float64") : NULL;
        Py_XDECREF(numpy);
    }
    return (PyObject *)Py_TYPE(x) == float64;
}

/* (comm, timeout, op, root, x) gives the total, or None unless all ranks have plain numbers of one type. */
static PyObject *reduce_number(PyObject *module, PyObject *const *args, Py_ssize_t n_args) {
    static __typeof__(rw_reduce_number) *operation;
    crossing c = {0};
    rw_number number = {RW_OPAQUE};
    int op, overflow;
    if (read_call(args, n_args, &c, &op) < 0 || (!operation && !(operation = core_symbol("rw_reduce_number"))))
        return NULL;
    int root = (int)PyLong_AsLong(args[3]);
    if (PyFloat_CheckExact(args[4]) || is_numpy_float(args[4])) {
        number = (rw_number){RW_FLOAT64, {.real = PyFloat_AsDouble(args[4])}};
    } else if (PyLong_CheckExact(args[4])) {
        number.value.integer = PyLong_AsLongLongAndOverflow(args[4], &overflow);
        number.type = overflow ? RW_OPAQUE : RW_INT64;
    }
    if (PyErr_Occurred() || crossing_begin(&c) < 0 ||
        crossing_end(&c, operation(&c.request, op, root, &number, &c.reply), NULL) < 0)
        return NULL;
    if (number.type == RW_OPAQUE)
        Py_RETURN_NONE;
    return number.type == RW_INT64 ? PyLong_FromLongLong(number.value.integer) : PyFloat_FromDouble(number.value.real);
}

PyMethodDef operand_methods[] = {
    {"allreduce", (PyCFunction)(void (*)(void))allreduce, METH_FASTCALL, "Run rw_allreduce."},
    {"reduce_number", (PyCFunction)(void (*)(void))reduce_number, METH_FASTCALL, "Run rw_reduce_number."},
    {"dict_to_columns", dict_to_columns, METH_O, "The buffers of a dict of plain keys and numbers, or None."},
    {"columns_to_dict", columns_to_dict, METH_VARARGS, "The dict of such buffers."},
    {NULL},
};
