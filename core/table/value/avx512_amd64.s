#include "go_asm.h"
#include "textflag.h"

#define C(name) name(R12)

// LANE loads the eight bytes that end a field into its lane of Y0, and those of the fourth after it into Y3.
#define LANE(lane, mask) \
	MOVL         (8*lane+4)(BX)(CX*8), AX  \
	VPBROADCASTQ -8(SI)(AX*1), mask, Y0    \
	MOVL         (8*lane+36)(BX)(CX*8), AX \
	VPBROADCASTQ -8(SI)(AX*1), mask, Y3

// func shortIntegersAVX512(s Search, text *byte, spans []scan.Span, out *int64, missed *uint64, c *constants) (done int)
//
// It converts eight fields at once, and stops before one of more than eight bytes. A last group of
// four is taken with the four before it. Z1 is the lengths, and Z2 the fields from their first byte on.
TEXT ·shortIntegersAVX512(SB), NOSPLIT, $0-96
	MOVQ text+32(FP), SI
	MOVQ spans_base+40(FP), BX
	MOVQ spans_len+48(FP), R13
	MOVQ out+64(FP), DI
	MOVQ missed+72(FP), DX
	MOVQ c+80(FP), R12
	MOVQ s_Word+0(FP), R8
	MOVQ s_Found_base+8(FP), R9
	XORL CX, CX
	SUBQ $8, R13                // where the last eight start
	JLT  stop

	VPBROADCASTQ C(constants_n8), Z16
	VPBROADCASTQ C(constants_n64), Z17
	VPBROADCASTQ C(constants_lowByte), Z18
	VPBROADCASTQ C(constants_minus), Z19
	VPBROADCASTQ C(constants_plus), Z20
	VPBROADCASTQ C(constants_zeros), Z21
	VPBROADCASTQ C(constants_nines), Z22
	VPBROADCASTQ C(constants_tens), Z23
	VPBROADCASTQ C(constants_hundreds), Z24
	VPBROADCASTQ C(constants_n10000), Z25
	VPXORQ       Z26, Z26, Z26
	MOVL         $2, AX
	KMOVB        AX, K1
	KSHIFTLB     $1, K1, K2
	KSHIFTLB     $2, K1, K3

next:
	MOVL         4(BX)(CX*8), AX
	VPBROADCASTQ -8(SI)(AX*1), Y0
	MOVL         36(BX)(CX*8), AX
	VPBROADCASTQ -8(SI)(AX*1), Y3
	LANE(1, K1)
	LANE(2, K2)
	LANE(3, K3)
	VINSERTI64X4 $1, Y3, Z0, Z0

	VMOVDQU64 (BX)(CX*8), Z3
	VPSLLQ    $32, Z3, Z1
	VPSUBQ    Z1, Z3, Z1
	VPSRLQ    $32, Z1, Z1
	VPCMPGTQ  Z16, Z1, K5
	KORTESTB  K5, K5
	JNZ       stop
	VPSLLQ    $3, Z1, Z4
	VPSUBQ    Z4, Z17, Z5        // the bits before the field
	VPSRLVQ   Z5, Z0, Z2

	MOVL CX, R10
	ANDL $7, R10   // the bits that are done already
	LEAQ 7(CX), R11
	SHRQ $3, R11   // the bitmaps' byte for the others

	TESTQ          R8, R8
	JZ             signs
	VPANDQ.BCST    Word_mask(R8), Z2, Z3
	VPCMPEQQ.BCST  Word_bytes(R8), Z3, K5
	VPCMPEQQ.BCST  Word_length(R8), Z1, K5, K5
	VPCMPEQQ.BCST  Word_otherLength(R8), Z1, K6
	KORB           K5, K6, K5
	KMOVB          K5, AX
	SHRXL          R10, AX, AX
	ORB            AX, (R9)(R11*1)

signs:
	VPANDQ   Z18, Z2, Z3
	VPCMPEQQ Z19, Z3, K7         // negative
	VPCMPEQQ Z20, Z3, K5
	KORB     K7, K5, K5
	VPADDQ   Z16, Z5, K5, Z5
	VPSUBQ   Z16, Z4, K5, Z4     // the digits' bits
	VPXORQ   Z21, Z0, Z0
	VPSRLVQ  Z5, Z0, Z2
	VPSLLVQ  Z5, Z2, Z0

	// Only a lone digit with no minus may be a zero at the start.
	VPTESTNMQ Z18, Z2, K5
	VPCMPEQQ  Z16, Z4, K6
	KANDNB    K6, K7, K6
	KANDNB    K5, K6, K5
	VPSUBUSB  Z22, Z0, Z3
	VPTESTMQ  Z3, Z3, K6
	KORB      K5, K6, K5         // missed, as is a field of no digits, which reads as a zero

	VPMADDUBSW Z23, Z0, Z0
	VPMADDWD   Z24, Z0, Z0
	VPSRLQ     $32, Z0, Z3
	VPMULUDQ   Z25, Z0, Z0
	VPADDQ     Z3, Z0, Z0
	VPSUBQ     Z0, Z26, K7, Z0
	VMOVDQA64  Z26, K5, Z0
	VMOVDQU64  Z0, (DI)(CX*8)
	KMOVB      K5, AX
	SHRXL      R10, AX, AX
	MOVB       AX, (DX)(R11*1)

	ADDQ $8, CX
	CMPQ CX, R13
	JLE  next
	SUBQ $4, CX
	CMPQ CX, R13
	JEQ  next
	ADDQ $4, CX

stop:
	MOVQ CX, done+88(FP)
	VZEROUPPER
	RET
