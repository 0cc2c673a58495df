#ifndef RW_CONTEXT_H
#define RW_CONTEXT_H

#include "rankwise.h"

/* ---- Contexts and GPUs ----
 *
 * A context is a value, not a handle: the JSON object that rw_context_update
 * returns. Pass it back unchanged as the option context, or leave that out for
 * the defaults. request->comm may be 0, for this process alone; otherwise it
 * tells which ranks share this node. */

/* LOCAL. Changes parameters, all or none. A GPU that is chosen becomes the
 * calling thread's current device.
 * Options: context; parameters (strings; null leaves one as it is), or saved (text
 *   from rw_context_save).
 * Result: context, with device {kind, ordinal} and each other parameter under
 *   its name; and, if there are any, the lists unknown (keys), warnings and
 *   deprecations. */
int rw_context_update(const rw_request *request, rw_reply *reply);

/* LOCAL. Options: context. Result: text that every later version can load. */
int rw_context_save(const rw_request *request, rw_reply *reply);

/* LOCAL. Result: the number of threads for this rank to use.
 * Options: context; omp_num_threads, omp_thread_limit (the variables' text);
 *   enter (a collective call follows: a bare "cuda" takes this rank's GPU). */
int rw_context_threads(const rw_request *request, rw_reply *reply);

/* LOCAL. Options: context, iteration. Result: that iteration's seed, unsigned. */
int rw_context_seed(const rw_request *request, rw_reply *reply);

/* LOCAL. Result: the model of each visible GPU. With none, it fails with the cause. */
int rw_gpu_names(const rw_request *request, rw_reply *reply);

/* LOCAL. Make a GPU current on the calling thread, and restore the one before.
 * Options of the first: ordinal. */
int rw_gpu_push(const rw_request *request, rw_reply *reply);
int rw_gpu_pop(const rw_request *request, rw_reply *reply);

/* LOCAL. Makes a stand-in on the host for a non-empty array on a GPU.
 * Options: address, item_size, shape, strides (in bytes; null for C order);
 *   stream (the CUstream to wait for; 0 for none, -1 for all of the device's);
 *   download (whether to fill the stand-in).
 * Result: offset (of the first element), strides, handle; and one buffer, whose
 *   owner is that handle. */
int rw_gpu_stage(const rw_request *request, rw_reply *reply);

/* LOCAL. Overwrites the array on the GPU with its stand-in, request->object. */
int rw_gpu_upload(const rw_request *request, rw_reply *reply);

#endif
