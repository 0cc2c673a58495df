#include "go_asm.h"
#include "textflag.h"
#include "lanes_amd64.h"

// SIGNED_INTEGER applies the sign to Y0, and refuses -0.
#define SIGNED_INTEGER \
	VMOVDQU  NEGATIVE, Y12 \
	VPCMPEQQ Y14, Y0, Y3   \
	VPAND    Y12, Y3, Y3   \
	VPANDN   Y11, Y3, Y11  \
	VPXOR    Y12, Y0, Y0   \
	VPSUBQ   Y12, Y0, Y0

// func integersAVX2(s Search, text *byte, spans []scan.Span, out *int64, missed *uint64, c *constants) (long bool)
TEXT ·integersAVX2(SB), 0, $4160-89
	MOVQ    text+32(FP), SI
	MOVQ    spans_base+40(FP), BX
	MOVQ    out+64(FP), DI
	MOVQ    missed+72(FP), DX
	MOVQ    c+80(FP), R12
	XORL    CX, CX
	VPXOR   Y14, Y14, Y14
	MOVB    $0, long+88(FP)

short:
	FIRST_PASS

loadShort:
	ENDS
	LENGTHS
	WORD_AT(-8, Y0)
	VPSLLQ  $3, Y13, Y3
	VPSUBQ  Y3, Y11, Y3
	VPSRLVQ Y3, Y0, Y3 // the first byte is in the word, or the field is too long anyway
	SEARCH_IF_ASKED(signShort)
	SIGNS
	IF_LONGER(Y11, medium)
	DIGITS(Y11, Y0)
	VMOVDQU Y0, WORD0
	VMOVDQU Y13, LENGTH
	NEXT_PASS(loadShort)
	COMBINING_CONSTANTS

combineShort:
	VMOVDQU WORD0, Y0
	VMOVDQU LENGTH, Y13
	ALL_DIGITS(Y0, Y14)
	COMBINE(Y0)
	SIGNED_INTEGER
	STORE_64
	LAST_PASS(combineShort, short)

medium:
	ANDQ $-64, CX
	FIRST_PASS

loadMedium:
	MEASURE(signMedium)
	IF_LONGER(C(constants_exactBits), long)
	LOAD_TWO_WORDS
	NEXT_PASS(loadMedium)
	COMBINING_CONSTANTS

combineMedium:
	VMOVDQU  WORD0, Y0
	VMOVDQU  WORD1, Y1
	VMOVDQU  LENGTH, Y13
	VPMAXUB  Y0, Y1, Y4
	ALL_DIGITS(Y4, Y14)
	COMBINE(Y0)
	COMBINE(Y1)
	VPMULUDQ C(constants_n1e8), Y1, Y1
	VPADDQ   Y1, Y0, Y0
	SIGNED_INTEGER
	STORE_64
	LAST_PASS(combineMedium, medium)

long:
	MOVB $1, long+88(FP)
	ANDQ $-64, CX
	FIRST_PASS

loadLong:
	MEASURE(signLong)
	LOAD_THREE_WORDS
	NEXT_PASS(loadLong)
	COMBINING_CONSTANTS

combineLong:
	VMOVDQU  WORD0, Y0
	VMOVDQU  WORD1, Y1
	VMOVDQU  WORD2, Y2
	VMOVDQU  LENGTH, Y13
	VPMAXUB  Y0, Y1, Y4
	VPMAXUB  Y2, Y4, Y4
	ALL_DIGITS(Y4, Y14)
	NO_LONGER(constants_n192)
	COMBINE(Y0)
	COMBINE(Y1)
	COMBINE(Y2)
	VPCMPGTQ C(constants_mostTop), Y2, Y3
	VPANDN   Y11, Y3, Y11
	VPMULUDQ C(constants_n1e8), Y2, Y2
	VPADDQ   Y2, Y1, Y1                   // up to 37 bits, so its halves are multiplied apart
	VPSRLQ   $32, Y1, Y2
	VPMULUDQ C(constants_n1e8), Y1, Y1
	VPMULUDQ C(constants_n1e8), Y2, Y2
	VPSLLQ   $32, Y2, Y2
	VPADDQ   Y1, Y0, Y0
	VPADDQ   Y2, Y0, Y0
	VPCMPGTQ Y0, Y14, Y3
	VPANDN   Y11, Y3, Y11
	SIGNED_INTEGER
	STORE_64
	LAST_PASS(combineLong, long)
