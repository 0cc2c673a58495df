#include "shim.h"

void *rw_libnc_addresses[rw_libnc_count];

#define RW_NAME(result, name, parameters, arguments) #name,

const char *rw_libnc_name(int index) {
  static const char *const names[] = {RW_NETCDF_FUNCTIONS(RW_NAME) RW_HDF5_FUNCTIONS(RW_NAME)};
  return names[index];
}
