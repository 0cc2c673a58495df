/* Preloaded, this answers requests for the portable hardware events with a software one.
 *
 * PAPI opens such an event as a probe before it attaches, inherits or multiplexes, and so refuses all three on a
 * machine with no PMU. With the probe answered, they run for real on software events. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <sys/syscall.h>

long syscall(long number, ...) {
    long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
    long argument[6];
    va_list list;
    va_start(list, number);
    for (int i = 0; i < 6; i++)
        argument[i] = va_arg(list, long);
    va_end(list);

    struct perf_event_attr event;
    if (number == SYS_perf_event_open) {
        event = *(struct perf_event_attr *)argument[0];
        if (event.type == PERF_TYPE_HARDWARE) {
            event.type = PERF_TYPE_SOFTWARE;
            event.config = PERF_COUNT_SW_TASK_CLOCK;
            argument[0] = (long)&event;
        }
    }
    return real(number, argument[0], argument[1], argument[2], argument[3], argument[4], argument[5]);
}
