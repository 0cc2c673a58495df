// Compiles only if prototypes.h agrees with the real headers, which must be
// those of an MPI build of libnetcdf on HDF5 2:
//
//   cc -fsyntax-only -I PREFIX/include check_prototypes.c
#include <hdf5.h>
#include <netcdf.h>
#include <netcdf_filter.h>
#include <netcdf_par.h>

#include "../journal.h"
#include "../prototypes.h"

#define SAME_FUNCTION(result, name, parameters, arguments) \
  _Static_assert(__builtin_types_compatible_p(__typeof__(&name), result(*) parameters), #name);
RW_NETCDF_FUNCTIONS(SAME_FUNCTION)
RW_HDF5_FUNCTIONS(SAME_FUNCTION)
SAME_FUNCTION(const char *, nc_strerror, (int), ())

#define SAME_VALUE(name, value) _Static_assert(name == value, #name);
RW_NC_CONSTANTS(SAME_VALUE)

#define SAME_PLACE(ours, theirs, member) _Static_assert(offsetof(ours, member) == offsetof(theirs, member), #member);
#define DRIVER_MEMBER(member) SAME_PLACE(rw_driver, H5FD_class_t, member)
DRIVER_MEMBER(version) DRIVER_MEMBER(value) DRIVER_MEMBER(get_eoa) DRIVER_MEMBER(read) DRIVER_MEMBER(write)
DRIVER_MEMBER(read_vector) DRIVER_MEMBER(write_selection) DRIVER_MEMBER(truncate)
SAME_PLACE(rw_driver_file, H5FD_t, cls)
SAME_PLACE(rw_driver_file, H5FD_t, fileno)
_Static_assert(sizeof(rw_driver_file) == sizeof(H5FD_t), "H5FD_t");
