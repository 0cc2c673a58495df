/* Compiles only if binding.h agrees with papi.h. */
#include <papi.h>
#include <stddef.h>

#define RW_PAPI_OPTION PAPI_option_t
#include "../binding.h"

#define SAME_TYPE(result, name, parameters, arguments)                                                                 \
    _Static_assert(__builtin_types_compatible_p(__typeof__(PAPI_##name), result parameters), #name);
RW_PAPI_FUNCTIONS(SAME_TYPE)

#define SAME_VALUE(name) _Static_assert(RW_##name == name, #name)
SAME_VALUE(PAPI_OK);
SAME_VALUE(PAPI_NULL);
SAME_VALUE(PAPI_EINVAL);
SAME_VALUE(PAPI_EISRUN);
SAME_VALUE(PAPI_INHERIT);
SAME_VALUE(PAPI_INHERIT_ALL);

_Static_assert(offsetof(PAPI_option_t, inherit.eventset) == offsetof(rw_papi_inherit_option, eventset), "eventset");
_Static_assert(offsetof(PAPI_option_t, inherit.inherit) == offsetof(rw_papi_inherit_option, inherit), "inherit");
_Static_assert(sizeof(PAPI_option_t) <= RW_PAPI_OPTION_SIZE, "PAPI_option_t");
_Static_assert(PAPI_VER_CURRENT == (PAPI_VERSION_MAJOR(PAPI_VERSION) << 24 | PAPI_VERSION_MINOR(PAPI_VERSION) << 16), "version");
