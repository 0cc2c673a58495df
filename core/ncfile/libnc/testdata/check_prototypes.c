// Compiles only if prototypes.h agrees with the real headers, which must be
// those of an MPI build of libnetcdf on HDF5 2:
//
//   cc -fsyntax-only -I PREFIX/include check_prototypes.c
#include <hdf5.h>
#include <netcdf.h>
#include <netcdf_filter.h>
#include <netcdf_par.h>

#include "../prototypes.h"

#define SAME_FUNCTION(result, name, parameters, arguments) \
  _Static_assert(__builtin_types_compatible_p(__typeof__(&name), result(*) parameters), #name);
RW_NETCDF_FUNCTIONS(SAME_FUNCTION)
RW_HDF5_FUNCTIONS(SAME_FUNCTION)
SAME_FUNCTION(const char *, nc_strerror, (int), ())

#define SAME_VALUE(name, value) _Static_assert(name == value, #name);
RW_NC_CONSTANTS(SAME_VALUE)
