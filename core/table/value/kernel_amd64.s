#include "go_asm.h"
#include "textflag.h"

// These kernels convert four fields at once, one in each 64-bit lane. A field is loaded from its
// end in words of eight bytes: word 0 has its last digits, word 1 those before, and so on. Each
// kernel starts with as few words as possible, and changes loop for good at a longer field.
//
// SI text   BX spans   CX index   R13 count   DI out   DX bitmap   R12 constants   R8-R11 ends
// Y0-Y2 words 0 to 2   Y11 which are good   Y12 which are negative   Y13 length in bits   Y14 zero
//
// A field's conversion is one long chain of dependent instructions, too long for the CPU to overlap
// with the next. So 64 fields go through it in several short passes, and wait on the stack between.
// R14 is where those fields end, and R15 is such that (R15)(CX*8) is the current group's place.

#define WORD0    0(R15)(CX*8)
#define WORD1    512(R15)(CX*8)
#define WORD2    1024(R15)(CX*8)
#define LENGTH   1536(R15)(CX*8)
#define GOOD     LENGTH
#define NEGATIVE 2048(R15)(CX*8)
#define PLACES   2560(R15)(CX*8)
#define EXPONENT 3072(R15)(CX*8)
#define SPANS    3584(R15)(CX*8)

#define FIRST_PASS \
	LEAQ    64(CX), R14 \
	CMPQ    R14, R13    \
	CMOVQGT R13, R14    \
	LEAQ    63(SP), R15 \
	ANDQ    $-64, R15   \
	LEAQ    (CX*8), AX  \
	SUBQ    AX, R15     \
	LOADING_CONSTANTS

#define REPEAT(pass) \
	ADDQ $4, CX  \
	CMPQ CX, R14 \
	JLT  pass

#define NEXT_PASS(pass) \
	REPEAT(pass) \
	DECQ CX      \
	ANDQ $-64, CX

#define LAST_PASS(pass, again) \
	REPEAT(pass) \
	CMPQ CX, R13 \
	JLT  again   \
	VZEROUPPER   \
	RET

#define C(name) name(R12)

// Loads are what limits these loops, so each pass first puts its busiest constants in registers.
#define LOADING_CONSTANTS \
	VMOVDQU C(constants_lowByte), Y7 \
	VMOVDQU C(constants_minus), Y8   \
	VMOVDQU C(constants_plus), Y9    \
	VMOVDQU C(constants_zeros), Y10  \
	VMOVDQU C(constants_n64), Y11

#define COMBINING_CONSTANTS \
	VMOVDQU C(constants_tens), Y7     \
	VMOVDQU C(constants_hundreds), Y8 \
	VMOVDQU C(constants_n10000), Y9

#define JOINING_CONSTANTS \
	VMOVDQU C(constants_n64), Y12 \
	VMOVDQU C(constants_n128), Y6

#define ENDS \
	MOVL 4(BX)(CX*8), R8   \
	MOVL 12(BX)(CX*8), R9  \
	MOVL 20(BX)(CX*8), R10 \
	MOVL 28(BX)(CX*8), R11

// WORD_AT loads the eight bytes at an offset from each of R8 to R11.
#define WORD_AT(offset, y) \
	VPBROADCASTQ offset(SI)(R8*1), y   \
	VPBROADCASTQ offset(SI)(R9*1), Y4  \
	VPBROADCASTQ offset(SI)(R10*1), Y5 \
	VPBROADCASTQ offset(SI)(R11*1), Y6 \
	VPBLENDD     $0x0C, Y4, y, y       \
	VPBLENDD     $0xC0, Y6, Y5, Y5     \
	VPBLENDD     $0xF0, Y5, y, y

// LENGTHS sets Y13 to the lengths in bytes.
#define LENGTHS \
	VMOVDQU  (BX)(CX*8), Y4 \
	VPSRLQ   $32, Y4, Y13   \
	VPSUBD   Y4, Y13, Y13   \
	VPBLENDD $0xAA, Y14, Y13, Y13

// SIGNS takes the first bytes in Y3. It notes which are negative, and makes Y13 the bits after any sign.
#define SIGNS \
	VPAND    Y7, Y3, Y3    \
	VPCMPEQQ Y8, Y3, Y12   \
	VMOVDQU  Y12, NEGATIVE \
	VPCMPEQQ Y9, Y3, Y3    \
	VPOR     Y12, Y3, Y3   \
	VPADDQ   Y3, Y13, Y13  \
	VPSLLQ   $3, Y13, Y13

// MEASURE finds the signs and lengths, and loads the ends.
#define MEASURE \
	MOVL (BX)(CX*8), R8    \
	MOVL 8(BX)(CX*8), R9   \
	MOVL 16(BX)(CX*8), R10 \
	MOVL 24(BX)(CX*8), R11 \
	WORD_AT(0, Y3)         \
	ENDS                   \
	LENGTHS                \
	SIGNS

// IF_LONGER jumps if any field has more bits than a limit.
#define IF_LONGER(limit, label) \
	VPCMPGTQ  limit, Y13, Y3 \
	VMOVMSKPD Y3, AX         \
	TESTL     AX, AX         \
	JNZ       label

// DIGITS turns a word's characters into their values, and what precedes the field into zeros.
// reach is the count of bits from the word's start to the field's end.
#define DIGITS(reach, y) \
	VMOVDQU  reach, Y3   \
	VPSUBUSW Y13, Y3, Y3 \
	VPXOR    Y10, y, y   \
	VPSRLVQ  Y3, y, y    \
	VPSLLVQ  Y3, y, y

#define LOAD_TWO_WORDS \
	VMOVDQU     -16(SI)(R8*1), X4          \
	VMOVDQU     -16(SI)(R9*1), X5          \
	VINSERTI128 $1, -16(SI)(R10*1), Y4, Y4 \
	VINSERTI128 $1, -16(SI)(R11*1), Y5, Y5 \
	VPUNPCKLQDQ Y5, Y4, Y1                 \
	VPUNPCKHQDQ Y5, Y4, Y0                 \
	DIGITS(Y11, Y0)                        \
	DIGITS(C(constants_n128), Y1)          \
	VMOVDQU     Y0, WORD0                  \
	VMOVDQU     Y1, WORD1                  \
	VMOVDQU     Y13, LENGTH

#define LOAD_THREE_WORDS \
	LOAD_TWO_WORDS                \
	WORD_AT(-24, Y2)              \
	DIGITS(C(constants_n192), Y2) \
	VMOVDQU Y2, WORD2

// COMBINE turns eight digits into their number.
#define COMBINE(y) \
	VPMADDUBSW Y7, y, y   \
	VPMADDWD   Y8, y, y   \
	VPSRLQ     $32, y, Y3 \
	VPMULUDQ   Y9, y, y   \
	VPADDQ     Y3, y, y

// ALL_DIGITS sets Y11 where no byte of y is above 9 and the length is above least.
#define ALL_DIGITS(y, least) \
	VPSUBUSB C(constants_nines), y, Y11 \
	VPCMPEQQ Y14, Y11, Y11              \
	VPCMPGTQ least, Y13, Y3             \
	VPAND    Y3, Y11, Y11

// NO_LONGER clears Y11 where the field has more bits than a limit.
#define NO_LONGER(limit) \
	VPCMPGTQ C(limit), Y13, Y3 \
	VPANDN   Y11, Y3, Y11

// RECORD adds the four bits in AX to the bitmap.
#define RECORD \
	SHLXQ CX, AX, AX \
	MOVQ  CX, R8     \
	SHRQ  $6, R8     \
	ORQ   AX, (DX)(R8*8)

#define RECORD_MISSES \
	VMOVMSKPD Y11, AX \
	XORL      $15, AX \
	RECORD

// SIGNED_INTEGER applies the sign to Y0, and refuses -0.
#define SIGNED_INTEGER \
	VMOVDQU  NEGATIVE, Y12 \
	VPCMPEQQ Y14, Y0, Y3   \
	VPAND    Y12, Y3, Y3   \
	VPANDN   Y11, Y3, Y11  \
	VPXOR    Y12, Y0, Y0   \
	VPSUBQ   Y12, Y0, Y0

#define STORE_INT32 \
	VPAND   Y11, Y0, Y0    \
	VPERMD  Y0, Y10, Y0    \
	VMOVDQU X0, (DI)(CX*4) \
	RECORD_MISSES

#define STORE_64 \
	VPAND   Y11, Y0, Y0    \
	VMOVDQU Y0, (DI)(CX*8) \
	RECORD_MISSES

// func integersAVX2(text *byte, spans []scan.Span, out unsafe.Pointer, missed *uint64, c *constants, narrow bool)
TEXT ·integersAVX2(SB), 0, $4160-57
	MOVQ    text+0(FP), SI
	MOVQ    spans_base+8(FP), BX
	MOVQ    spans_len+16(FP), R13
	MOVQ    out+32(FP), DI
	MOVQ    missed+40(FP), DX
	MOVQ    c+48(FP), R12
	XORL    CX, CX
	VPXOR   Y14, Y14, Y14
	CMPB    narrow+56(FP), $0
	JEQ     long

short:
	FIRST_PASS

loadShort:
	ENDS
	LENGTHS
	WORD_AT(-8, Y0)
	VPSLLQ  $3, Y13, Y3
	VPSUBQ  Y3, Y11, Y3
	VPSRLVQ Y3, Y0, Y3 // the first byte is in the word, or the field is too long anyway
	SIGNS
	IF_LONGER(Y11, medium)
	DIGITS(Y11, Y0)
	VMOVDQU Y0, WORD0
	VMOVDQU Y13, LENGTH
	NEXT_PASS(loadShort)
	COMBINING_CONSTANTS
	VMOVDQU C(constants_lowHalves), Y10

combineShort:
	VMOVDQU WORD0, Y0
	VMOVDQU LENGTH, Y13
	ALL_DIGITS(Y0, Y14)
	COMBINE(Y0)
	SIGNED_INTEGER
	STORE_INT32
	LAST_PASS(combineShort, short)

medium:
	ANDQ $-64, CX
	FIRST_PASS

loadMedium:
	MEASURE
	LOAD_TWO_WORDS
	NEXT_PASS(loadMedium)
	COMBINING_CONSTANTS
	VMOVDQU C(constants_lowHalves), Y10

combineMedium:
	VMOVDQU  WORD0, Y0
	VMOVDQU  WORD1, Y1
	VMOVDQU  LENGTH, Y13
	VPMAXUB  Y0, Y1, Y4
	ALL_DIGITS(Y4, Y14)
	NO_LONGER(constants_n128)
	COMBINE(Y0)
	COMBINE(Y1)
	VPMULUDQ C(constants_n1e8), Y1, Y1
	VPADDQ   Y1, Y0, Y0
	SIGNED_INTEGER
	VPADDQ   C(constants_n2to31), Y0, Y3
	VPSRLQ   $32, Y3, Y3
	VPCMPEQQ Y14, Y3, Y3
	VPAND    Y3, Y11, Y11
	STORE_INT32
	LAST_PASS(combineMedium, medium)

long:
	FIRST_PASS

loadLong:
	MEASURE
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

// func floatsAVX2(text *byte, spans []scan.Span, out *float64, missed *uint64, c *constants, one *power, mark byte, exponents bool)
TEXT ·floatsAVX2(SB), 0, $4160-66
	MOVQ         text+0(FP), SI
	MOVQ         spans_base+8(FP), BX
	MOVQ         spans_len+16(FP), R13
	MOVQ         out+32(FP), DI
	MOVQ         missed+40(FP), DX
	MOVQ         c+48(FP), R12
	MOVBLZX      mark+64(FP), AX
	VMOVD        AX, X15
	VPBROADCASTB X15, Y15
	XORL         CX, CX
	VPXOR        Y14, Y14, Y14
	CMPB         exponents+65(FP), $0
	JNE          long

	// Up to 16 characters: the digits and the power of ten are exact, so one division rounds correctly.
short:
	FIRST_PASS

loadShort:
	MEASURE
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
	MEASURE
	VMOVDQU Y14, EXPONENT
	CMPB    exponents+65(FP), $0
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
	LEAQ        PLACES, AX
	MOVQ        (AX), R8
	MOVQ        8(AX), R9
	MOVQ        16(AX), R10
	MOVQ        24(AX), R11
	MOVQ        one+56(FP), AX
	VMOVDQU     (AX)(R8*1), X4
	VMOVDQU     (AX)(R9*1), X5
	VINSERTI128 $1, (AX)(R10*1), Y4, Y4
	VINSERTI128 $1, (AX)(R11*1), Y5, Y5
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

// func equalAVX2(text *byte, spans []scan.Span, tail uint64, length int, found *uint64, orEmpty bool)
TEXT ·equalAVX2(SB), NOSPLIT, $0-57
	MOVQ         text+0(FP), SI
	MOVQ         spans_base+8(FP), BX
	MOVQ         spans_len+16(FP), R14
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
	RECORD
	REPEAT(next)
	VZEROUPPER
	RET
