#include "go_asm.h"
#include "textflag.h"
#include "lanes_amd64.h"

// func findAVX2(s Search, text *byte, spans []scan.Span)
TEXT ·findAVX2(SB), NOSPLIT, $0-64
	MOVQ  text+32(FP), SI
	MOVQ  spans_base+40(FP), BX
	VPXOR Y14, Y14, Y14
	XORL  CX, CX

word:
	NEXT_64

next:
	STARTS
	WORD_AT(0, Y3)
	LENGTHS
	MOVQ s_Word+0(FP), R8
	SEARCH
	REPEAT(next)
	KEEP_FOUND
	CMPQ CX, COUNT
	JLT  word
	VZEROUPPER
	RET

// func stringsAVX2(s Search, text *byte, spans []scan.Span, out []byte, offsets *int32, c *constants) (done int)
//
// The offsets of 64 values are summed before any is copied. One loop that did both, and so knew
// each store's address late, took more than twice as long.
TEXT ·stringsAVX2(SB), NOSPLIT, $0-112
	MOVQ         text+32(FP), SI
	MOVQ         spans_base+40(FP), BX
	MOVQ         out_base+64(FP), DI
	MOVQ         offsets+88(FP), DX
	MOVQ         c+96(FP), R12
	VMOVDQU      C(constants_lowHalves), Y10
	VPBROADCASTD (DX), X11                   // the end so far
	VPXOR        Y14, Y14, Y14
	XORL         CX, CX

word:
	CMPQ  CX, COUNT
	JGE   stop
	NEXT_64
	MOVQ  CX, R15
	VPXOR Y12, Y12, Y12 // the greatest lengths

measure:
	STARTS
	WORD_AT(0, Y3)
	LENGTHS
	MOVQ    s_Word+0(FP), R8
	SEARCH
	VPMAXUD Y13, Y12, Y12
	VPANDN  Y13, Y4, Y0
	VPERMD  Y0, Y10, Y0
	VPSLLDQ $4, X0, X1
	VPADDD  X1, X0, X0
	VPSLLDQ $8, X0, X1
	VPADDD  X1, X0, X0
	VPADDD  X11, X0, X1
	VMOVDQU X1, 4(DX)(CX*4)
	VPSHUFD $0xFF, X0, X0
	VPADDD  X0, X11, X11
	REPEAT(measure)

	MOVQ    R15, CX
	VMOVDQA Y12, Y13
	VMOVD   X11, R8
	ADDQ    $const_ShortString, R8
	IF_LONGER(C(constants_shortString), long)
	CMPQ    R8, out_len+72(FP)
	JGT     stop

copy:
	STARTS
	VMOVDQU (SI)(R8*1), Y0
	VMOVDQU (SI)(R9*1), Y1
	VMOVDQU (SI)(R10*1), Y2
	VMOVDQU (SI)(R11*1), Y3
	MOVL    (DX)(CX*4), R8
	MOVL    4(DX)(CX*4), R9
	MOVL    8(DX)(CX*4), R10
	MOVL    12(DX)(CX*4), R11
	VMOVDQU Y0, (DI)(R8*1)
	VMOVDQU Y1, (DI)(R9*1)
	VMOVDQU Y2, (DI)(R10*1)
	VMOVDQU Y3, (DI)(R11*1)
	REPEAT(copy)
	KEEP_FOUND
	JMP     word

long:
	ADDQ $32, R8
	CMPQ R8, out_len+72(FP)
	JGT  stop

nextLong:
	MOVL (BX)(CX*8), R8
	MOVL (DX)(CX*4), R9
	MOVL 4(DX)(CX*4), R10

copyLong:
	VMOVDQU (SI)(R8*1), Y0
	VMOVDQU 32(SI)(R8*1), Y1
	VMOVDQU Y0, (DI)(R9*1)
	VMOVDQU Y1, 32(DI)(R9*1)
	ADDQ    $64, R8
	ADDQ    $64, R9
	CMPQ    R9, R10
	JLT     copyLong
	INCQ    CX
	CMPQ    CX, R14
	JLT     nextLong
	KEEP_FOUND
	JMP     word

stop:
	MOVQ CX, done+104(FP)
	VZEROUPPER
	RET
