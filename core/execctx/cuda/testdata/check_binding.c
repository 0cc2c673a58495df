/* Compiles only if binding.h agrees with cuda.h. */
#include <cuda.h>

#include "../binding.h"

#define SAME_TYPE(symbol, parameters, arguments)                                                                       \
    _Static_assert(__builtin_types_compatible_p(__typeof__(symbol), CUresult parameters), #symbol);
RW_CUDA_FUNCTIONS(SAME_TYPE)

#define SAME_VALUE(name) _Static_assert((int)RW_##name == (int)name, #name)
SAME_VALUE(CUDA_SUCCESS);
SAME_VALUE(CUDA_ERROR_OUT_OF_MEMORY);
SAME_VALUE(CUDA_ERROR_NO_DEVICE);
SAME_VALUE(CU_MEMORYTYPE_HOST);
SAME_VALUE(CU_MEMORYTYPE_DEVICE);
SAME_VALUE(CU_MEMHOSTALLOC_PORTABLE);
SAME_VALUE(CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL);

_Static_assert(sizeof(CUresult) == sizeof(int) && sizeof(CUpointer_attribute) == sizeof(int), "enumerations");
_Static_assert(__builtin_types_compatible_p(CUdevice, int), "CUdevice");
_Static_assert(__builtin_types_compatible_p(CUdeviceptr, unsigned long long), "CUdeviceptr");

#define SAME_PLACE(ours, theirs) _Static_assert(offsetof(rw_cuda_rows, ours) == offsetof(CUDA_MEMCPY2D, theirs), #theirs)
SAME_PLACE(from.memory_type, srcMemoryType);
SAME_PLACE(from.host, srcHost);
SAME_PLACE(from.device, srcDevice);
SAME_PLACE(from.pitch, srcPitch);
SAME_PLACE(to.memory_type, dstMemoryType);
SAME_PLACE(to.host, dstHost);
SAME_PLACE(to.device, dstDevice);
SAME_PLACE(to.pitch, dstPitch);
SAME_PLACE(width_bytes, WidthInBytes);
SAME_PLACE(height, Height);
_Static_assert(sizeof(rw_cuda_rows) == sizeof(CUDA_MEMCPY2D), "CUDA_MEMCPY2D");
