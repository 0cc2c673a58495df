#include "native.h"

#include <stdlib.h>

int batch_borrow(PyObject *pair, rw_batch *batch) {
    PyObject *schema, *array;
    if (!PyArg_ParseTuple(pair, "OO", &schema, &array) ||
        !(batch->schema = PyCapsule_GetPointer(schema, "arrow_schema")) ||
        !(batch->array = PyCapsule_GetPointer(array, "arrow_array")))
        return -1;
    return 0;
}

/* A consumer that has taken a capsule's data has cleared its release callback. */
#define CAPSULE(adopt, Struct, name)                                                                   \
    static void adopt##_drop(PyObject *capsule) {                                                      \
        struct Struct *held = PyCapsule_GetPointer(capsule, name);                                     \
        if (held->release)                                                                             \
            held->release(held);                                                                       \
        free(held);                                                                                    \
    }                                                                                                  \
    static PyObject *adopt(struct Struct *source) {                                                    \
        struct Struct *held = malloc(sizeof *held);                                                    \
        PyObject *capsule = held ? PyCapsule_New(held, name, adopt##_drop) : PyErr_NoMemory();         \
        if (!capsule) {                                                                                \
            free(held);                                                                                \
            return NULL;                                                                               \
        }                                                                                              \
        *held = *source;                                                                               \
        source->release = NULL;                                                                        \
        return capsule;                                                                                \
    }

CAPSULE(schema_adopt, ArrowSchema, "arrow_schema")
CAPSULE(array_adopt, ArrowArray, "arrow_array")

PyObject *batch_adopt(rw_batch *batch) {
    PyObject *schema = schema_adopt(batch->schema);
    return schema ? Py_BuildValue("NN", schema, array_adopt(batch->array)) : NULL;
}
