/* The part of the CUDA driver's interface that we call. A test compares it with cuda.h where that is installed. */
#ifndef RANKWISE_CUDA_BINDING_H
#define RANKWISE_CUDA_BINDING_H

#include <stddef.h>

#ifndef CUDA_VERSION /* otherwise cuda.h has been included, and its own types stand in for these */
typedef int CUresult;
typedef int CUdevice;
typedef int CUpointer_attribute;
typedef unsigned long long CUdeviceptr;
typedef struct CUctx_st *CUcontext;
typedef struct CUstream_st *CUstream;
typedef struct rw_cuda_rows CUDA_MEMCPY2D;
#endif

enum {
    RW_CUDA_SUCCESS = 0,
    RW_CUDA_ERROR_OUT_OF_MEMORY = 2,
    RW_CUDA_ERROR_NO_DEVICE = 100,
    RW_CU_MEMORYTYPE_HOST = 1,
    RW_CU_MEMORYTYPE_DEVICE = 2,
    RW_CU_MEMHOSTALLOC_PORTABLE = 1,
    RW_CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL = 9,
};

/* CUDA_MEMCPY2D, whose source and destination have the same fields. */
typedef struct {
    size_t x_bytes, y;
    int memory_type;
    void *host;
    CUdeviceptr device;
    void *array;
    size_t pitch;
} rw_cuda_side;
typedef struct rw_cuda_rows {
    rw_cuda_side from, to;
    size_t width_bytes, height;
} rw_cuda_rows;

/* X(symbol, parameters, arguments); each returns a CUresult. */
#define RW_CUDA_FUNCTIONS(X)                                                                                           \
    X(cuInit, (unsigned flags), (flags))                                                                               \
    X(cuGetErrorString, (CUresult code, const char **text), (code, text))                                              \
    X(cuDeviceGetCount, (int *count), (count))                                                                         \
    X(cuDeviceGet, (CUdevice *device, int ordinal), (device, ordinal))                                                 \
    X(cuDeviceGetName, (char *name, int size, CUdevice device), (name, size, device))                                  \
    X(cuDevicePrimaryCtxRetain, (CUcontext *context, CUdevice device), (context, device))                              \
    X(cuCtxSetCurrent, (CUcontext context), (context))                                                                 \
    X(cuCtxPushCurrent_v2, (CUcontext context), (context))                                                             \
    X(cuCtxPopCurrent_v2, (CUcontext *context), (context))                                                             \
    X(cuCtxSynchronize, (void), ())                                                                                    \
    X(cuStreamSynchronize, (CUstream stream), (stream))                                                                \
    X(cuPointerGetAttribute, (void *value, CUpointer_attribute which, CUdeviceptr at), (value, which, at))             \
    X(cuMemHostAlloc, (void **memory, size_t size, unsigned flags), (memory, size, flags))                             \
    X(cuMemFreeHost, (void *memory), (memory))                                                                         \
    X(cuMemcpyDtoH_v2, (void *to, CUdeviceptr from, size_t size), (to, from, size))                                    \
    X(cuMemcpyHtoD_v2, (CUdeviceptr to, const void *from, size_t size), (to, from, size))                              \
    X(cuMemcpy2DUnaligned_v2, (const CUDA_MEMCPY2D *rows), (rows))

#endif
