#include "go_asm.h"
#include "textflag.h"
#include "lanes_amd64.h"

// MATCH turns a word's digits into their values, and adds to Y10 the bytes that break a pattern.
#define MATCH(pattern, most, y) \
	VPXOR    C(pattern), y, y \
	VPSUBUSB C(most), y, Y3   \
	VPOR     Y3, Y10, Y10

// DAYS takes YYYY-MM- in Y0 and DD at the start of Y1. It leaves the days since 1970 in Y0, as
// daysSince1970 counts them, and starts Y10, which is zero where they are right. It misses leap days.
#define DAYS \
	VPXOR      Y10, Y10, Y10                           \
	MATCH(constants_datePattern, constants_dateMost, Y0) \
	VPSLLQ     $48, Y1, Y2                             \
	MATCH(constants_dayPattern, constants_nines, Y2)   \
	VPSHUFB    C(constants_dateDigits), Y0, Y0         \
	VPOR       Y2, Y0, Y0                              \
	VPMADDUBSW C(constants_tens), Y0, Y0               \ // century, year, month, day
	VPSLLQ     $16, Y0, Y2                             \
	VPOR       C(constants_onlyLastPair), Y2, Y2       \
	VPSHUFB    Y2, Y15, Y2                             \
	VPOR       C(constants_dateRanges), Y2, Y2         \
	VPSUBW     C(constants_dateLeast), Y0, Y3          \
	VPSUBUSW   Y2, Y3, Y3                              \
	VPOR       Y3, Y10, Y10                            \
	VPSRLQ     $48, Y0, Y4                             \ // the day
	VPSRLQ     $32, Y0, Y5                             \
	VPAND      C(constants_lowByte), Y5, Y5            \ // the month
	VPMADDWD   C(constants_centuries), Y0, Y0          \ // the year
	VPCMPGTD   Y5, Y9, Y6                              \
	VPADDD     Y6, Y0, Y0                              \
	VPAND      C(constants_n12), Y6, Y6                \
	VPADDD     Y6, Y5, Y5                              \
	VPMULUDQ   C(constants_n979), Y5, Y5               \
	VPSUBQ     C(constants_n2919), Y5, Y5              \
	VPSRLQ     $5, Y5, Y5                              \
	VPADDQ     Y5, Y4, Y4                              \
	VPMULUDQ   C(constants_n5243), Y0, Y6              \
	VPSRLQ     $19, Y6, Y6                             \ // the year over 100
	VPSUBQ     Y6, Y4, Y4                              \
	VPSRLQ     $2, Y6, Y6                              \
	VPADDQ     Y6, Y4, Y4                              \
	VPMULUDQ   C(constants_n1461), Y0, Y0              \
	VPSRLQ     $2, Y0, Y0                              \
	VPSUBQ     C(constants_epoch), Y4, Y4              \
	VPADDQ     Y4, Y0, Y0

// FIRST_SIXTEEN loads each field's first two words into Y0 and Y1.
#define FIRST_SIXTEEN \
	STARTS                              \
	VMOVDQU     (SI)(R8*1), X4          \
	VMOVDQU     (SI)(R9*1), X5          \
	VINSERTI128 $1, (SI)(R10*1), Y4, Y4 \
	VINSERTI128 $1, (SI)(R11*1), Y5, Y5 \
	VPUNPCKLQDQ Y5, Y4, Y0              \
	VPUNPCKHQDQ Y5, Y4, Y1

#define BEGIN \
	MOVQ    text+0(FP), SI               \
	MOVQ    spans_base+8(FP), BX         \
	MOVQ    out+32(FP), DI               \
	MOVQ    missed+40(FP), DX            \
	MOVQ    c+48(FP), R12                \
	VMOVDQU C(constants_lastDays), Y15   \
	VMOVDQU C(constants_n3), Y9          \
	VPXOR   Y14, Y14, Y14                \
	XORL    CX, CX

// NEXT_GROUP records the misses, which are rare, and loops.
#define NEXT_GROUP(label) \
	VMOVMSKPD Y11, AX             \
	XORL      $15, AX             \
	JZ        5(PC)               \
	SHLXQ     CX, AX, AX          \
	MOVQ      CX, R8              \
	SHRQ      $6, R8              \
	ORQ       AX, (DX)(R8*8)      \
	ADDQ      $4, CX              \
	CMPQ      CX, spans_len+16(FP) \
	JLT       label               \
	VZEROUPPER                    \
	RET

// func datesAVX2(text *byte, spans []scan.Span, out *int32, missed *uint64, c *constants)
TEXT ·datesAVX2(SB), NOSPLIT, $0-56
	BEGIN
	VMOVDQU C(constants_lowHalves), Y8

next:
	FIRST_SIXTEEN
	DAYS
	LENGTHS
	VPXOR    C(constants_dateBytes), Y13, Y13
	VPOR     Y13, Y10, Y10
	VPCMPEQQ Y14, Y10, Y11
	VPAND    Y11, Y0, Y0
	VPERMD   Y0, Y8, Y0
	VMOVDQU  X0, (DI)(CX*4)
	NEXT_GROUP(next)

// func secondsAVX2(text *byte, spans []scan.Span, out *int64, missed *uint64, c *constants)
TEXT ·secondsAVX2(SB), NOSPLIT, $0-56
	BEGIN

next:
	FIRST_SIXTEEN
	DAYS
	WORD_AT(11, Y2)
	MATCH(constants_timePattern, constants_timeMost, Y2)
	VPSHUFB    C(constants_timeDigits), Y2, Y2
	VPMADDUBSW C(constants_tens), Y2, Y2            // hours, minutes, seconds
	VPSUBUSW   C(constants_timeRanges), Y2, Y3
	VPOR       Y3, Y10, Y10
	VPMADDWD   C(constants_timeWeights), Y2, Y2
	VPSRLQ     $32, Y2, Y3
	VPBLENDD   $0xAA, Y14, Y2, Y2
	VPMULDQ    C(constants_day), Y0, Y0
	VPADDQ     Y3, Y2, Y2
	VPADDQ     Y2, Y0, Y0
	VPSRLQ     $16, Y1, Y1
	VPAND      C(constants_lowByte), Y1, Y1         // what stands before the hours
	VPCMPEQQ   C(constants_space), Y1, Y2
	VPCMPEQQ   C(constants_letterT), Y1, Y1
	VPOR       Y2, Y1, Y1
	LENGTHS
	VPCMPGTQ   C(constants_belowClock), Y13, Y13
	VPCMPEQQ   Y14, Y10, Y11
	VPAND      Y13, Y1, Y1
	VPAND      Y1, Y11, Y11
	VPAND      Y11, Y0, Y0
	VMOVDQU    Y0, (DI)(CX*8)
	NEXT_GROUP(next)
