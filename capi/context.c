#include "guard.h"

RW_ENTRY(rw_context_update, contextUpdate)
RW_ENTRY(rw_context_save, contextSave)
RW_ENTRY(rw_context_threads, contextThreads)
RW_ENTRY(rw_context_seed, contextSeed)
RW_ENTRY(rw_context_random, contextRandom)
RW_ENTRY(rw_gpu_names, gpuNames)
RW_ENTRY(rw_gpu_push, gpuPush)
RW_ENTRY(rw_gpu_pop, gpuPop)
RW_ENTRY(rw_gpu_stage, gpuStage)
RW_ENTRY(rw_gpu_upload, gpuUpload)
