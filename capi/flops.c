#include "guard.h"

RW_ENTRY(rw_flops_create, flopsCreate)
RW_ENTRY(rw_flops_start, flopsStart)
RW_ENTRY(rw_flops_stop, flopsStop)
RW_ENTRY(rw_flops_add, flopsAdd)
RW_ENTRY(rw_flops_read, flopsRead)
RW_ENTRY(rw_flops_report, flopsReport)
RW_ENTRY(rw_trace_loops, traceLoops)
RW_ENTRY(rw_trace_redirect, traceRedirect)
RW_ENTRY(rw_trace_restore, traceRestore)
RW_ENTRY(rw_trace_divert, traceDivert)
RW_ENTRY(rw_trace_checked, traceChecked)
