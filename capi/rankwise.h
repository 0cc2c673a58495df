/* rankwise: tables, reductions, NetCDF output and flop counts for MPI programs.
 *
 * Nearly every operation has the form
 *
 *     int rw_name(const rw_request *request, rw_reply *reply);
 *
 * Options and small results are JSON, so that signatures stay put while
 * features grow; data crosses as pointers or Arrow C data, without a copy.
 * Start from a zeroed request, and pass every reply to rw_reply_free.
 *
 * The result is RW_OK, or RW_FAILED with an error as the reply's JSON:
 *
 *     kind       "value", "type", "key", "index", "overflow", "memory", "os",
 *                "runtime", "parse", "netcdf", "warning", "mismatch", "peer",
 *                "exited", "timeout", "interrupted" or "internal"
 *     message    the place and the remedy
 *     rank       the lowest rank at fault
 *     and, where they apply: also (a second kind), path, line, code, errno,
 *     missing (ranks), traceback, shared (the other ranks need not be told)
 *
 * A COLLECTIVE operation is made by every rank of request->comm, and succeeds
 * on all or fails on all. A LOCAL one never communicates. Any thread may call;
 * calls on one communicator take turns. In a forked child every call fails.
 */
#ifndef RANKWISE_H
#define RANKWISE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Requests and replies ---- */

#ifndef ARROW_C_DATA_INTERFACE
#define ARROW_C_DATA_INTERFACE
/* As the Arrow C data interface fixes them. */
#define ARROW_FLAG_DICTIONARY_ORDERED 1
#define ARROW_FLAG_NULLABLE 2
#define ARROW_FLAG_MAP_KEYS_SORTED 4

struct ArrowSchema {
    const char *format, *name, *metadata;
    int64_t flags, n_children;
    struct ArrowSchema **children, *dictionary;
    void (*release)(struct ArrowSchema *);
    void *private_data;
};

struct ArrowArray {
    int64_t length, null_count, offset, n_buffers, n_children;
    const void **buffers;
    struct ArrowArray **children, *dictionary;
    void (*release)(struct ArrowArray *);
    void *private_data;
};
#endif

enum { RW_OK, RW_FAILED };

/* Names an object of the library. 0 names none, and no handle is used twice. */
typedef uint64_t rw_handle;

/* Element types, in native byte order. Opaque items can only be moved. */
enum {
    RW_OPAQUE,
    RW_BOOL,
    RW_INT8,
    RW_INT16,
    RW_INT32,
    RW_INT64,
    RW_UINT8,
    RW_UINT16,
    RW_UINT32,
    RW_UINT64,
    RW_FLOAT32,
    RW_FLOAT64,
    RW_COMPLEX64,
    RW_COMPLEX128
};

/* The caller's array, borrowed for one call. */
typedef struct {
    void *data;
    int32_t type;
    int32_t writable;
    int64_t item_size;
    int64_t ndim;
    const int64_t *shape;
    const int64_t *strides; /* in bytes; NULL for C order */
} rw_array;

/* An Arrow record batch. Whoever takes one over sets its release callbacks to NULL. */
typedef struct {
    struct ArrowSchema *schema;
    struct ArrowArray *array;
} rw_batch;

/* Memory of the library's, valid until its owner goes to rw_release. */
typedef struct {
    void *data;
    size_t size;
    rw_handle owner;
} rw_buffer;

typedef struct {
    rw_handle comm;
    double timeout;      /* seconds to wait for the other ranks to arrive; 0 for no limit */
    rw_handle object;    /* the file, block or counter to act on */
    const char *options; /* a JSON object, or NULL; an unknown key is an error */
    const rw_array *arrays;
    size_t n_arrays;
    const rw_batch *batches; /* afterwards, release those that were not taken over */
    size_t n_batches;
    /* Both may be NULL. They run on the calling thread, and must not make collective calls. */
    int (*interrupted)(void *user); /* asked about 20 times a second; non-zero ends the call */
    void (*progress)(void *user, int64_t done, int64_t total);
    void *user;
    void *reserved[4];
} rw_request;

typedef struct {
    char *json;         /* the result, the error, or NULL */
    rw_buffer *buffers; /* to keep one past rw_reply_free, set its owner here to 0 */
    size_t n_buffers;
    rw_batch *batches;
    size_t n_batches;
    /* After a failure: MPI may still touch the request's arrays, so never free them. */
    int64_t arrays_in_use;
    void *reserved[4];
} rw_reply;

/* LOCAL. Frees a reply, with the buffers and batches that were not taken out of it. */
void rw_reply_free(rw_reply *reply);

/* LOCAL. Frees an object. An open file is closed without the other ranks. */
void rw_release(rw_handle handle);

/* ---- Ranks ---- */

/* LOCAL. Binds the MPI library that the program has initialised; needed once,
 * before rw_comm_open is given an MPI communicator. Handles are unsigned integers.
 * Options: handle_size (sizeof(MPI_Comm)), comm_world, comm_self, byte,
 *   errors_return, any_source, tag_ub (the MPI_ constants of those names),
 *   thread_level ("single", "funneled", "serialized" or "multiple"), and library
 *   (a loaded shared object that links MPI, if MPI is not in the global scope). */
int rw_mpi_bind(const rw_request *request, rw_reply *reply);

/* COLLECTIVE the first time for an MPI communicator, then LOCAL. The handle is
 * the same each time, and lives until that communicator is freed.
 * Options: mpi_comm; leave it out for this process alone, with no MPI.
 * Result: comm, rank, size, local_rank, local_size. */
int rw_comm_open(const rw_request *request, rw_reply *reply);

/* COLLECTIVE. Waits for all ranks; ranks that differ in name get a mismatch.
 * Options: name (default "barrier"); error (this rank's, which all then get). */
int rw_comm_agree(const rw_request *request, rw_reply *reply);

/* LOCAL. Ends the collective call in progress on all ranks, as an interrupt would. */
int rw_comm_interrupt(const rw_request *request, rw_reply *reply);

/* COLLECTIVE. Makes a communicator usable again after a timeout or an interrupt. */
int rw_comm_reset(const rw_request *request, rw_reply *reply);

/* COLLECTIVE. Options: n. Result: a list of n communicators, one for each
 * thread, as from rw_comm_open; each also has process, a communicator of this
 * process's threads only. Give both handles to rw_release. */
int rw_comm_threads(const rw_request *request, rw_reply *reply);

/* COLLECTIVE. Begins a block that an error on any rank ends on all. Result: its handle. */
int rw_block_enter(const rw_request *request, rw_reply *reply);

/* COLLECTIVE, but LOCAL with an error or once the block has failed. Ends and
 * frees request->object. Options: error (this rank's own, for the others to get). */
int rw_block_leave(const rw_request *request, rw_reply *reply);

/* LOCAL. Closes every file and says goodbye on every communicator, because the
 * process is ending. MPI_Finalize does this too.
 * Options: error (an uncaught one; if the other ranks have not all left within
 *   a few seconds, the job is ended by MPI_Abort). */
int rw_leave(const rw_request *request, rw_reply *reply);

#ifdef __cplusplus
}
#endif
#endif
