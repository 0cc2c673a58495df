#ifndef RW_FLOPS_H
#define RW_FLOPS_H

#include "rankwise.h"

/* ---- Flop counters ----
 *
 * After rw_flops_create, the counter is request->object. A count or a rate that
 * is unavailable is null. */

/* LOCAL. Makes a stopped counter; it is no error if this machine cannot count.
 * Options: scope ("process", the default, or "thread"), backend ("perf" or
 *   "papi"), event (instead of flops); papi_dir (the only folder to load libpapi
 *   from), fallback_dir (one to try after the system's).
 * Result: its handle, for rw_release. */
int rw_flops_create(const rw_request *request, rw_reply *reply);

/* LOCAL. Start and stop counting for the calling thread. A repeat does nothing. */
int rw_flops_start(const rw_request *request, rw_reply *reply);
int rw_flops_stop(const rw_request *request, rw_reply *reply);

/* LOCAL. Declares work of known size. Options: flops (an unsigned integer). */
int rw_flops_add(const rw_request *request, rw_reply *reply);

/* LOCAL. Result: count; source ("perf", "papi" or "declared") if there is one;
 * reason if it was not measured. */
int rw_flops_read(const rw_request *request, rw_reply *reply);

/* COLLECTIVE. Fails if any thread has not stopped.
 * Result: sum, max, min (each with real, proc, mflops, gflop, gflop_per_s);
 *   ranks (a list of the same, each with its rank); slowest_rank, scaled,
 *   declared_gflop; source, event, reason and notes (a list) where they apply;
 *   text (to print). */
int rw_flops_report(const rw_request *request, rw_reply *reply);

#endif
