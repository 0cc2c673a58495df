/* What must be checked in C, before Go is entered. */
#ifndef RW_GUARD_H
#define RW_GUARD_H

#include "rankwise.h"

/* Clears the reply. In a forked child, puts the error in it and returns non-zero. */
int guard_refuses(rw_reply *reply);

/* Runs an exported Go function behind the fork and signal guards. */
int guard_run(int (*in_go)(rw_request *, rw_reply *), const rw_request *request, rw_reply *reply);

/* Remembers Go's handlers for SIGSEGV, SIGBUS and SIGFPE. */
void guard_save_handlers(void);

/* Makes every handler run on the signal stack: a goroutine's own is too small. */
void guard_handlers_on_stack(void);

/* Go cannot call a C function pointer itself. */
int request_interrupted(const rw_request *request);
int request_may_call(const rw_request *request, uint64_t thread);
int request_stalled(const rw_request *request, const char *operation, const char *words); /* 0 if the caller has no way */
void request_progress(const rw_request *request, int64_t done, int64_t total);

/* Defines the public function for an exported Go one. */
#define RW_ENTRY(name, in_go)                                                                          \
    extern int in_go(rw_request *, rw_reply *);                                                        \
    int name(const rw_request *request, rw_reply *reply) { return guard_run(in_go, request, reply); }

#endif
