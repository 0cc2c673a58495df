/* A hook of BLAS needs an address of its own, since its caller passes nothing that tells hooks apart. Each thunk puts
 * its index in a register that carries no argument. Inside a product that has been counted as a whole, which may call
 * BLAS for each of many tiny matrices, it goes straight on to the routine. Otherwise it goes to trace_run_routine. */
#include "trace.h"

#if defined(__x86_64__) || defined(__aarch64__)

    .text
    .hidden trace_run_routine
    .hidden trace_routines
    .hidden trace_in_product
    .balign 16
    .globl trace_thunks
    .hidden trace_thunks
trace_thunks:
    .set index, 0
    .rept TRACE_ROUTINES
#ifdef __x86_64__
    endbr64
    movq trace_in_product@gottpoff(%rip), %r11
    cmpl $0, %fs:(%r11)
    jne 1f
    movl $(index), %eax
    jmp .Lcount
1:  jmp *trace_routines + (index << TRACE_ROUTINE_SHIFT)(%rip)
#else
    hint 34 /* bti c */
    mov x9, index
    b .Lcount
#endif
    .set index, index + 1
    .org trace_thunks + index * TRACE_THUNK_SIZE
    .endr

.Lcount:
#ifdef __x86_64__
    movq %rax, %xmm7
    jmp trace_run_routine
#else
    mrs x10, tpidr_el0
    adrp x11, :gottprel:trace_in_product
    ldr x11, [x11, :gottprel_lo12:trace_in_product]
    ldr w10, [x10, x11]
    cbnz w10, 1f
    fmov d7, x9
    b trace_run_routine
1:  adrp x10, trace_routines
    add x10, x10, :lo12:trace_routines
    lsl x9, x9, TRACE_ROUTINE_SHIFT
    ldr x16, [x10, x9]
    br x16
#endif

#endif

    .section .note.GNU-stack, "", %progbits
