#include "native.h"

PyMethodDef operand_methods[] = {
    {NULL},
};
