#include "native.h"

#include <dlfcn.h>
#include <signal.h>
#include <sys/prctl.h>

void (*core_release)(rw_handle);
void (*core_reply_free)(rw_reply *);
PyObject *raise_failure, *report_stall, *tasks;
unsigned long main_thread;
_Atomic int exiting;

static void *core;
static int (*core_leave)(const rw_request *, rw_reply *);

void *core_symbol(const char *name) {
    void *address = core ? dlsym(core, name) : NULL;
    if (!address)
        PyErr_Format(PyExc_ImportError, "the rankwise core has no %s; reinstall the package", name);
    return address;
}

/* Runs after Python's atexit handlers, which may still make collective calls. */
static void leave(void) {
    rw_reply reply;
    core_leave(NULL, &reply);
    core_reply_free(&reply);
}

static PyObject *load(PyObject *module, PyObject *args) {
    const char *path;
    PyObject *on_failure, *on_stall, *of_threads;
    if (!PyArg_ParseTuple(args, "yOOOk", &path, &on_failure, &on_stall, &of_threads, &main_thread))
        return NULL;
    if (core)
        Py_RETURN_NONE;

    /* Go's background threads inherit this. With the usual slack of 50 us they
     * wake so often that they take a tenth of a core from a busy rank. */
    long slack = prctl(PR_GET_TIMERSLACK);
    prctl(PR_SET_TIMERSLACK, 1000000L);
    core = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    prctl(PR_SET_TIMERSLACK, slack);
    if (!core)
        return PyErr_Format(PyExc_ImportError, "cannot load the rankwise core: %s", dlerror());

    raise_failure = Py_NewRef(on_failure);
    report_stall = Py_NewRef(on_stall);
    tasks = Py_NewRef(of_threads);
    if (!(core_release = core_symbol("rw_release")) || !(core_reply_free = core_symbol("rw_reply_free")) ||
        !(core_leave = core_symbol("rw_leave")))
        return core = NULL;
    Py_AtExit(leave);
    Py_RETURN_NONE;
}

static PyObject *release(PyObject *module, PyObject *number) {
    rw_handle handle = PyLong_AsUnsignedLongLong(number);
    if (PyErr_Occurred())
        return NULL;
    Py_BEGIN_ALLOW_THREADS
    core_release(handle);
    Py_END_ALLOW_THREADS
    Py_RETURN_NONE;
}

static PyObject *note_exit(PyObject *module, PyObject *unused) {
    exiting = 1;
    /* If faulthandler came first, Go uses its signal stack on this thread. Python is about to
     * remove that, and a signal without one is fatal in Go, which still has to say goodbye. */
    static char signal_stack[1 << 18];
    sigaltstack(&(stack_t){.ss_sp = signal_stack, .ss_size = sizeof signal_stack}, NULL);
    Py_RETURN_NONE;
}

static PyMethodDef methods[] = {
    {"load", load, METH_VARARGS, "Start the core."},
    {"call", native_call, METH_VARARGS, "Run one operation of rankwise.h."},
    {"release", release, METH_O, "Free an object of the core."},
    {"note_exit", note_exit, METH_NOARGS, "Prepare for the interpreter's exit."},
    {NULL},
};

static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, "rankwise._native", NULL, -1, methods};

PyMODINIT_FUNC PyInit__native(void) {
    PyObject *module = PyModule_Create(&definition);
    if (module && (buffer_add_type(module) < 0 || PyModule_AddFunctions(module, operand_methods) < 0 ||
                   PyModule_AddFunctions(module, accounting_methods) < 0))
        Py_CLEAR(module);
    return module;
}
