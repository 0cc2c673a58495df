#include "native.h"

PyObject *adopt_reply(rw_reply *reply) {
    PyObject *buffers = PyList_New((Py_ssize_t)reply->n_buffers);
    PyObject *batches = PyList_New((Py_ssize_t)reply->n_batches);
    int whole = buffers && batches;
    for (size_t i = 0; whole && i < reply->n_buffers; i++) {
        PyObject *buffer = buffer_adopt(&reply->buffers[i]);
        whole = buffer && PyList_SetItem(buffers, (Py_ssize_t)i, buffer) == 0;
    }
    for (size_t i = 0; whole && i < reply->n_batches; i++) {
        PyObject *pair = batch_adopt(&reply->batches[i]);
        whole = pair && PyList_SetItem(batches, (Py_ssize_t)i, pair) == 0;
    }
    PyObject *result = whole ? Py_BuildValue("yOO", reply->json, buffers, batches) : NULL;
    Py_XDECREF(buffers);
    Py_XDECREF(batches);
    core_reply_free(reply);
    return result;
}

PyObject *native_call(PyObject *module, PyObject *args) {
    crossing c = {0};
    const char *name;
    PyObject *operands, *pairs, *result = NULL;
    if (!PyArg_ParseTuple(args, "szKdKO!O!O|O", &name, &c.request.options, &c.request.comm, &c.request.timeout,
                          &c.request.object, &PyTuple_Type, &operands, &PyTuple_Type, &pairs, &c.progress,
                          &c.combine))
        return NULL;
    if (c.progress == Py_None)
        c.progress = NULL;
    if (c.combine == Py_None)
        c.combine = NULL;
    int (*operation)(const rw_request *, rw_reply *) = core_symbol(name);
    if (!operation)
        return NULL;

    size_t n_arrays = (size_t)PyTuple_Size(operands), n_batches = (size_t)PyTuple_Size(pairs);
    Py_buffer *views = PyMem_Malloc(n_arrays * sizeof *views);
    rw_array *arrays = PyMem_Malloc(n_arrays * sizeof *arrays);
    rw_batch *batches = PyMem_Malloc(n_batches * sizeof *batches);
    if (!views || !arrays || !batches) {
        PyErr_NoMemory();
        goto done;
    }
    for (size_t i = 0; i < n_arrays; c.request.n_arrays = ++i)
        if (array_borrow(PyTuple_GetItem(operands, (Py_ssize_t)i), &views[i], &arrays[i]) < 0)
            goto done;
    for (size_t i = 0; i < n_batches; c.request.n_batches = ++i)
        if (batch_borrow(PyTuple_GetItem(pairs, (Py_ssize_t)i), &batches[i]) < 0)
            goto done;
    c.request.arrays = arrays;
    c.request.batches = batches;

    if (crossing_begin(&c) == 0 && crossing_end(&c, operation(&c.request, &c.reply), operands) == 0)
        result = adopt_reply(&c.reply);
done:
    for (size_t i = 0; i < c.request.n_arrays; i++)
        PyBuffer_Release(&views[i]);
    PyMem_Free(views);
    PyMem_Free(arrays);
    PyMem_Free(batches);
    return result;
}
