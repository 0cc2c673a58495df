#include "go_asm.h"
#include "textflag.h"

// classifyNEON loads 64 bytes dealt over V0 to V3, so that lane i holds bytes 4i to 4i+3.

// EQUAL compares them with a character, into V4 to V7.
#define EQUAL(character) \
	VCMEQ character, V0.B16, V4.B16 \
	VCMEQ character, V1.B16, V5.B16 \
	VCMEQ character, V2.B16, V6.B16 \
	VCMEQ character, V3.B16, V7.B16

// ALSO adds the bytes equal to another character.
#define ALSO(character) \
	VCMEQ character, V0.B16, V8.B16  \
	VCMEQ character, V1.B16, V9.B16  \
	VCMEQ character, V2.B16, V10.B16 \
	VCMEQ character, V3.B16, V11.B16 \
	VORR  V8.B16, V4.B16, V4.B16     \
	VORR  V9.B16, V5.B16, V5.B16     \
	VORR  V10.B16, V6.B16, V6.B16    \
	VORR  V11.B16, V7.B16, V7.B16

// BITS packs V4 to V7 into a register: four bits in each lane's top nibble, then two lanes a byte.
#define BITS(reg) \
	VSRI  $1, V4.B16, V5.B16     \
	VSRI  $1, V6.B16, V7.B16     \
	VSRI  $2, V5.B16, V7.B16     \
	VUZP1 V7.B16, V7.B16, V4.B16 \
	VUZP2 V7.B16, V7.B16, V5.B16 \
	VSRI  $4, V4.B16, V5.B16     \
	VMOV  V5.D[0], reg

#define SPLAT(source, vector) \
	MOVBU source, R4 \
	VDUP  R4, vector

// func classifyNEON(text []byte, a *alphabet, words []word) bool
TEXT ·classifyNEON(SB), NOSPLIT, $0-57
	MOVD  text_base+0(FP), R0
	MOVD  a+24(FP), R1
	MOVD  words_base+32(FP), R2
	MOVD  words_len+40(FP), R3
	VMOVI $10, V16.B16
	VMOVI $13, V17.B16
	SPLAT((alphabet_separators+0)(R1), V18.B16)
	SPLAT((alphabet_separators+1)(R1), V19.B16)
	SPLAT(alphabet_quote(R1), V20.B16)
	SPLAT((alphabet_rare+0)(R1), V21.B16)
	SPLAT((alphabet_rare+1)(R1), V22.B16)
	SPLAT((alphabet_rare+2)(R1), V23.B16)
	MOVD  alphabet_quoteMask(R1), R10
	MOVD  alphabet_rareMask(R1), R11
	MOVD  ZR, R12 // every special bit so far
	MOVD  ZR, R13 // the CRs of the word before

next:
	VLD4.P 64(R0), [V0.B16, V1.B16, V2.B16, V3.B16]
	EQUAL(V16.B16)
	BITS(R5)
	EQUAL(V17.B16)
	BITS(R6)
	EQUAL(V18.B16)
	ALSO(V19.B16)
	BITS(R4)
	EQUAL(V20.B16)
	BITS(R7)
	MOVD   ZR, R8
	CBZ    R11, noRare
	EQUAL(V21.B16)
	ALSO(V22.B16)
	ALSO(V23.B16)
	BITS(R8)

noRare:
	ORR  R5, R4
	ORR  R6, R4
	EXTR $63, R13, R6, R9 // the bytes after a CR
	MOVD R6, R13
	BIC  R9, R5
	ORR  R6, R5
	AND  R10, R7
	MOVD R4, word_marks(R2)
	MOVD R5, word_ends(R2)
	MOVD R7, word_quote(R2)
	MOVD R8, word_rare(R2)
	ORR  R7, R12
	ORR  R8, R12
	ADD  $word__size, R2
	SUBS $1, R3
	BNE  next

	CMP  $0, R12
	CSET NE, R4
	MOVB R4, ret+56(FP)
	RET

// func isTextNEON(text []byte, tables *utf8Tables) bool
TEXT ·isTextNEON(SB), NOSPLIT, $0-33
	MOVD  text_base+0(FP), R0
	MOVD  text_len+8(FP), R1
	MOVD  tables+24(FP), R2
	LSR   $4, R1
	VLD1  (R2), [V16.B16, V17.B16, V18.B16]
	VMOVI $0x0F, V19.B16
	VMOVI $0x07, V20.B16
	VMOVI $0x80, V21.B16
	VMOVI $0, V6.B16    // faults
	VMOVI $0xFF, V7.B16 // the least byte so far

next:
	FMOVQ 3(R0), F0
	FMOVQ 2(R0), F1
	FMOVQ 1(R0), F2
	FMOVQ (R0), F3
	VUMIN V0.B16, V7.B16, V7.B16

	VUSHR $4, V1.B16, V4.B16
	VAND  V19.B16, V1.B16, V1.B16
	VUSHR $4, V0.B16, V0.B16
	VTBL  V4.B16, [V16.B16], V4.B16
	VTBL  V1.B16, [V17.B16], V1.B16
	VTBL  V0.B16, [V18.B16], V0.B16
	VAND  V4.B16, V1.B16, V1.B16
	VAND  V0.B16, V1.B16, V1.B16

	// A third or fourth byte must be a continuation after a continuation, and no other may.
	VUSHR $5, V2.B16, V2.B16
	VUSHR $4, V3.B16, V3.B16
	VCMEQ V20.B16, V2.B16, V2.B16
	VCMEQ V19.B16, V3.B16, V3.B16
	VORR  V3.B16, V2.B16, V2.B16
	VAND  V21.B16, V2.B16, V2.B16
	VEOR  V2.B16, V1.B16, V1.B16
	VORR  V1.B16, V6.B16, V6.B16

	ADD  $16, R0
	SUBS $1, R1
	BNE  next

	VMOVI $0, V0.B16
	VCMEQ V0.B16, V7.B16, V7.B16
	VORR  V7.B16, V6.B16, V6.B16
	VMOV  V6.D[0], R4
	VMOV  V6.D[1], R5
	ORR   R5, R4
	CMP   $0, R4
	CSET  EQ, R4
	MOVB  R4, ret+32(FP)
	RET
