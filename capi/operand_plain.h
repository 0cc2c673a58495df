/* Carries the plain arguments of an operation through the guard, behind its request. */
#ifndef RW_OPERAND_PLAIN_H
#define RW_OPERAND_PLAIN_H

#include "guard.h"

typedef struct {
    rw_request request;
    int op, root;
    rw_number *number;
} plain_request;

/* Go cannot call a C function pointer itself. */
rw_bytes request_combine(const rw_request *request, const void *lower, size_t lower_size, const void *higher,
                         size_t higher_size);

#endif
