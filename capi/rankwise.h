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

/* Bytes that are only lent. */
typedef struct {
    const void *data;
    size_t size;
} rw_bytes;

/* Callbacks that are seldom needed. Each may be NULL, and gets the request's user. */
typedef struct {
    /* Reports a long wait, given words such as "has waited 120 s for rank 2". Default: on stderr. */
    void (*stalled)(void *user, const char *operation, const char *words);
    /* Whether that thread, or another task like it, could call on this communicator here. Default: yes. */
    int (*may_call)(void *user, uint64_t thread);
} rw_host;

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
    /* The caller's own operator, for rw_reduce and rw_merge, under the rules of the two above. It
     * joins the values of two runs of ranks. Its result must stay valid until it is next called or
     * the operation ends. It cannot fail: carry a failure in the value, and agree on it afterwards. */
    rw_bytes (*combine)(void *user, rw_bytes lower, rw_bytes higher);
    /* Names the calling thread alike on all ranks, so that calls of different threads are not taken
     * for one: 0 for the main thread, or to go unchecked. An odd number names a pool's task instead;
     * its top 16 bits tell it from tasks that look the same, and need not be alike on all ranks. */
    uint64_t thread;
    const rw_host *host; /* may be NULL */
    void *reserved[1];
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

/* LOCAL. Sets up the process.
 * Options: notice (seconds after which a wait is reported: default 120, 0 for
 *   never); cpus (the rank's own, where the calling thread is pinned to fewer). */
int rw_configure(const rw_request *request, rw_reply *reply);

/* LOCAL. Binds the MPI library that the program has initialised; needed once,
 * before rw_comm_open is given an MPI communicator. Handles are unsigned integers.
 * Options: handle_size (sizeof(MPI_Comm)), comm_world, comm_self, byte,
 *   errors_return, any_source, tag_ub (the MPI_ constants of those names),
 *   thread_level ("single", "funneled", "serialized" or "multiple"), and library
 *   (a loaded shared object that links MPI, if MPI is not in the global scope).
 *   Optional: name_service (a name for the job, if MPI_Lookup_name works on all
 *   ranks; a first use that is given up then leaves nothing pending),
 *   prompt_callbacks (attributes are only deleted inside MPI_Comm_free) and
 *   finalize_waits (MPI_Finalize returns only once all ranks have called it). */
int rw_mpi_bind(const rw_request *request, rw_reply *reply);

/* COLLECTIVE the first time for an MPI communicator, then LOCAL. The handle is
 * the same each time, and lives until that communicator is freed.
 * Options: mpi_comm; leave it out for this process alone, with no MPI.
 * Result: comm, rank, size, local_rank, local_size. */
int rw_comm_open(const rw_request *request, rw_reply *reply);

/* COLLECTIVE. Waits for all ranks; ranks that differ in name get a mismatch.
 * Options: name (default "barrier"); error (this rank's, which all then get). */
int rw_comm_agree(const rw_request *request, rw_reply *reply);

/* LOCAL. Ends the collective call in progress on all ranks, as an interrupt would.
 * Options: error (for the others to get instead). Result: a message for this rank. */
int rw_comm_interrupt(const rw_request *request, rw_reply *reply);

/* COLLECTIVE. Makes a communicator usable again after a timeout or an interrupt. */
int rw_comm_reset(const rw_request *request, rw_reply *reply);

/* LOCAL. Result: how many communicators of several ranks this process has open. */
int rw_comm_count(const rw_request *request, rw_reply *reply);

/* LOCAL. Result: messages, bytes and off_node_bytes that this rank has sent. */
int rw_comm_traffic(const rw_request *request, rw_reply *reply);

/* COLLECTIVE. Options: n. Result: a list of n communicators, one for each
 * thread, as from rw_comm_open. Give their handles to rw_release. */
int rw_comm_threads(const rw_request *request, rw_reply *reply);

/* LOCAL. Makes the ranks of a whole job, without MPI, for threads to play: their
 * traffic tells how a program scales. Options: ranks, node_size. Result: as above. */
int rw_comm_simulate(const rw_request *request, rw_reply *reply);

/* COLLECTIVE among this process's communicators from rw_comm_threads: waits for the others. */
int rw_comm_thread_barrier(const rw_request *request, rw_reply *reply);

/* COLLECTIVE. Begins a block that an error on any rank ends on all. Result: its handle. */
int rw_block_enter(const rw_request *request, rw_reply *reply);

/* COLLECTIVE, but LOCAL with an error or once the block has failed. Ends and
 * frees request->object. Options: error (this rank's own, for the others to get). */
int rw_block_leave(const rw_request *request, rw_reply *reply);

/* LOCAL. The calling thread runs a notebook's cell, until rw_cell_end.
 * Options: source (a digest of the client and the code), message (the client's
 *   count), engine (this one's number), sent (seconds on the client's clock). */
int rw_cell_begin(const rw_request *request, rw_reply *reply);

/* LOCAL. Options: error (for the calls that other ranks make in the same cell). */
int rw_cell_end(const rw_request *request, rw_reply *reply);

/* LOCAL. Closes every file and says goodbye on every communicator, because the
 * process is ending. MPI_Finalize does this too.
 * Options: error (an uncaught one; if the other ranks have not all left within
 *   a few seconds, the job is ended by MPI_Abort); status (the job's then; default 1). */
int rw_leave(const rw_request *request, rw_reply *reply);

/* ---- Tables (docs/tables.md has the rules) ---- */

/* COLLECTIVE. Reads delimited text. The defaults are those of read_table; an
 * option that is left out or null is chosen as docs/tables.md says.
 * Options: files (paths or globs), union_by_name, filename, header, sep,
 *   default_sep ("," as in read_csv, ";" as in read_csv2: the first choice when
 *   sep is left out), quote, dec, thousands, comment_char, na_strings, skip,
 *   nrows, fill, flush, strip_white, blank_lines_skip, skip_empty_rows,
 *   allow_escapes, file_encoding, col_names, check_names, col_classes (a list of
 *   R's classes, or Arrow types as pyarrow prints them, but "float32"),
 *   col_classes_by_name, parse_dates, date_format, date_format_by_name, columns,
 *   read_method, balance_method; and, which may differ between ranks: rows
 *   ([start, stop]), threads, kernel. request->progress is given bytes of the whole job.
 * Result: offset, global_rows, files, warnings, kernel, bytes_read; and this
 *   rank's rows as one or more batches. */
int rw_table_read(const rw_request *request, rw_reply *reply);

/* COLLECTIVE. Prepares to read delimited text a part at a time.
 * Options: those of rw_table_read, but for rows; batch_bytes (of text a rank).
 * Result: handle (for rw_table_next; release it at any time), count (of parts,
 *   at least 1), in_order (whether they follow each other in the table), warnings. */
int rw_table_scan(const rw_request *request, rw_reply *reply);

/* COLLECTIVE. Reads the next part of the scan that is the request's object.
 * Result: as for rw_table_read, with offset and global_rows counted in the part. */
int rw_table_next(const rw_request *request, rw_reply *reply);

/* LOCAL. Options: kernel, as for rw_table_read ("" for the fastest).
 * Result: the scanner that a read would use: "avx2", "neon" or "portable". */
int rw_table_kernel(const rw_request *request, rw_reply *reply);

/* COLLECTIVE. Spreads the rows of all ranks' batches evenly, in their order.
 * Every rank passes at least one batch, perhaps empty, and all have one schema.
 * Options: method ("block", "block0" or "block.cyclic").
 * Result: offset, global_rows; and this rank's batches, none if it has no rows. */
int rw_table_balance(const rw_request *request, rw_reply *reply);

/* COLLECTIVE. Writes all ranks' batches to one file, in rank order. Every rank
 * passes at least one batch, perhaps empty, and all have one schema. The defaults
 * are those of write_table.
 * Options: file, append, quote, quote_columns, qmethod, sep, eol, na, dec, header,
 *   col_names, for_spreadsheet; and threads, which may differ between ranks. */
int rw_table_write(const rw_request *request, rw_reply *reply);

/* ---- Rows between ranks ---- */

/* Unless it says otherwise, each of these takes this rank's rows as at least one
 * batch, of one schema on all ranks. Its result is offset and global_rows, and
 * this rank's batches, none if it has no rows. Columns are given by number. */

/* COLLECTIVE. Sends each row to the owner of its key. Rows arrive by sender, in order.
 * Arrays: optionally, in place of keys, a packed int64 rank for each row.
 * Options: keys, compress; and threads, which may differ between ranks. */
int rw_table_shuffle(const rw_request *request, rw_reply *reply);

/* COLLECTIVE. Sorts the whole table, stably, and spreads it as "block". A
 * dictionary column must have one dictionary everywhere, and sorts by its indices.
 * Options: keys (a list of {column, descending}); threads. */
int rw_table_sort(const rw_request *request, rw_reply *reply);

/* COLLECTIVE. Gives every rank the table's first rows. Options: rows. */
int rw_table_head(const rw_request *request, rw_reply *reply);

/* COLLECTIVE. Gives root, or else all ranks, the whole table. Options: root, compress. */
int rw_table_gather(const rw_request *request, rw_reply *reply);

/* LOCAL. Finds the rank that owns each row's key. Options: keys, ranks (their number).
 * Result: one buffer, with a uint32 for each row. */
int rw_table_owners(const rw_request *request, rw_reply *reply);

/* LOCAL. Result: one buffer, with the rows as they travel between ranks. It is not for storing:
 * only the same build can decode it. */
int rw_table_encode(const rw_request *request, rw_reply *reply);

/* LOCAL. The reverse. Batches: one of the schema, perhaps empty. Arrays: the bytes of that buffer.
 * Result: the batches alone. */
int rw_table_decode(const rw_request *request, rw_reply *reply);

/* COLLECTIVE. Learns what the ranks say of their data. It takes no batches.
 * Options: name and agree, as for rw_gather; text.
 * Result: a list of {text, rank}: each distinct text, and the lowest rank that gave it. */
int rw_table_survey(const rw_request *request, rw_reply *reply);

/* ---- Files, for a binding that reads and writes other formats ---- */

/* LOCAL. Options: files (paths, folders and globs).
 * Result: a list of path, and below (its end that a folder or a wildcard supplied). */
int rw_files_list(const rw_request *request, rw_reply *reply);

/* LOCAL. Options: path. Result: path, size and version.
 * Given such a result as its options, on any host, it fails if the file has changed. */
int rw_file_version(const rw_request *request, rw_reply *reply);

/* LOCAL. Makes a hidden folder that is to replace another. Options: folder, extension.
 * Result: the draft, with its path and the ending that its files' names must have. */
int rw_folder_draft(const rw_request *request, rw_reply *reply);

/* LOCAL. Options: draft; publish (give it its name, else delete it). */
int rw_folder_finish(const rw_request *request, rw_reply *reply);

/* ---- Collectives on arrays and keyed columns ---- */

/* Unless it says otherwise, each of these is COLLECTIVE and has:
 *
 * Arrays: the input, of any strides, which is left unchanged; then, optionally,
 *   a writable array of the result's type and shape, which may overlap it.
 * Options: compress (zstd, between processes).
 * Result, on a rank that gets one: dtype (NumPy's name) and shape; and, if no
 *   array was given for it, a buffer with its elements in C order.
 *
 * The four that only move data also take name (the call, as users know it) and
 * agree (a list of [argument, value] strings); ranks that differ in them get a
 * mismatch. Other values travel as arrays of bytes. */

/* Gives all ranks root's array; the others' input is not looked at.
 * Options: root; label (root's text, which all get in the result); encoded (root's
 *   array stands for another value, so it comes in a buffer, and no output array is written). */
int rw_bcast(const rw_request *request, rw_reply *reply);

/* Splits root's array on axis 0.
 * Options: root; label and encoded, as above; counts (rows for each rank; default: even);
 *   ranges ([start, stop] for each rank: then every rank passes a full-length
 *   input and output, only those rows are written, and there is no result). */
int rw_scatter(const rw_request *request, rw_reply *reply);

/* Joins the ranks' arrays on axis 0, widening integers that differ in type. The
 * result also has counts, each rank's rows.
 * Options: root (leave it out to give the result to all); ranges, as above;
 * masked (if any rank sets it, nothing moves, and all get only dtype and masked). */
int rw_gather(const rw_request *request, rw_reply *reply);

/* Splits each array on axis 0, and joins the r-th parts on rank r. The result
 * also has counts, the rows from each rank. Options: counts, the rows to each. */
int rw_alltoall(const rw_request *request, rw_reply *reply);

/* Operators. Sums and products of bools are RW_INT64. For RW_MAXLOC and
 * RW_MINLOC the last axis holds a 64-bit value and the bits of an int64 location. */
enum { RW_SUM, RW_PROD, RW_MAX, RW_MIN, RW_BAND, RW_BOR, RW_BXOR, RW_MAXLOC, RW_MINLOC };

/* Reduces element by element, along one fixed tree over the ranks. Integers that
 * differ in type are widened, and a sum or product that does not fit is an error.
 * Options: op ("sum", "prod", "max", "min", "band", "bor", "bxor", "maxloc" or
 *   "minloc"); root (leave it out to give the result to all); or scatter, to give
 *   each rank its block of axis 0, with counts (default: even); or scan
 *   ("inclusive" or "exclusive"), to reduce over the ranks up to or before each.
 *   With masked or dry_run on any rank, nothing is reduced: the result on all is
 *   the common dtype, and masked if any rank said so.
 * With request->combine, op is only a name. The callback gets and gives equally
 * many elements, and must be associative. */
int rw_reduce(const rw_request *request, rw_reply *reply);

/* Reduces arrays of bytes, of any lengths, as whole values with request->combine.
 * Options: root or scan, as above; name and agree; in_turn (join each rank's value
 *   to the total of all before it, for an operator that is not associative). */
int rw_merge(const rw_request *request, rw_reply *reply);

/* rw_reduce to all ranks without JSON, for small arrays in tight loops. It needs
 * the output array, and meets rw_reduce on other ranks. It has a result only if
 * one of those is masked, or if op | RW_OR_WIDER was given and another rank's
 * integers are wider: the output array is then left alone. */
enum { RW_OR_WIDER = 256 };
int rw_allreduce(const rw_request *request, int op, rw_reply *reply);

/* A single value. */
typedef struct {
    int32_t type; /* RW_INT64 or RW_FLOAT64; RW_OPAQUE stands for any other value */
    union {
        int64_t integer;
        double real;
    } value;
} rw_number;

/* Replaces every rank's number by the reduction, in one agreement and without
 * arrays or JSON. If the types differ or an integer overflows, it becomes
 * RW_OPAQUE on all ranks. root, or -1 for allreduce, is only compared. */
int rw_reduce_number(const rw_request *request, int op, int root, rw_number *number, rw_reply *reply);

/* Reduces batches by key. It takes no arrays.
 * Batches: at least one, of one schema: the key columns, of flat types, then the values.
 * Options: keys (how many; default: 1); ops (a name for each value column), or measures
 *   (a list of {name, column, op}, where op may also be "size", "count", "mean", "var"
 *   or "std"); root or scatter, as for rw_reduce; owners (with scatter, the rank of each
 *   batch; default: by the hash of each key); threads (the most to use; default: 1);
 *   name (of the call, for messages); one_batch (false saves joining the result).
 * Result: offset, global_rows; and one batch, on a rank that gets one. */
int rw_reduce_keyed(const rw_request *request, rw_reply *reply);

/* The correctly rounded sum of all elements on all ranks.
 * Result: the float64's bits, as an unsigned integer.
 * Options: keep (sum over all but so many leading axes; the result is then an
 *   array); masked (which that result has on all ranks, if any says so);
 *   labels (texts by name, on each of which the ranks that state it must agree). */
int rw_fsum(const rw_request *request, rw_reply *reply);

/* ---- NetCDF ----
 *
 * The request's object is the file, and its comm the one that opened it. Bytes
 * (marked "base64") are strings in that encoding. A name may begin with a path.
 *
 * type:      "int8" to "uint64", "float32", "float64", "char", "string", or the
 *            name of one of the file's enum types.
 * selection: for each dimension {start, count, step} or {count, points}, the
 *            points ascending. Its array has the counts as its shape, axes of
 *            length 1 aside, or is flat.
 * attribute: {name, type, data (base64) or strings (each base64), stored}; the
 *            optional stored is the type in the file.
 * text:      "char" if a uint8 array holds characters; "string" if it holds
 *            strings in C order, each ended by a null; else absent. */

/* LOCAL. Binds libnetcdf. Options: library, as for rw_ncfile_open.
 * Result: {zstd, direct_chunks}, what the HDF5 under it can do. */
int rw_netcdf_probe(const rw_request *request, rw_reply *reply);

/* LOCAL. Makes a closed file. Result: its handle. */
int rw_ncfile_new(const rw_request *request, rw_reply *reply);

/* COLLECTIVE. Options: path (base64), mode ("r", "r+", "w", "x" or "a"), format
 *   (netCDF4's names), atomic, library (base64: a shared object that is or links
 *   libnetcdf), and for libnetcdf's parallel I/O mpi: {comm, info}, as Fortran handles;
 *   background (a second communicator of the same ranks, on which compressed writes
 *   go on after their calls return; it needs MPI_THREAD_MULTIPLE). */
int rw_ncfile_open(const rw_request *request, rw_reply *reply);

/* COLLECTIVE, but local on a closed file or a communicator that has failed. */
int rw_ncfile_close(const rw_request *request, rw_reply *reply);

/* COLLECTIVE. Begins a block that an error on any rank ends on all. */
int rw_ncfile_enter(const rw_request *request, rw_reply *reply);

/* COLLECTIVE. Ends the block and closes the file. Options: as for rw_block_leave. */
int rw_ncfile_leave(const rw_request *request, rw_reply *reply);

/* LOCAL. Options: about, with the further options and the result of each:
 *   "open"                  whether the file is open
 *   "file"                  {format, format_name, current, held, file_id, group_id}
 *   "group": name           {path, groups, descendants, dims, visible_dims, vars}
 *   "dim": name             {name, size, unlimited}
 *   "var": name, atts, access, selection
 *                           {path, type, stored, enum, dims, atts, chunks,
 *                           compression, written, fill_is_open}; with access it
 *                           fails unless the values in selection can be read
 *   "att": var, name, type  an attribute, converted if type is given
 *   "atts": var             all attributes; var "" is the current group
 *   "has_att": var, name    whether there is one */
int rw_ncfile_inquire(const rw_request *request, rw_reply *reply);

/* LOCAL. Changes the current group. Options: name. */
int rw_ncfile_set_grp(const rw_request *request, rw_reply *reply);

/* COLLECTIVE. Options: edit, with the further options of each:
 *   "sync"; "def_grp" and "def_grp_p": name; "def_dim": name, size (0 is unlimited);
 *   "rename_grp", "rename_dim" and "rename_var": name, to;
 *   "put_att" (ranks must agree on the names) and "put_atts": var, atts;
 *   "del_att": var, name; "rename_att": var, name, to. */
int rw_ncfile_edit(const rw_request *request, rw_reply *reply);

/* COLLECTIVE. Options: name, type, dims, atts, compression, level, shuffle, chunks,
 *   significant_digits, significant_bits, no_fill,
 *   and dim_size to define a dimension of which this is the coordinate.
 *   With write, options as for rw_ncfile_put_var, array 0 is then written. With
 *   stack as well, its length, the ranks' arrays are joined as a new coordinate,
 *   in which equal pieces count once. Result, with write: {written, start}. */
int rw_ncfile_def_var(const rw_request *request, rw_reply *reply);

/* COLLECTIVE. Writes array 0. Options: name, selection (null to write nothing), text,
 *   shape (of an array of strings), single (all ranks name one element, and only
 *   rank 0 has an array), threads, incomplete (if any rank says so, the arguments
 *   are only checked). Result: whether it wrote. */
int rw_ncfile_put_var(const rw_request *request, rw_reply *reply);

/* COLLECTIVE, for a writable file. Fills array 0, or for strings gives one buffer.
 * Options: name, selection, text, threads. */
int rw_ncfile_get_var(const rw_request *request, rw_reply *reply);

/* LOCAL. The same, for a read-only file. */
int rw_ncfile_get_var_local(const rw_request *request, rw_reply *reply);

/* ---- Grids and meshes ---- */

/* COLLECTIVE. Options: count. Result: the sum of the lower ranks' counts. */
int rw_slab_stack(const rw_request *request, rw_reply *reply);

/* COLLECTIVE. Cuts a grid into blocks.
 * Options: shape, ranks (the process grid; a 0 is chosen), halo, periodic, extra
 *   (points of shape that go to the last block).
 * Result: {ranks, coords, start, count}. */
int rw_decompose(const rw_request *request, rw_reply *reply);

/* LOCAL. A grid on request->comm, with the options of rw_decompose.
 * Result: the same, and its handle. */
int rw_grid_new(const rw_request *request, rw_reply *reply);

/* COLLECTIVE. The object is a grid. Array 0 is read and array 1 written; off the root,
 * the one for the whole grid is not looked at.
 * Options: root, or other (a grid's handle); label (text that the ranks must share). */
int rw_grid_gather(const rw_request *request, rw_reply *reply);
int rw_grid_scatter(const rw_request *request, rw_reply *reply);
int rw_grid_redistribute(const rw_request *request, rw_reply *reply);

/* COLLECTIVE. An order takes values with any global indices (array 0, int64) to
 * contiguous ranges.
 * Result: {handle, start, count, gaps}, and a buffer of int64 if this rank holds only
 *   those indices of its range. An index map is an order of owned indices that also
 *   has ghosts (array 1).
 * Options: size. */
int rw_order_new(const rw_request *request, rw_reply *reply);
int rw_index_map_new(const rw_request *request, rw_reply *reply);

/* COLLECTIVE. The object is an order or an index map. Array 0 is read and array 1
 * written.
 * Options: label. */
int rw_order_sort(const rw_request *request, rw_reply *reply);
int rw_order_unsort(const rw_request *request, rw_reply *reply);

/* COLLECTIVE. The object is a grid or an index map. Fills the halos of all arrays.
 * Options: corners, label. A rank waits for its neighbours only, so one far from a
 *   fault may get the error from a later call. rw_halo_begin gives a handle: the
 *   object of rw_halo_finish, which takes the same arrays. Release it afterwards. */
int rw_halo_exchange(const rw_request *request, rw_reply *reply);
int rw_halo_begin(const rw_request *request, rw_reply *reply);
int rw_halo_finish(const rw_request *request, rw_reply *reply);

/* ---- Contexts and GPUs ----
 *
 * A context is a value, not a handle: the JSON object that rw_context_update
 * returns. Pass it back unchanged as the option context, or leave that out for
 * the defaults. request->comm may be 0, for this process alone; otherwise it
 * tells which ranks share this node. So does the option node, {rank, size}, of
 * rw_context_update and rw_context_threads, for a caller with no communicator yet. */

/* LOCAL. Changes parameters, all or none. A GPU that is chosen becomes the
 * calling thread's current device.
 * Options: context; parameters (strings; null leaves one as it is), or saved (text
 *   from rw_context_save).
 * Result: context, with device {kind, ordinal} and each other parameter under
 *   its name; and, if there are any, the lists unknown (keys), warnings and
 *   deprecations; and the position that saved holds. */
int rw_context_update(const rw_request *request, rw_reply *reply);

/* LOCAL. Options: context; position, of the caller's MT19937: {rank, seed, spawned,
 *   state (base64), next}. Result: text that every later version can load. */
int rw_context_save(const rw_request *request, rw_reply *reply);

/* LOCAL. Result: the number of threads for this rank to use.
 * Options: context; omp_num_threads, omp_thread_limit (the variables' text);
 *   enter (a collective call follows: a bare "cuda" takes this rank's GPU). */
int rw_context_threads(const rw_request *request, rw_reply *reply);

/* LOCAL. Options: context, iteration; or after (another rank's saved position).
 * Result: the seed to start a generator from, unsigned. */
int rw_context_seed(const rw_request *request, rw_reply *reply);

/* LOCAL. Fills array 0 (float64, C order) with the random numbers of global positions.
 * Options: context, stream, normal (else uniform); shape and start, which place the
 *   array in a grid, unless array 1 (int64) lists the positions. */
int rw_context_random(const rw_request *request, rw_reply *reply);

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

/* ---- Flop counters ----
 *
 * After rw_flops_create, the counter is request->object. A count or a rate that
 * is unavailable is null. */

/* LOCAL. Makes a stopped counter; it is no error if this machine cannot count.
 * Options: scope ("process", the default, or "thread"), backend ("perf", "papi" or
 *   "trace"), event (instead of flops); papi_dir (the only folder to load libpapi
 *   from), fallback_dir (one to try after the system's).
 * Result: its handle, for rw_release. */
int rw_flops_create(const rw_request *request, rw_reply *reply);

/* LOCAL. Start and stop counting for the calling thread. A repeat does nothing. */
int rw_flops_start(const rw_request *request, rw_reply *reply);
int rw_flops_stop(const rw_request *request, rw_reply *reply);

/* LOCAL. Declares work of known size. Options: flops (an unsigned integer). */
int rw_flops_add(const rw_request *request, rw_reply *reply);

/* LOCAL. Result: count; source ("perf", "papi", "declared" or "traced"), if any;
 * reason if it was not measured. */
int rw_flops_read(const rw_request *request, rw_reply *reply);

/* COLLECTIVE. Fails if any thread has not stopped.
 * Result: sum, max, min (each with real, proc, mflops, gflop, gflop_per_s);
 *   ranks (a list of the same, each with its rank); slowest_rank, scaled,
 *   declared_gflop, coverage; source, event, reason and notes (a list) where they apply;
 *   text (to print). */
int rw_flops_report(const rw_request *request, rw_reply *reply);

/* ---- Tracing ----
 *
 * For a binding that hooks NumPy. A counter has a traced count only once
 * rw_trace_checked has told of a hook that passed. All are LOCAL, and are for
 * one thread at a time. */

/* Options: loops (a list of ufunc, types such as "dd->d", and original, the loop's
 *   address).
 * Result: for each, null if its work is not counted; else address (of its hook, 0
 *   if none is left), and the shapes and flops of a case to check it with. */
int rw_trace_loops(const rw_request *request, rw_reply *reply);

/* Hook a loaded library's calls of BLAS and LAPACK, and undo that.
 * Options: library (its path, in base64). */
int rw_trace_redirect(const rw_request *request, rw_reply *reply);
int rw_trace_restore(const rw_request *request, rw_reply *reply);

/* Keeps the calling thread's work out of all counters. Options: on.
 * Result: the flops kept out since the last call. */
int rw_trace_divert(const rw_request *request, rw_reply *reply);

/* Options: passed (how many hooks did), failed (the others' names, for reports). */
int rw_trace_checked(const rw_request *request, rw_reply *reply);

/* ---- Profiles ----
 *
 * After rw_profile_create, the profile is request->object. While it is started, it
 * records every collective operation of the process. */

/* LOCAL. Makes a stopped profile. Options: flops (read the traced ones),
 *   all_regions (record those of other profiles too).
 * Result: its handle, for rw_release. */
int rw_profile_create(const rw_request *request, rw_reply *reply);

/* LOCAL. A repeat does nothing. */
int rw_profile_start(const rw_request *request, rw_reply *reply);
int rw_profile_stop(const rw_request *request, rw_reply *reply);

/* LOCAL. Enters or leaves a region on the calling thread. name is UTF-8. */
void rw_profile_region(rw_handle profile, const char *name, size_t length, int entering);

/* LOCAL. The thread's operations between these two are recorded as one call, or with
 * length 0 as part of the call before. Only the outermost pair counts.
 * rw_profile_file_bytes adds I/O that the binding did itself. */
void rw_profile_begin_call(void);
void rw_profile_end_call(const char *name, size_t length);
void rw_profile_file_bytes(int64_t bytes);

/* COLLECTIVE. Result: ranks, coverage, advice; total and rows (a list), each with
 *   path, name, depth, is_call, calls, seconds_max, seconds_min, slowest_rank,
 *   wait_seconds, messages, bytes, file_bytes and gflop; title, cells and note (the
 *   parts of the table) and text (to print). */
int rw_profile_report(const rw_request *request, rw_reply *reply);

/* COLLECTIVE. Rank 0 writes the timeline, in the Trace Event format. Options: path. */
int rw_profile_write_trace(const rw_request *request, rw_reply *reply);

#ifdef __cplusplus
}
#endif
#endif
