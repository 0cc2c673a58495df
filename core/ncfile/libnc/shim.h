// For each function F of prototypes.h, call_F calls it through the address
// that Load found; for each constant K, rw_K is its value.
#ifndef RW_NC_SHIM_H
#define RW_NC_SHIM_H

#include <stdlib.h>
#include <string.h>

#include "prototypes.h"

#define RW_CONSTANT(name, value) rw_##name = value,
enum { RW_NC_CONSTANTS(RW_CONSTANT) };

#define RW_INDEX(result, name, parameters, arguments) rw_index_##name,
enum { RW_NETCDF_FUNCTIONS(RW_INDEX) RW_HDF5_FUNCTIONS(RW_INDEX) rw_libnc_count };

extern void *rw_libnc_addresses[rw_libnc_count];

// A function that this build lacks fails, by both libraries' conventions.
#define RW_CALL(result, name, parameters, arguments)                    \
  static inline result call_##name parameters {                         \
    result(*function) parameters = rw_libnc_addresses[rw_index_##name]; \
    return function ? function arguments : (result)rw_NC_ENOTBUILT;     \
  }
RW_NETCDF_FUNCTIONS(RW_CALL)
RW_HDF5_FUNCTIONS(RW_CALL)

const char *rw_libnc_name(int index);

static inline const char *call_nc_strerror(void *function, int code) {
  return ((const char *(*)(int))function)(code);
}

#endif
