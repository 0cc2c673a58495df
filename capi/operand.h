/* ---- Collectives on arrays and keyed columns ---- */
#ifndef RW_OPERAND_H
#define RW_OPERAND_H

#include "rankwise.h"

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
 *   array stands for another value, so no rank may pass an output array). */
int rw_bcast(const rw_request *request, rw_reply *reply);

/* Splits root's array on axis 0.
 * Options: root; label and encoded, as above; counts (rows for each rank; default: even);
 *   ranges ([start, stop] for each rank: then every rank passes a full-length
 *   input and output, only those rows are written, and there is no result). */
int rw_scatter(const rw_request *request, rw_reply *reply);

/* Joins the ranks' arrays on axis 0. The result also has counts, each rank's rows.
 * Options: root (leave it out to give the result to all); ranges, as above. */
int rw_gather(const rw_request *request, rw_reply *reply);

/* Splits each array on axis 0, and joins the r-th parts on rank r. The result
 * also has counts, the rows from each rank. Options: counts, the rows to each. */
int rw_alltoall(const rw_request *request, rw_reply *reply);

/* Operators. Sums and products of bools are RW_INT64. For RW_MAXLOC and
 * RW_MINLOC the last axis holds a 64-bit value and the bits of an int64 location. */
enum { RW_SUM, RW_PROD, RW_MAX, RW_MIN, RW_BAND, RW_BOR, RW_BXOR, RW_MAXLOC, RW_MINLOC };

/* Reduces element by element, in a fixed order.
 * Options: op ("sum", "prod", "max", "min", "band", "bor", "bxor", "maxloc" or
 *   "minloc"); root (leave it out to give the result to all); or scatter, to give
 *   each rank its block of axis 0, with counts (default: even). */
int rw_reduce(const rw_request *request, rw_reply *reply);

/* rw_reduce to all ranks without JSON, for small arrays in tight loops. It needs
 * the output array, has no result, and meets rw_reduce on other ranks. */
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
 * Batches: at least one, of one schema: a key column (strings, binary or
 *   integers), then value columns (bools, integers, float32 or float64).
 * Options: ops (a name for each value column); root or scatter, as for rw_reduce;
 *   owners (with scatter, the rank of each batch; default: by the hash of each key);
 *   threads (the most to use; default: 1).
 * Result: one batch, on a rank that gets one. */
int rw_reduce_keyed(const rw_request *request, rw_reply *reply);

/* The correctly rounded sum of all elements on all ranks. It takes no options.
 * Result: the float64's bits, as an unsigned integer. */
int rw_fsum(const rw_request *request, rw_reply *reply);

#endif
