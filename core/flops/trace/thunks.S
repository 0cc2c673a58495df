/* A hook needs an address of its own, since its caller passes nothing that tells hooks apart. A thunk puts its index
 * in a register that carries no argument, and jumps to the one function that serves them all. */
#include "trace.h"

#if defined(__x86_64__) || defined(__aarch64__)

#ifdef __x86_64__
.macro loop_thunk
    endbr64
    movl $(index), %r8d
    jmp trace_run_loop
.endm
.macro routine_thunk
    endbr64
    movl $(index), %eax
    movq %rax, %xmm7
    jmp trace_run_routine
.endm
#else
.macro loop_thunk
    hint 34 /* bti c */
    mov w4, index
    b trace_run_loop
.endm
.macro routine_thunk
    hint 34
    mov x9, index
    fmov d7, x9
    b trace_run_routine
.endm
#endif

.macro thunks name, count, thunk
    .balign TRACE_THUNK_SIZE
    .globl \name
    .hidden \name
\name:
    .set index, 0
    .rept \count
    \thunk
    .balign TRACE_THUNK_SIZE
    .set index, index + 1
    .endr
.endm

    .text
    .hidden trace_run_loop
    .hidden trace_run_routine
    thunks trace_loop_thunks, TRACE_LOOPS, loop_thunk
    thunks trace_routine_thunks, TRACE_ROUTINES, routine_thunk

#endif

    .section .note.GNU-stack, "", %progbits
