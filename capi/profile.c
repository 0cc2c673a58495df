#include "profile.h"

#include <stdlib.h>
#include <time.h>

RW_ENTRY(rw_profile_create, profileCreate)
RW_ENTRY(rw_profile_start, profileStart)
RW_ENTRY(rw_profile_stop, profileStop)
RW_ENTRY(rw_profile_report, profileReport)
RW_ENTRY(rw_profile_write_trace, profileWriteTrace)

extern void profileMeetThread(profile_call *call);
extern void profileRecord(profile_call *call, char *name, size_t length);
extern void profileRegion(profile_call *call, rw_handle profile, char *name, size_t length, int entering);

static __thread profile_call current;

profile_call *profile_current_call(void) { return &current; }

int64_t profile_clock(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

/* The functions below run for every call, so they do without a request and the signal guard's system call. */

static int is_forked(void) {
    rw_reply refusal;
    if (!guard_refuses(&refusal))
        return 0;
    free(refusal.json);
    return 1;
}

void rw_profile_begin_call(void) {
    profile_call *call = &current;
    if (call->depth++ > 0 || is_forked())
        return;
    if (!call->flops)
        profileMeetThread(call);
    *call = (profile_call){.flops = call->flops, .depth = 1, .flops_before = *call->flops, .start = profile_clock()};
}

void rw_profile_end_call(const char *name, size_t length) {
    profile_call *call = &current;
    if (call->depth > 0 && --call->depth == 0 && !is_forked())
        profileRecord(call, (char *)name, length);
}

void rw_profile_file_bytes(int64_t bytes) { current.file_bytes += bytes; }

void rw_profile_region(rw_handle profile, const char *name, size_t length, int entering) {
    if (!is_forked())
        profileRegion(&current, profile, (char *)name, length, entering);
}
