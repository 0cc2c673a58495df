#include "go_asm.h"
#include "textflag.h"

// A field is loaded from its end into one vector, whose digits are then summed pairwise.
//
// R0 text   R1 spans   R2 count   R3 out   R4 missed   R5 constants   R6 index
// R9 length after any sign   R10 1 if negative   R12 the number

// The assembler lacks these. size is 0 for bytes, 1 for halfwords and 2 for words.
#define MULTIPLY(size, by) WORD $(0x4E209C00 | size<<22 | by<<16) // MUL V0, V0, Vby
#define ADD_PAIRS(size)    WORD $(0x6E202800 | size<<22)          // UADDLP V0, V0
#define GREATEST_BYTE      WORD $0x6E30A801                       // UMAXV B1, V0

#define BEGIN \
	MOVD  text+0(FP), R0                               \
	MOVD  spans_base+8(FP), R1                         \
	MOVD  spans_len+16(FP), R2                         \
	MOVD  out+32(FP), R3                               \
	MOVD  missed+40(FP), R4                            \
	MOVD  c+48(FP), R5                                 \
	VLD1  (R5), [V16.B16, V17.B16, V18.B16, V19.B16]   \
	VMOVI $0x30, V20.B16                               \
	ADD   $constants_masks, R5, R14                    \
	MOVD  $100000000, R15                              \
	MOVD  ZR, R6

// LOAD leaves the values of a field's characters in V0, after zeros. It stops at one that is longer
// than most, and misses one that is empty or has a digit after a leading zero.
#define LOAD(most) \
	LDPW.P 8(R1), (R7, R8)          \
	MOVBU  (R0)(R7), R11            \
	CMP    $'-', R11                \
	CSET   EQ, R10                  \
	CCMP   NE, R11, R16, $4         \
	CINC   EQ, R7, R7               \
	SUBS   R7, R8, R9               \
	BLE    miss                     \
	CMP    $most, R9                \
	BGT    stop                     \
	MOVHU  (R0)(R7), R11            \
	REV16W R11, R11                 \
	SUB    R17, R11, R11            \
	CMP    $9, R11                  \
	BLS    miss                     \
	ADD    R0, R8, R8               \
	FMOVQ  -16(R8), F0              \
	ADD    R9, R14, R11             \
	VLD1   (R11), [V1.B16]          \
	VEOR   V20.B16, V0.B16, V0.B16  \
	VAND   V1.B16, V0.B16, V0.B16

// COMBINE turns sixteen digits into their number, and misses anything else.
#define COMBINE \
	GREATEST_BYTE          \
	MULTIPLY(0, 16)        \
	ADD_PAIRS(0)           \
	MULTIPLY(1, 17)        \
	ADD_PAIRS(1)           \
	MULTIPLY(2, 18)        \
	ADD_PAIRS(2)           \
	VMOV V1.B[0], R11      \
	VMOV V0.D[0], R12      \
	VMOV V0.D[1], R13      \
	CMP  $9, R11           \
	BHI  miss              \
	MADD R15, R13, R12, R12

#define STORE_OR_MISS \
store:                          \
	MOVD R12, (R3)(R6<<3)       \
	ADD  $1, R6                 \
	CMP  R2, R6                 \
	BLT  next                   \
	B    stop                   \
miss:                           \
	LSR  $6, R6, R7             \
	MOVD (R4)(R7<<3), R8        \
	MOVD $1, R11                \
	LSL  R6, R11, R11           \
	ORR  R11, R8                \
	MOVD R8, (R4)(R7<<3)        \
	MOVD ZR, R12                \
	B    store

#define CHARACTERS \
	MOVD $'+', R16 \
	MOVD $0x3030, R17

// func integersNEON(text *byte, spans []scan.Span, out *int64, missed *uint64, c *constants) (done int)
TEXT ·integersNEON(SB), NOSPLIT, $0-64
	BEGIN
	CHARACTERS

next:
	LOAD(const_exactDigits)
	COMBINE
	CMP  R10, R12 // only -0 is less
	BLO  miss
	CMP  $0, R10
	CNEG NE, R12, R12
	STORE_OR_MISS

stop:
	MOVD R6, done+56(FP)
	RET

// The digits and the power of ten are exact, so one division rounds correctly.
//
// func floatsNEON(text *byte, spans []scan.Span, out *float64, missed *uint64, c *constants, mark byte) (done int)
TEXT ·floatsNEON(SB), NOSPLIT, $0-72
	BEGIN
	CHARACTERS
	MOVBU mark+56(FP), R11
	VDUP  R11, V21.B16
	ADD   $constants_gaps, R5, R20
	ADD   $constants_divisors, R5, R21

next:
	LOAD(const_vectorBytes)
	VCMEQ   V21.B16, V0.B16, V1.B16
	VAND    V19.B16, V1.B16, V1.B16
	VUADDLV V1.B16, V1
	VMOV    V1.H[0], R19
	CBZ     R19, whole
	SUB     $64, R19                 // the digits after the mark, if there is only one mark
	CMP     $const_vectorBytes, R19
	BHS     miss
	ADD     R19<<4, R20, R11
	VLD1    (R11), [V1.B16]
	VTBL    V1.B16, [V0.B16], V0.B16
	SUBS    $1, R9
	BEQ     miss

whole:
	CMP    $const_exactDigits, R9
	BGT    miss
	COMBINE
	SCVTFD R12, F0
	FMOVD  (R21)(R19<<3), F1
	FDIVD  F1, F0
	FMOVD  F0, R12
	ORR    R10<<63, R12
	STORE_OR_MISS

stop:
	MOVD R6, done+64(FP)
	RET
