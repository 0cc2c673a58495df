/* The state of the public call that a thread is in. It is kept in C so that such a call enters Go once more, not twice. */
#ifndef RW_PROFILE_H
#define RW_PROFILE_H

#include "guard.h"

typedef struct {
    const uint64_t *flops; /* the thread's traced total, whose address also identifies the thread */
    int depth;
    uint64_t flops_before;
    int64_t start, messages, bytes, file_bytes, wait;
} profile_call;

/* The calling thread's. */
profile_call *profile_current_call(void);

int64_t profile_clock(void);

#endif
