#include "native.h"

/* A signal handler or a callback is running inside a call on this thread. */
static _Thread_local int in_callback;

static void enter_python(crossing *c) {
    PyEval_RestoreThread(c->thread);
    in_callback++;
}

static void leave_python(crossing *c) {
    if (PyErr_Occurred()) {
        PyObject *type, *traceback;
        PyErr_Fetch(&type, &c->raised, &traceback);
        PyErr_NormalizeException(&type, &c->raised, &traceback);
        if (traceback)
            PyException_SetTraceback(c->raised, traceback);
        Py_XDECREF(type);
        Py_XDECREF(traceback);
    }
    in_callback--;
    c->thread = PyEval_SaveThread();
}

/* Python's own handlers decide what a signal means: Ctrl-C, an alarm, or nothing. */
static int interrupted(void *user) {
    crossing *c = user;
    if (!c->raised && PyThread_get_thread_ident() == main_thread) {
        enter_python(c);
        PyErr_CheckSignals();
        leave_python(c);
    }
    return c->raised != NULL;
}

static void progress(void *user, int64_t done, int64_t total) {
    crossing *c = user;
    if (!c->raised && !exiting) {
        enter_python(c);
        Py_XDECREF(PyObject_CallFunction(c->progress, "LL", (long long)done, (long long)total));
        leave_python(c);
    }
}

/* The function gets copies, which it may keep. If it raises, its result is empty. */
static rw_bytes combine(void *user, rw_bytes lower, rw_bytes higher) {
    crossing *c = user;
    rw_bytes result = {0};
    if (c->raised || exiting)
        return result;
    enter_python(c);
    Py_XDECREF(c->combined);
    c->combined = PyObject_CallFunction(c->combine, "NN", PyByteArray_FromStringAndSize(lower.data, (Py_ssize_t)lower.size),
                                        PyByteArray_FromStringAndSize(higher.data, (Py_ssize_t)higher.size));
    if (c->combined && (result.data = PyBytes_AsString(c->combined)))
        result.size = (size_t)PyBytes_Size(c->combined);
    leave_python(c);
    return result;
}

static void stalled(void *user, const char *operation, const char *words) {
    crossing *c = user;
    if (!c->raised && !exiting) {
        enter_python(c);
        Py_XDECREF(PyObject_CallFunction(report_stall, "ss", operation, words));
        leave_python(c);
    }
}

static int may_call(void *user, uint64_t thread) {
    crossing *c = user;
    if (c->raised || exiting)
        return 1;
    enter_python(c);
    PyObject *answer = PyObject_CallMethod(tasks, "may_call", "KK", (unsigned long long)thread,
                                           (unsigned long long)c->request.comm);
    int running = answer != Py_False;
    Py_XDECREF(answer);
    leave_python(c);
    return running;
}

static const rw_host host = {stalled, may_call};

/* Returns -1 with an exception. */
static int name_thread(crossing *c) {
    if (!c->request.comm || PyThread_get_thread_ident() == main_thread)
        return 0;
    PyObject *number = PyObject_CallMethod(tasks, "number_of_caller", "K", (unsigned long long)c->request.comm);
    if (!number)
        return -1;
    c->request.thread = PyLong_AsUnsignedLongLong(number);
    Py_DECREF(number);
    return 0;
}

int crossing_begin(crossing *c) {
    if (c->request.comm && in_callback) {
        PyErr_SetString(PyExc_RuntimeError, "a signal handler cannot make a collective call while another is in "
                                            "progress, nor can an operator; set a flag, and act on it afterwards");
        return -1;
    }
    if (name_thread(c) < 0)
        return -1;
    c->request.host = &host;
    c->request.user = c;
    c->request.interrupted = interrupted;
    c->request.progress = c->progress ? progress : NULL;
    c->request.combine = c->combine ? combine : NULL;
    c->thread = PyEval_SaveThread();
    return 0;
}

int crossing_end(crossing *c, int status, PyObject *operands) {
    PyEval_RestoreThread(c->thread);
    Py_CLEAR(c->combined);
    if (status == RW_OK && !c->raised)
        return 0;
    if (c->reply.arrays_in_use)
        Py_XINCREF(operands);
    PyObject *error = Py_BuildValue("y", status == RW_OK ? NULL : c->reply.json);
    core_reply_free(&c->reply);
    if (error)
        Py_XDECREF(PyObject_CallFunctionObjArgs(raise_failure, error, c->raised ? c->raised : Py_None, NULL));
    Py_XDECREF(error);
    Py_XDECREF(c->raised);
    return -1;
}
