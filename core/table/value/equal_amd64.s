#include "go_asm.h"
#include "textflag.h"
#include "lanes_amd64.h"

// func equalAVX2(text *byte, spans []scan.Span, tail uint64, length int, found *uint64, orEmpty bool)
TEXT ·equalAVX2(SB), NOSPLIT, $0-57
	MOVQ         text+0(FP), SI
	MOVQ         spans_base+8(FP), BX
	MOVQ         spans_len+16(FP), R13
	MOVQ         found+48(FP), DX
	VPBROADCASTQ tail+32(FP), Y8
	VPBROADCASTQ length+40(FP), Y9
	MOVL         $8, AX
	SUBQ         length+40(FP), AX
	SHLQ         $3, AX
	VMOVQ        AX, X10
	VPBROADCASTQ X10, Y10            // the bits before the word
	MOVBQZX      orEmpty+56(FP), AX
	DECQ         AX
	VMOVQ        AX, X11
	VPBROADCASTQ X11, Y11            // the length 0, or one that no field has
	VPXOR        Y14, Y14, Y14
	XORL         CX, CX

word:
	LEAQ    64(CX), R14
	CMPQ    R14, R13
	CMOVQGT R13, R14
	XORL    R12, R12

next:
	ENDS
	WORD_AT(-8, Y0)
	LENGTHS
	VPSRLVQ   Y10, Y0, Y0
	VPCMPEQQ  Y8, Y0, Y0
	VPCMPEQQ  Y9, Y13, Y1
	VPCMPEQQ  Y11, Y13, Y2
	VPAND     Y1, Y0, Y0
	VPOR      Y2, Y0, Y0
	VMOVMSKPD Y0, AX
	SHLXQ     CX, AX, AX
	ORQ       AX, R12
	MOVQ      R12, R11
	LAST_PASS(next, word)
