#include "go_asm.h"
#include "textflag.h"
#include "lanes_amd64.h"

// MARK_PLACES gives each decimal mark in a word its weight from a table, in Y3.
#define MARK_PLACES(table, y) \
	VPCMPEQB Y15, y, Y3 \
	VPAND    C(table), Y3, Y3

// COUNT_PLACES takes those weights in Y7. It sets Y10 to the count of digits after the mark, and
// Y8 to 8 where there is a mark. Y9 is the count in bits, or past every word unless there is one mark.
#define COUNT_PLACES \
	VPSADBW  Y14, Y7, Y7  \
	VPXOR    Y12, Y7, Y9  \
	VPSLLQ   $3, Y9, Y9   \
	VPSUBUSW Y12, Y7, Y10 \
	VPSRLQ   $6, Y7, Y8   \
	VPSLLQ   $3, Y8, Y8

// CLOSE_GAP moves the digits before the mark one byte on, over it. carry has the byte that enters
// from the word before.
#define CLOSE_GAP(reach, y, carry) \
	VMOVDQU   reach, Y3     \
	VPSUBUSW  Y9, Y3, Y3    \
	VPCMPEQD  Y4, Y4, Y4    \
	VPSLLVQ   Y3, Y4, Y3    \
	VPSLLQ    $8, y, Y4     \
	VPOR      carry, Y4, Y4 \
	VPBLENDVB Y3, y, Y4, y

// TO_DOUBLE converts integers below 2^52.
#define TO_DOUBLE(y) \
	VPOR   C(constants_f2to52), y, y \
	VSUBPD C(constants_f2to52), y, y

// SIXTEEN_DIGITS joins two combined words into a double, and refuses what TO_DOUBLE cannot take.
#define SIXTEEN_DIGITS(high, low) \
	VPMULUDQ C(constants_n1e8), high, high \
	VPADDQ   high, low, low                \
	VPSRLQ   $52, low, Y3                  \
	VPCMPEQQ Y14, Y3, Y3                   \
	VPAND    Y3, Y11, Y11                  \
	TO_DOUBLE(low)

#define STORE_DOUBLE \
	VMOVDQU NEGATIVE, Y12 \
	VPSLLQ  $63, Y12, Y12 \
	VPOR    Y12, Y0, Y0   \
	STORE_64

// func floatsAVX2(s Search, text *byte, spans []scan.Span, out *float64, missed *uint64, c *constants, one *power, mark byte, exponents bool)
TEXT ·floatsAVX2(SB), 0, $4160-98
	MOVQ         text+32(FP), SI
	MOVQ         spans_base+40(FP), BX
	MOVQ         out+64(FP), DI
	MOVQ         missed+72(FP), DX
	MOVQ         c+80(FP), R12
	MOVBLZX      mark+96(FP), AX
	VMOVD        AX, X15
	VPBROADCASTB X15, Y15
	XORL         CX, CX
	VPXOR        Y14, Y14, Y14
	CMPB         exponents+97(FP), $0
	JNE          long

	// Up to 16 characters: the digits and the power of ten are exact, so one division rounds correctly.
short:
	FIRST_PASS

loadShort:
	MEASURE(signShort)
	IF_LONGER(C(constants_n128), long)
	LOAD_TWO_WORDS
	NEXT_PASS(loadShort)
	JOINING_CONSTANTS

joinShort:
	VMOVDQU  WORD0, Y0
	VMOVDQU  WORD1, Y1
	VMOVDQU  LENGTH, Y13
	MARK_PLACES(constants_places0, Y0)
	VMOVDQA  Y3, Y7
	MARK_PLACES(constants_places1, Y1)
	VPADDUSB Y3, Y7, Y7
	COUNT_PLACES
	VPSRLQ   $56, Y1, Y5
	CLOSE_GAP(Y12, Y0, Y5)
	CLOSE_GAP(Y6, Y1, Y14)
	VPMAXUB  Y0, Y1, Y4
	ALL_DIGITS(Y4, Y8)
	VMOVDQU  Y0, WORD0
	VMOVDQU  Y1, WORD1
	VMOVDQU  Y10, PLACES
	VMOVDQU  Y11, GOOD
	NEXT_PASS(joinShort)
	COMBINING_CONSTANTS

divide:
	VMOVDQU WORD0, Y0
	VMOVDQU WORD1, Y1
	VMOVDQU PLACES, Y10
	VMOVDQU GOOD, Y11
	COMBINE(Y0)
	COMBINE(Y1)
	SIXTEEN_DIGITS(Y1, Y0)

	VPSLLQ    $32, Y10, Y3
	VPERMD    C(constants_smallPowers), Y3, Y3
	VPBLENDD  $0x55, Y14, Y3, Y3
	VPSLLQ    $60, Y10, Y4
	VMOVDQU   C(constants_one), Y5
	VBLENDVPD Y4, C(constants_f1e8), Y5, Y5
	VMULPD    Y5, Y3, Y3
	VDIVPD    Y3, Y0, Y0
	STORE_DOUBLE
	LAST_PASS(divide, short)

	// Up to 24 characters and an exponent: the arithmetic of scale.
long:
	ANDQ $-64, CX
	FIRST_PASS

loadLong:
	MEASURE(signLong)
	VMOVDQU Y14, EXPONENT
	CMPB    exponents+97(FP), $0
	JEQ  mantissa

	// Take off an exponent of the form e+dd, or e+d, which is first given a zero.
	WORD_AT(-8, Y0)
	VPSRLQ     $32, Y0, Y0
	VPSHUFB    C(constants_oneDigit), Y0, Y1
	VPOR       C(constants_zeroDigit), Y1, Y1
	VPAND      Y7, Y1, Y2
	VPOR       C(constants_lowerCase), Y2, Y2
	VPCMPEQQ   C(constants_letterE), Y2, Y4      // which have one digit
	VPBLENDVB  Y4, Y1, Y0, Y0
	VPOR       C(constants_lowerCase), Y0, Y0
	VPXOR      C(constants_exponentZero), Y0, Y0
	VPAND      C(constants_lowPair), Y0, Y1
	VPCMPEQQ   C(constants_minusPair), Y1, Y2    // which are negative
	VPCMPEQQ   Y14, Y1, Y1
	VPOR       Y2, Y1, Y1
	VPSUBUSB   C(constants_exponentMost), Y0, Y3
	VPCMPEQQ   Y14, Y3, Y3
	VPAND      Y3, Y1, Y1                        // which have one
	VPMADDUBSW C(constants_exponentTens), Y0, Y0
	VPSRLQ     $16, Y0, Y0
	VPXOR      Y2, Y0, Y0
	VPSUBQ     Y2, Y0, Y0
	VPAND      Y1, Y0, Y0
	VMOVDQU    Y0, EXPONENT
	VPSLLQ     $2, Y1, Y3
	VPSUBQ     Y4, Y3, Y3
	VPAND      Y1, Y3, Y1                        // minus its length
	VPSLLQ     $3, Y1, Y3
	VPADDQ     Y3, Y13, Y13                      // a field no longer than that is now too short
	VPSLLQ     $32, Y1, Y3
	VPADDD     (BX)(CX*8), Y3, Y3
	VMOVDQU    Y3, SPANS
	LEAQ       SPANS, AX
	MOVL       4(AX), R8
	MOVL       12(AX), R9
	MOVL       20(AX), R10
	MOVL       28(AX), R11

mantissa:
	LOAD_THREE_WORDS
	NEXT_PASS(loadLong)
	JOINING_CONSTANTS

joinLong:
	VMOVDQU  WORD0, Y0
	VMOVDQU  WORD1, Y1
	VMOVDQU  WORD2, Y2
	VMOVDQU  LENGTH, Y13
	MARK_PLACES(constants_places0, Y0)
	VMOVDQA  Y3, Y7
	MARK_PLACES(constants_places1, Y1)
	VPADDUSB Y3, Y7, Y7
	MARK_PLACES(constants_places2, Y2)
	VPADDUSB Y3, Y7, Y7
	COUNT_PLACES

	// Find each power's offset in the table. Only several marks give one out of range.
	VMOVDQU  EXPONENT, Y3
	VPSUBQ   Y10, Y3, Y10
	VPCMPGTQ C(constants_belowPowers), Y10, Y7
	VPAND    Y7, Y10, Y10
	VPSLLQ   $4, Y10, Y10
	VMOVDQU  Y10, PLACES

	VPSRLQ  $56, Y1, Y5
	CLOSE_GAP(Y12, Y0, Y5)
	VPSRLQ  $56, Y2, Y5
	CLOSE_GAP(Y6, Y1, Y5)
	CLOSE_GAP(C(constants_n192), Y2, Y14)
	VPMAXUB Y0, Y1, Y4
	VPMAXUB Y2, Y4, Y4
	ALL_DIGITS(Y4, Y8)
	NO_LONGER(constants_n192)

	// Long integers are missed, as a double may not hold them.
	VPCMPEQQ Y14, Y8, Y4
	VPCMPGTQ C(constants_exactBits), Y13, Y3
	VPAND    Y4, Y3, Y3
	VPANDN   Y11, Y3, Y11

	VMOVDQU Y0, WORD0
	VMOVDQU Y1, WORD1
	VMOVDQU Y2, WORD2
	VMOVDQU Y11, GOOD
	NEXT_PASS(joinLong)
	COMBINING_CONSTANTS

combineLong:
	VMOVDQU WORD0, Y0
	VMOVDQU WORD1, Y1
	VMOVDQU WORD2, Y2
	VMOVDQU GOOD, Y11
	COMBINE(Y0)
	COMBINE(Y1)
	COMBINE(Y2)
	SIXTEEN_DIGITS(Y2, Y1)
	TO_DOUBLE(Y0)

	// The digits are Y1 × 10^8 + Y0, which is exactly Y2 + Y1 after this.
	VMOVDQA     Y0, Y2
	VFMADD231PD C(constants_f1e8), Y1, Y2
	VFMSUB132PD C(constants_f1e8), Y2, Y1
	VADDPD      Y0, Y1, Y1
	VMOVDQU     Y1, WORD1
	VMOVDQU     Y2, WORD2
	VMOVDQU     Y11, GOOD
	NEXT_PASS(combineLong)

scale:
	VMOVDQU     WORD1, Y1
	VMOVDQU     WORD2, Y2
	VMOVDQU     GOOD, Y11
	MOVQ        one+88(FP), R10
	LEAQ        PLACES, AX
	MOVQ        (AX), R8
	MOVQ        8(AX), R9
	VMOVDQU     (R10)(R8*1), X4
	VMOVDQU     (R10)(R9*1), X5
	MOVQ        16(AX), R8
	MOVQ        24(AX), R9
	VINSERTI128 $1, (R10)(R8*1), Y4, Y4
	VINSERTI128 $1, (R10)(R9*1), Y5, Y5
	VPUNPCKLQDQ Y5, Y4, Y6              // the powers' high parts
	VPUNPCKHQDQ Y5, Y4, Y7              // and low parts

	VMULPD      Y6, Y2, Y0                // the product
	VMOVDQA     Y0, Y4
	VFMSUB231PD Y6, Y2, Y4                // its correction
	VFMADD231PD Y7, Y2, Y4
	VFMADD231PD Y6, Y1, Y4
	VMOVDQA     Y0, Y5
	VFMADD231PD C(constants_more), Y4, Y0
	VFMADD231PD C(constants_less), Y4, Y5
	VPCMPEQQ    Y5, Y0, Y3
	VPAND       Y3, Y11, Y11
	STORE_DOUBLE
	LAST_PASS(scale, long)
