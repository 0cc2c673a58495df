/* The abi3 module: buffers, capsules and the GIL. It knows the core only through rankwise.h. */
#ifndef NATIVE_H
#define NATIVE_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "rankwise.h"

/* ---- module.c ---- */

/* A function of the core, or NULL with an exception. */
void *core_symbol(const char *name);

extern void (*core_release)(rw_handle);
extern void (*core_reply_free)(rw_reply *);

/* The Python function that raises a reply's error. */
extern PyObject *raise_failure;

/* _runtime.stalls.report, and the module _runtime.tasks. */
extern PyObject *report_stall, *tasks;

/* The thread on which Python runs signal handlers. */
extern unsigned long main_thread;

/* Set once the interpreter is shutting down, when other threads may no longer take the GIL. */
extern _Atomic int exiting;

/* ---- crossing.c: one call into the core, with the GIL released ---- */

typedef struct {
    rw_request request;
    rw_reply reply;
    PyObject *progress; /* borrowed; may be NULL */
    PyObject *combine;  /* borrowed; may be NULL */
    PyObject *combined; /* the bytes that combine last gave */
    PyObject *raised;   /* by a signal handler or by progress, during the call */
    PyThreadState *thread;
} crossing;

/* Takes a crossing that is zeroed but for the request and the callbacks. On success
 * the GIL is released, until crossing_end. Returns -1 with an exception. */
int crossing_begin(crossing *c);

/* On RW_FAILED, frees the reply, raises its error and returns -1. `operands`
 * holds the request's arrays, and is kept for ever if MPI may still use them. */
int crossing_end(crossing *c, int status, PyObject *operands);

/* ---- arrays.c ---- */

/* Borrows a buffer of any strides; release `view` afterwards. Returns -1 with an exception. */
int array_borrow(PyObject *object, Py_buffer *view, rw_array *array);

/* Takes the memory over, as an object with the buffer protocol. */
PyObject *buffer_adopt(rw_buffer *buffer);

int buffer_add_type(PyObject *module);

/* ---- batches.c ---- */

/* Reads a pair of Arrow capsules, which keep what the core does not take over. */
int batch_borrow(PyObject *pair, rw_batch *batch);

/* Takes the batch over, as a pair of Arrow capsules. */
PyObject *batch_adopt(rw_batch *batch);

/* ---- call.c ---- */

/* Takes a reply over, as (json or None, [Buffer], [(schema capsule, array capsule)]). */
PyObject *adopt_reply(rw_reply *reply);

PyObject *native_call(PyObject *module, PyObject *args);

/* ---- operand.c ---- */

extern PyMethodDef operand_methods[];

/* ---- accounting.c ---- */

extern PyMethodDef accounting_methods[];

/* ---- dicts.c ---- */

PyObject *dict_to_columns(PyObject *module, PyObject *entries);
PyObject *columns_to_dict(PyObject *module, PyObject *args);

#endif
