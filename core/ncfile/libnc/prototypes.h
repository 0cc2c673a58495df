// The part of libnetcdf and HDF5 that rankwise uses. Neither library's headers
// are needed to build; testdata/check_prototypes.c compiles these lists
// against the real ones.
#ifndef RW_NC_PROTOTYPES_H
#define RW_NC_PROTOTYPES_H

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

// X(result, name, parameters, arguments)
#define RW_NETCDF_FUNCTIONS(X) \
  X(int, nc_open, (const char *path, int mode, int *id), (path, mode, id)) \
  X(int, nc_create, (const char *path, int mode, int *id), (path, mode, id)) \
  X(int, nc_open_par_fortran, (const char *path, int mode, int comm, int info, int *id), (path, mode, comm, info, id)) \
  X(int, nc_create_par_fortran, (const char *path, int mode, int comm, int info, int *id), (path, mode, comm, info, id)) \
  X(int, nc_var_par_access, (int id, int var, int access), (id, var, access)) \
  X(int, nc_set_default_format, (int format, int *old), (format, old)) \
  X(int, nc_close, (int id), (id)) \
  X(int, nc_sync, (int id), (id)) \
  X(int, nc_redef, (int id), (id)) \
  X(int, nc__enddef, (int id, size_t h_free, size_t v_align, size_t v_free, size_t r_align), (id, h_free, v_align, v_free, r_align)) \
  X(int, nc_inq_format, (int id, int *format), (id, format)) \
  X(int, nc_def_grp, (int id, const char *name, int *child), (id, name, child)) \
  X(int, nc_rename_grp, (int id, const char *name), (id, name)) \
  X(int, nc_inq_grps, (int id, int *n, int *children), (id, n, children)) \
  X(int, nc_inq_grpname, (int id, char *name), (id, name)) \
  X(int, nc_def_dim, (int id, const char *name, size_t length, int *dim), (id, name, length, dim)) \
  X(int, nc_rename_dim, (int id, int dim, const char *name), (id, dim, name)) \
  X(int, nc_inq_dim, (int id, int dim, char *name, size_t *length), (id, dim, name, length)) \
  X(int, nc_inq_dimids, (int id, int *n, int *dims, int parents), (id, n, dims, parents)) \
  X(int, nc_inq_unlimdims, (int id, int *n, int *dims), (id, n, dims)) \
  X(int, nc_inq_typeids, (int id, int *n, int *types), (id, n, types)) \
  X(int, nc_inq_user_type, (int id, int type, char *name, size_t *size, int *base, size_t *members, int *class_), (id, type, name, size, base, members, class_)) \
  X(int, nc_inq_enum_member, (int id, int type, int index, char *name, void *value), (id, type, index, name, value)) \
  X(int, nc_inq_varnatts, (int id, int var, int *n), (id, var, n)) \
  X(int, nc_inq_attname, (int id, int var, int index, char *name), (id, var, index, name)) \
  X(int, nc_inq_att, (int id, int var, const char *name, int *type, size_t *length), (id, var, name, type, length)) \
  X(int, nc_get_att, (int id, int var, const char *name, void *values), (id, var, name, values)) \
  X(int, nc_put_att, (int id, int var, const char *name, int type, size_t length, const void *values), (id, var, name, type, length, values)) \
  X(int, nc_del_att, (int id, int var, const char *name), (id, var, name)) \
  X(int, nc_rename_att, (int id, int var, const char *name, const char *to), (id, var, name, to)) \
  X(int, nc_def_var, (int id, const char *name, int type, int ndims, const int *dims, int *var), (id, name, type, ndims, dims, var)) \
  X(int, nc_rename_var, (int id, int var, const char *name), (id, var, name)) \
  X(int, nc_inq_varids, (int id, int *n, int *vars), (id, n, vars)) \
  X(int, nc_inq_var, (int id, int var, char *name, int *type, int *ndims, int *dims, int *natts), (id, var, name, type, ndims, dims, natts)) \
  X(int, nc_def_var_chunking, (int id, int var, int storage, const size_t *chunks), (id, var, storage, chunks)) \
  X(int, nc_def_var_fill, (int id, int var, int no_fill, const void *value), (id, var, no_fill, value)) \
  X(int, nc_def_var_deflate, (int id, int var, int shuffle, int deflate, int level), (id, var, shuffle, deflate, level)) \
  X(int, nc_def_var_filter, (int id, int var, unsigned filter, size_t n, const unsigned *parameters), (id, var, filter, n, parameters)) \
  X(int, nc_def_var_quantize, (int id, int var, int mode, int digits), (id, var, mode, digits)) \
  X(int, nc_inq_var_chunking, (int id, int var, int *storage, size_t *chunks), (id, var, storage, chunks)) \
  X(int, nc_inq_var_filter_ids, (int id, int var, size_t *n, unsigned *filters), (id, var, n, filters)) \
  X(int, nc_inq_var_endian, (int id, int var, int *order), (id, var, order)) \
  X(const char *, nc_inq_libvers, (void), ()) \
  X(int, nc_inq_var_quantize, (int id, int var, int *mode, int *digits), (id, var, mode, digits)) \
  X(int, nc_put_vars, (int id, int var, const size_t *start, const size_t *count, const ptrdiff_t *step, const void *values), (id, var, start, count, step, values)) \
  X(int, nc_get_vars, (int id, int var, const size_t *start, const size_t *count, const ptrdiff_t *step, void *values), (id, var, start, count, step, values)) \
  X(int, nc_free_string, (size_t n, char **strings), (n, strings))

// Identifiers (hid_t) are int64_t and sizes (hsize_t) uint64_t since HDF5 1.10.
// Enumerations are int or unsigned, as the compiler makes them.
#define RW_HDF5_FUNCTIONS(X) \
  X(int, H5Eset_auto2, (int64_t stack, int (*report)(int64_t, void *), void *data), (stack, report, data)) \
  X(ssize_t, H5Fget_obj_count, (int64_t file, unsigned kinds), (file, kinds)) \
  X(ssize_t, H5Fget_obj_ids, (int64_t file, unsigned kinds, size_t n, int64_t *ids), (file, kinds, n, ids)) \
  X(int, H5get_libversion, (unsigned *major, unsigned *minor, unsigned *release), (major, minor, release)) \
  X(int64_t, H5Fget_access_plist, (int64_t file), (file)) \
  X(int, H5Fget_fileno, (int64_t file, unsigned long *number), (file, number)) \
  X(int, H5Fget_vfd_handle, (int64_t file, int64_t list, void **handle), (file, list, handle)) \
  X(int, H5Fget_filesize, (int64_t file, uint64_t *size), (file, size)) \
  X(int, H5Fget_eoa, (int64_t file, uint64_t *end), (file, end)) \
  X(int, H5Fincrement_filesize, (int64_t file, uint64_t increment), (file, increment)) \
  X(int64_t, H5Pget_driver, (int64_t list), (list)) \
  X(int, H5Tget_class, (int64_t type), (type)) \
  X(int, H5Lexists, (int64_t file, const char *path, int64_t list), (file, path, list)) \
  X(int64_t, H5Dopen2, (int64_t file, const char *path, int64_t list), (file, path, list)) \
  X(int, H5Dclose, (int64_t dataset), (dataset)) \
  X(int64_t, H5Dget_space, (int64_t dataset), (dataset)) \
  X(int64_t, H5Dget_type, (int64_t dataset), (dataset)) \
  X(int64_t, H5Dget_create_plist, (int64_t dataset), (dataset)) \
  X(int, H5Dset_extent, (int64_t dataset, const uint64_t *extent), (dataset, extent)) \
  X(int, H5Dget_chunk_storage_size, (int64_t dataset, const uint64_t *at, uint64_t *size), (dataset, at, size)) \
  X(int, H5Dwrite_chunk, (int64_t dataset, int64_t list, uint32_t skipped, const uint64_t *at, size_t size, const void *chunk), (dataset, list, skipped, at, size, chunk)) \
  X(int, H5Dread_chunk1, (int64_t dataset, int64_t list, const uint64_t *at, uint32_t *skipped, void *chunk), (dataset, list, at, skipped, chunk)) \
  X(int, H5Dread_chunk2, (int64_t dataset, int64_t list, const uint64_t *at, uint32_t *skipped, void *chunk, size_t *size), (dataset, list, at, skipped, chunk, size)) \
  X(int, H5Sget_simple_extent_dims, (int64_t space, uint64_t *extent, uint64_t *limit), (space, extent, limit)) \
  X(int, H5Sclose, (int64_t space), (space)) \
  X(int, H5Tget_order, (int64_t type), (type)) \
  X(size_t, H5Tget_size, (int64_t type), (type)) \
  X(size_t, H5Tget_precision, (int64_t type), (type)) \
  X(int, H5Tclose, (int64_t type), (type)) \
  X(int, H5Pget_layout, (int64_t list), (list)) \
  X(int, H5Pget_chunk, (int64_t list, int n, uint64_t *shape), (list, n, shape)) \
  X(int, H5Pget_chunk_opts, (int64_t list, unsigned *options), (list, options)) \
  X(int, H5Pget_alloc_time, (int64_t properties, int *time), (properties, time)) \
  X(int, H5Pget_fill_value, (int64_t list, int64_t type, void *value), (list, type, value)) \
  X(int, H5Pget_nfilters, (int64_t list), (list)) \
  X(int, H5Pget_filter2, (int64_t list, unsigned index, unsigned *flags, size_t *n, unsigned *parameters, size_t size, char *name, unsigned *config), (list, index, flags, n, parameters, size, name, config)) \
  X(int, H5Pclose, (int64_t list), (list)) \
  X(int, H5Zfilter_avail, (int filter), (filter))

// X(name, value)
#define RW_NC_CONSTANTS(X) \
  X(NC_NOWRITE, 0) X(NC_WRITE, 1) X(NC_NOCLOBBER, 4) X(NC_64BIT_DATA, 0x20) X(NC_CLASSIC_MODEL, 0x100) \
  X(NC_64BIT_OFFSET, 0x200) X(NC_NETCDF4, 0x1000) X(NC_COLLECTIVE, 1) X(NC_CHUNKED, 0) X(NC_GLOBAL, -1) \
  X(NC_ENDIAN_BIG, 2) X(NC_MAX_NAME, 256) X(NC_MAX_VAR_DIMS, 1024) \
  X(NC_FORMAT_CLASSIC, 1) X(NC_FORMAT_64BIT_OFFSET, 2) X(NC_FORMAT_NETCDF4, 3) \
  X(NC_FORMAT_NETCDF4_CLASSIC, 4) X(NC_FORMAT_64BIT_DATA, 5) \
  X(NC_BYTE, 1) X(NC_CHAR, 2) X(NC_SHORT, 3) X(NC_INT, 4) X(NC_FLOAT, 5) X(NC_DOUBLE, 6) X(NC_UBYTE, 7) \
  X(NC_USHORT, 8) X(NC_UINT, 9) X(NC_INT64, 10) X(NC_UINT64, 11) X(NC_STRING, 12) \
  X(NC_VLEN, 13) X(NC_OPAQUE, 14) X(NC_ENUM, 15) X(NC_COMPOUND, 16) \
  X(NC_EEXIST, -35) X(NC_EINVAL, -36) X(NC_EPERM, -37) X(NC_ENOTINDEFINE, -38) X(NC_EINDEFINE, -39) \
  X(NC_EINVALCOORDS, -40) X(NC_ENAMEINUSE, -42) X(NC_ENOTATT, -43) X(NC_EBADTYPE, -45) X(NC_EBADDIM, -46) \
  X(NC_ENOTVAR, -49) X(NC_ENOTNC, -51) X(NC_ECHAR, -56) X(NC_EEDGE, -57) X(NC_EBADNAME, -59) \
  X(NC_ERANGE, -60) X(NC_ETRUNC, -64) X(NC_EHDFERR, -101) X(NC_ENOTNC4, -111) \
  X(NC_ELATEFILL, -122) X(NC_ENOGRP, -125) X(NC_EBADCHUNK, -127) X(NC_ENOTBUILT, -128) X(NC_ENOFILTER, -136) \
  X(H5F_OBJ_FILE, 1) X(H5F_OBJ_ALL, 0x1f) X(H5P_DEFAULT, 0) X(H5E_DEFAULT, 0) X(H5S_MAX_RANK, 32) \
  X(NC_EVARSIZE, -62) X(NC_QUANTIZE_GRANULARBR, 2) X(NC_QUANTIZE_BITROUND, 3) \
  X(H5FD_MEM_DEFAULT, 0) X(H5FD_MEM_DRAW, 3) X(H5FD_CLASS_VERSION, 1) X(H5_VFD_SEC2, 0) \
  X(H5D_ALLOC_TIME_EARLY, 1) X(H5T_STRING, 3) \
  X(H5D_CHUNKED, 2) X(H5T_ORDER_BE, 1) X(H5Z_FILTER_DEFLATE, 1) X(H5Z_FILTER_SHUFFLE, 2) \
  X(H5Z_FILTER_SZIP, 4) X(H5Z_FILTER_BZIP2, 307) X(H5Z_FILTER_BLOSC, 32001) X(H5Z_FILTER_ZSTD, 32015) \
  X(H5Z_MAX_NFILTERS, 32)

#endif
