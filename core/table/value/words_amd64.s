#include "go_asm.h"
#include "textflag.h"
#include "lanes_amd64.h"

// func findAVX2(s Search, text *byte, spans []scan.Span)
TEXT ·findAVX2(SB), NOSPLIT, $0-64
	MOVQ  text+32(FP), SI
	MOVQ  spans_base+40(FP), BX
	MOVQ  spans_len+48(FP), R14
	VPXOR Y14, Y14, Y14
	XORL  CX, CX

next:
	STARTS
	WORD_AT(0, Y3)
	LENGTHS
	MOVQ s_Word+0(FP), R8
	SEARCH
	REPEAT(next)
	VZEROUPPER
	RET

// APPEND writes a whole vector at the offset DX, which then moves on by the value's length.
#define APPEND(index, y) \
	VMOVDQU y, (DI)(DX*1)       \
	ADDL    (8*index)(SP), DX   \
	MOVL    DX, (4*index+4)(R12)(CX*4)

// func stringsAVX2(s Search, text *byte, spans []scan.Span, out []byte, offsets *int32) (done int)
TEXT ·stringsAVX2(SB), NOSPLIT, $32-104
	MOVQ         text+32(FP), SI
	MOVQ         spans_base+40(FP), BX
	MOVQ         spans_len+48(FP), R14
	MOVQ         out_base+64(FP), DI
	MOVQ         out_len+72(FP), R13
	SUBQ         $(const_Group*const_ShortString), R13 // the last offset with room for a group
	MOVQ         offsets+88(FP), R12
	MOVL         (R12), DX
	MOVL         $const_ShortString, AX
	VMOVQ        AX, X12
	VPBROADCASTQ X12, Y12
	VPXOR        Y14, Y14, Y14
	XORL         CX, CX
	TESTQ        R14, R14
	JZ           stop

next:
	CMPQ DX, R13
	JGT  stop
	LENGTHS
	IF_LONGER(Y12, stop)
	STARTS
	VMOVDQU     (SI)(R8*1), Y7
	VMOVDQU     (SI)(R9*1), Y8
	VMOVDQU     (SI)(R10*1), Y9
	VMOVDQU     (SI)(R11*1), Y10
	VPUNPCKLQDQ X8, X7, X3
	VPUNPCKLQDQ X10, X9, X4
	VINSERTI128 $1, X4, Y3, Y3
	MOVQ        s_Word+0(FP), R8
	SEARCH
	VPANDN      Y13, Y4, Y13
	VMOVDQU     Y13, (SP)
	APPEND(0, Y7)
	APPEND(1, Y8)
	APPEND(2, Y9)
	APPEND(3, Y10)
	REPEAT(next)

stop:
	MOVQ CX, done+96(FP)
	VZEROUPPER
	RET
