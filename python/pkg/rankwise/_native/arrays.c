#include "native.h"

#include <string.h>

_Static_assert(sizeof(Py_ssize_t) == sizeof(int64_t), "shapes and strides are lent as they are");

static int32_t sized(int32_t narrowest, Py_ssize_t item_size) {
    return narrowest + (item_size >= 2) + (item_size >= 4) + (item_size >= 8);
}

/* Both supported processors are little-endian. */
static int32_t type_of(const char *format, Py_ssize_t item_size) {
    format = format ? format + strspn(format, "@=<") : "B";
    if (!strcmp(format, "Zf"))
        return RW_COMPLEX64;
    if (!strcmp(format, "Zd"))
        return RW_COMPLEX128;
    if (!format[0] || format[1])
        return RW_OPAQUE;
    if (strchr("bhilqn", format[0]))
        return sized(RW_INT8, item_size);
    if (strchr("BHILQN", format[0]))
        return sized(RW_UINT8, item_size);
    return format[0] == 'd' ? RW_FLOAT64 : format[0] == 'f' ? RW_FLOAT32 : format[0] == '?' ? RW_BOOL : RW_OPAQUE;
}

int array_borrow(PyObject *object, Py_buffer *view, rw_array *array) {
    if (PyObject_GetBuffer(object, view, PyBUF_RECORDS_RO) < 0)
        return -1;
    *array = (rw_array){
        .data = view->buf,
        .type = type_of(view->format, view->itemsize),
        .writable = !view->readonly,
        .item_size = view->itemsize,
        .ndim = view->ndim,
        .shape = (const int64_t *)view->shape,
        .strides = (const int64_t *)view->strides,
    };
    return 0;
}

typedef struct {
    PyObject_HEAD
    rw_buffer memory;
} Buffer;

static PyTypeObject *buffer_type;

static int buffer_lend(PyObject *self, Py_buffer *view, int flags) {
    rw_buffer *memory = &((Buffer *)self)->memory;
    return PyBuffer_FillInfo(view, self, memory->data, (Py_ssize_t)memory->size, 0, flags);
}

static void buffer_drop(PyObject *self) {
    core_release(((Buffer *)self)->memory.owner);
    PyObject_Free(self);
    Py_DECREF(buffer_type);
}

PyObject *buffer_adopt(rw_buffer *buffer) {
    Buffer *self = PyObject_New(Buffer, buffer_type);
    if (self) {
        self->memory = *buffer;
        buffer->owner = 0;
    }
    return (PyObject *)self;
}

int buffer_add_type(PyObject *module) {
    PyType_Slot slots[] = {{Py_bf_getbuffer, buffer_lend}, {Py_tp_dealloc, buffer_drop}, {0}};
    PyType_Spec spec = {"rankwise._native.Buffer", sizeof(Buffer), 0,
                        Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
    buffer_type = (PyTypeObject *)PyType_FromSpec(&spec);
    return buffer_type ? PyModule_AddType(module, buffer_type) : -1;
}
