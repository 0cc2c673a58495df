#ifndef RANKWISE_NETCDF_H
#define RANKWISE_NETCDF_H

#include "rankwise.h"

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
 *   libnetcdf), and for libnetcdf's parallel I/O mpi: {comm, info}, as Fortran handles. */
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
 *                           {path, type, stored, enum, dims, atts}; with access it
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
 *   no_fill, and dim_size to define a dimension of which this is the coordinate.
 *   With write, options as for rw_ncfile_put_var, array 0 is then written. With
 *   stack as well, its length, the ranks' arrays are joined as a new coordinate. */
int rw_ncfile_def_var(const rw_request *request, rw_reply *reply);

/* COLLECTIVE. Writes array 0. Options: name, selection (null to write nothing), text,
 *   shape (of an array of strings), single (all ranks name one element, and only
 *   rank 0 has an array), threads. */
int rw_ncfile_put_var(const rw_request *request, rw_reply *reply);

/* COLLECTIVE, for a writable file. Fills array 0, or for strings gives one buffer.
 * Options: name, selection, text, threads. */
int rw_ncfile_get_var(const rw_request *request, rw_reply *reply);

/* LOCAL. The same, for a read-only file. */
int rw_ncfile_get_var_local(const rw_request *request, rw_reply *reply);

/* COLLECTIVE. Options: count. Result: the sum of the lower ranks' counts. */
int rw_slab_stack(const rw_request *request, rw_reply *reply);

/* COLLECTIVE. Cuts a grid into blocks. Options: shape, ranks (the process grid; a 0
 * is chosen). Result: {ranks, coords, start, count}. */
int rw_decompose(const rw_request *request, rw_reply *reply);

#endif
