/* A stand-in for libcuda.so.1 that is strict where the real one is.
 *
 * Its device addresses fault if the host touches them. Copies must stay inside an allocation, use pinned memory and
 * run in the context of the memory's GPU. Work queued on a stream takes effect only when that stream is waited for.
 * MOCK_GPUS sets the number of GPUs, and MOCK_INIT_ERROR what cuInit returns. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../binding.h"

enum { INVALID_VALUE = 1, NOT_INITIALIZED = 3, INVALID_DEVICE = 101, INVALID_CONTEXT = 201, PINNED = -1, DEPTH = 8 };
static const CUdeviceptr DEVICE_BIT = 1ULL << 62;

typedef struct block {
    char *memory;
    size_t size;
    int gpu; /* or PINNED */
    struct block *next;
} block;

typedef struct work {
    uintptr_t stream;
    char *target, *content;
    size_t size;
    struct work *next;
} work;

static block *blocks;
static work *queued;
static int gpus = -1;
static __thread int context_stack[DEPTH], top; /* 0 for none, otherwise the GPU's ordinal plus 1 */

int mock_pins, mock_pinned_now, mock_copies, mock_copy_error;
size_t mock_pin_limit = SIZE_MAX;

static char *allocate(size_t size, int gpu) {
    block *fresh = malloc(sizeof *fresh);
    *fresh = (block){memset(malloc(size + 1), 0xA5, size), size, gpu, blocks};
    return (blocks = fresh)->memory;
}

static block *holding(const char *start, size_t size) {
    block *b = blocks;
    while (b && !(b->memory <= start && start + size <= b->memory + b->size))
        b = b->next;
    return b;
}

static char *behind(CUdeviceptr address) { return (char *)(address ^ DEVICE_BIT); }

/* ---- What the tests use ---- */

CUdeviceptr mock_allocate(int gpu, size_t size) { return (CUdeviceptr)allocate(size, gpu) ^ DEVICE_BIT; }
void *mock_memory(CUdeviceptr address) { return behind(address); }
int mock_current_gpu(void) { return context_stack[top] - 1; }
int mock_started(void) { return gpus >= 0; }

void mock_queue_write(uintptr_t stream, CUdeviceptr address, const void *content, size_t size) {
    work *fresh = malloc(sizeof *fresh);
    *fresh = (work){stream, behind(address), memcpy(malloc(size), content, size), size, queued};
    queued = fresh;
}

void mock_stream_waits_for(uintptr_t waiting, uintptr_t producer) {
    for (work *w = queued; w; w = w->next)
        if (w->stream == producer) w->stream = waiting;
}

/* ---- The driver ---- */

#define DECLARE(symbol, parameters, arguments) CUresult symbol parameters;
RW_CUDA_FUNCTIONS(DECLARE)

CUresult cuInit(unsigned flags) {
    if (getenv("MOCK_INIT_ERROR")) return atoi(getenv("MOCK_INIT_ERROR"));
    gpus = getenv("MOCK_GPUS") ? atoi(getenv("MOCK_GPUS")) : 4;
    return flags ? INVALID_VALUE : gpus ? RW_CUDA_SUCCESS : RW_CUDA_ERROR_NO_DEVICE;
}

CUresult cuGetErrorString(CUresult code, const char **text) {
    *text = code ? "the mock refuses" : "no error";
    return RW_CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count) {
    *count = gpus;
    return gpus < 0 ? NOT_INITIALIZED : RW_CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
    *device = 100 + ordinal; /* a handle, which is not to be taken for the ordinal */
    return 0 <= ordinal && ordinal < gpus ? RW_CUDA_SUCCESS : INVALID_DEVICE;
}

CUresult cuDeviceGetName(char *name, int size, CUdevice device) {
    snprintf(name, size, "Mock GPU %d", device - 100);
    return RW_CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
    *context = (CUcontext)(intptr_t)(device - 100 + 1);
    return device >= 100 ? RW_CUDA_SUCCESS : INVALID_DEVICE;
}

CUresult cuCtxSetCurrent(CUcontext context) {
    context_stack[top] = (int)(intptr_t)context;
    return RW_CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent_v2(CUcontext context) {
    if (top + 1 == DEPTH) return INVALID_CONTEXT;
    top++;
    return cuCtxSetCurrent(context);
}

CUresult cuCtxPopCurrent_v2(CUcontext *context) {
    if (top == 0) return INVALID_CONTEXT;
    *context = (CUcontext)(intptr_t)context_stack[top--];
    return RW_CUDA_SUCCESS;
}

/* Runs what the current GPU has queued on one stream, or with 0 on all. */
static CUresult finish(uintptr_t stream) {
    if (mock_current_gpu() < 0) return INVALID_CONTEXT;
    for (work **link = &queued, *w; (w = *link);) {
        if ((stream && w->stream != stream) || holding(w->target, w->size)->gpu != mock_current_gpu()) {
            link = &w->next;
            continue;
        }
        memcpy(w->target, w->content, w->size);
        *link = w->next;
        free(w->content);
        free(w);
    }
    return RW_CUDA_SUCCESS;
}

CUresult cuCtxSynchronize(void) { return finish(0); }
CUresult cuStreamSynchronize(CUstream stream) { return finish(stream ? (uintptr_t)stream : 1); }

CUresult cuPointerGetAttribute(void *value, CUpointer_attribute which, CUdeviceptr at) {
    block *b = holding(behind(at), 1);
    if (!b || which != RW_CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL) return INVALID_VALUE;
    *(int *)value = b->gpu;
    return RW_CUDA_SUCCESS;
}

CUresult cuMemHostAlloc(void **memory, size_t size, unsigned flags) {
    if (mock_current_gpu() < 0) return INVALID_CONTEXT;
    if (flags != RW_CU_MEMHOSTALLOC_PORTABLE) return INVALID_VALUE;
    if (size > mock_pin_limit) return RW_CUDA_ERROR_OUT_OF_MEMORY;
    mock_pins++, mock_pinned_now++;
    *memory = allocate(size, PINNED);
    return RW_CUDA_SUCCESS;
}

CUresult cuMemFreeHost(void *memory) {
    block *b = holding(memory, 1);
    if (mock_current_gpu() < 0) return INVALID_CONTEXT;
    if (!b || b->gpu != PINNED || b->memory != memory) return INVALID_VALUE;
    mock_pinned_now--;
    free(b->memory);
    b->memory = NULL, b->size = 0;
    return RW_CUDA_SUCCESS;
}

/* The start of one side of a copy, or NULL if the rows are not wholly in memory of the right kind. */
static char *locate(rw_cuda_side side, size_t width, size_t height) {
    int on_gpu = side.memory_type == RW_CU_MEMORYTYPE_DEVICE;
    char *start = on_gpu ? behind(side.device) : side.host;
    block *b = holding(start, (height - 1) * side.pitch + width);
    int fits = b && b->gpu == (on_gpu ? mock_current_gpu() : PINNED) && side.pitch >= width;
    return fits ? start : NULL;
}

CUresult cuMemcpy2DUnaligned_v2(const CUDA_MEMCPY2D *rows) {
    char *from = locate(rows->from, rows->width_bytes, rows->height);
    char *to = locate(rows->to, rows->width_bytes, rows->height);
    if (mock_copy_error) return mock_copy_error;
    if (!from || !to) return INVALID_VALUE;
    mock_copies++;
    for (size_t row = 0; row < rows->height; row++)
        memcpy(to + row * rows->to.pitch, from + row * rows->from.pitch, rows->width_bytes);
    return RW_CUDA_SUCCESS;
}

#define ON_HOST(at, size) {.memory_type = RW_CU_MEMORYTYPE_HOST, .host = (void *)at, .pitch = size}
#define ON_GPU(at, size) {.memory_type = RW_CU_MEMORYTYPE_DEVICE, .device = at, .pitch = size}

CUresult cuMemcpyDtoH_v2(void *to, CUdeviceptr from, size_t size) {
    return cuMemcpy2DUnaligned_v2(&(rw_cuda_rows){ON_GPU(from, size), ON_HOST(to, size), size, 1});
}

CUresult cuMemcpyHtoD_v2(CUdeviceptr to, const void *from, size_t size) {
    return cuMemcpy2DUnaligned_v2(&(rw_cuda_rows){ON_HOST(from, size), ON_GPU(to, size), size, 1});
}
