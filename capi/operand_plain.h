/* Carries the plain arguments of an operation through the guard, behind its request. */
#ifndef RW_OPERAND_PLAIN_H
#define RW_OPERAND_PLAIN_H

#include "guard.h"

typedef struct {
    rw_request request;
    int op, root;
    rw_number *number;
} plain_request;

#endif
