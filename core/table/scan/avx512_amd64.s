#include "go_asm.h"
#include "textflag.h"

// These are the twins of the functions in kernel_amd64.s, a whole word at a time.

#define SPLAT(value, z) \
	MOVL         $value, AX \
	VPBROADCASTB AX, z

// func classifyAVX512(text []byte, a *alphabet, words []word) bool
TEXT ·classifyAVX512(SB), NOSPLIT, $0-57
	MOVQ text_base+0(FP), SI
	MOVQ a+24(FP), DX
	MOVQ words_base+32(FP), DI
	MOVQ words_len+40(FP), CX
	SPLAT(10, Z8)
	SPLAT(13, Z9)
	VPBROADCASTB (alphabet_separators+0)(DX), Z10
	VPBROADCASTB (alphabet_separators+1)(DX), Z11
	VPBROADCASTB alphabet_quote(DX), Z12
	VPBROADCASTB (alphabet_rare+0)(DX), Z13
	VPBROADCASTB (alphabet_rare+1)(DX), Z14
	VPBROADCASTB (alphabet_rare+2)(DX), Z15
	MOVQ alphabet_quoteMask(DX), R11
	MOVQ alphabet_rareMask(DX), R12
	XORL R13, R13 // every special bit so far
	XORL R10, R10 // 1 after a CR

next:
	VMOVDQU64 (SI), Z0
	VPCMPEQB  Z8, Z0, K1
	VPCMPEQB  Z9, Z0, K2
	VPCMPEQB  Z10, Z0, K3
	VPCMPEQB  Z11, Z0, K4
	VPCMPEQB  Z12, Z0, K5
	KORQ      K3, K4, K3
	KMOVQ     K1, R8
	KMOVQ     K2, R9
	KMOVQ     K3, BX
	KMOVQ     K5, DX
	ORQ       R8, BX
	ORQ       R9, BX
	MOVQ      BX, word_marks(DI)
	LEAQ      (R10)(R9*2), AX
	ANDNQ     R8, AX, AX
	ORQ       R9, AX
	MOVQ      AX, word_ends(DI)
	MOVQ      R9, R10
	SHRQ      $63, R10
	ANDQ      R11, DX
	MOVQ      DX, word_quote(DI)
	ORQ       DX, R13

	XORL     AX, AX
	TESTQ    R12, R12
	JZ       noRare
	VPCMPEQB Z13, Z0, K1
	VPCMPEQB Z14, Z0, K2
	VPCMPEQB Z15, Z0, K3
	KORQ     K1, K2, K1
	KORQ     K1, K3, K1
	KMOVQ    K1, AX
	ORQ      AX, R13

noRare:
	MOVQ AX, word_rare(DI)
	ADDQ $64, SI
	ADDQ $word__size, DI
	DECQ CX
	JNZ  next

	TESTQ R13, R13
	SETNE ret+56(FP)
	VZEROUPPER
	RET

// POSITIONS appends to a list the positions of a mask's bits, 16 at a time. It needs a label of its own.
#define POSITIONS(mask, list, label) \
	MOVQ          mask, AX           \
	KMOVQ         AX, K1             \
	POPCNTQ       AX, AX             \
	VMOVDQA64     Z8, Z2             \
	VPCOMPRESSB   Z8, K1, Z2         \
	MOVQ          list, R10          \
	LEAQ          (list)(AX*4), list \
label:                               \
	VPMOVZXBD     X2, Z3             \
	VPADDD        Z0, Z3, Z3         \
	VMOVDQU32     Z3, (R10)          \
	VALIGND       $4, Z2, Z2, Z2     \
	ADDQ          $64, R10           \
	SUBQ          $16, AX            \
	JGT           label

// func flattenAVX512(words []word, base uint32, _ bool, marks, ends []uint32) (markCount, endCount int)
TEXT ·flattenAVX512(SB), NOSPLIT, $0-96
	MOVQ         words_base+0(FP), SI
	MOVQ         words_len+8(FP), CX
	MOVL         base+24(FP), AX
	VPBROADCASTD AX, Z0
	MOVL         $64, AX
	VPBROADCASTD AX, Z1
	MOVQ         marks_base+32(FP), DI
	MOVQ         ends_base+56(FP), R8
	VMOVDQU64    ·byteNumbers(SB), Z8

next:
	MOVQ word_ends(SI), BX
	POSITIONS(word_marks(SI), DI, marks)
	POSITIONS(BX, R8, ends)
	VPADDD Z1, Z0, Z0
	ADDQ   $word__size, SI
	DECQ   CX
	JNZ    next

	SUBQ marks_base+32(FP), DI
	SUBQ ends_base+56(FP), R8
	SHRQ $2, DI
	SHRQ $2, R8
	MOVQ DI, markCount+80(FP)
	MOVQ R8, endCount+88(FP)
	VZEROUPPER
	RET

// func squeezeAVX512(block *byte, spans []Span, drop *uint64, base uint32)
TEXT ·squeezeAVX512(SB), NOSPLIT, $0-44
	MOVQ block+0(FP), SI
	MOVQ spans_base+8(FP), BX
	MOVQ spans_len+16(FP), R13
	MOVQ drop+32(FP), DX
	MOVL base+40(FP), R11
	MOVQ $-1, R12

nextSpan:
	MOVL (BX), R8
	MOVL 4(BX), R9
	SUBL R8, R9          // the bytes left
	SUBL R11, R8
	LEAQ (SI)(R8*1), DI

nextBytes:
	MOVQ        R8, R10
	SHRQ        $6, R10
	MOVQ        (DX)(R10*8), AX
	MOVQ        8(DX)(R10*8), R10
	MOVL        R8, CX
	SHRQ        CX, R10, AX
	NOTQ        AX
	MOVL        $64, CX
	CMPQ        R9, CX
	CMOVQLT     R9, CX
	BZHIQ       CX, AX, AX
	KMOVQ       AX, K1
	POPCNTQ     AX, AX
	BZHIQ       AX, R12, CX
	KMOVQ       CX, K2
	VMOVDQU64   (SI)(R8*1), Z0
	VPCOMPRESSB Z0, K1, Z0
	VMOVDQU8    Z0, K2, (DI)
	ADDQ        AX, DI
	ADDQ        $64, R8
	SUBQ        $64, R9
	JGT         nextBytes

	SUBQ SI, DI
	ADDL R11, DI
	MOVL DI, 4(BX)
	ADDQ $8, BX
	DECQ R13
	JNZ  nextSpan
	VZEROUPPER
	RET

// func isTextAVX512(text []byte, tables *utf8Tables) bool
TEXT ·isTextAVX512(SB), NOSPLIT, $0-33
	MOVQ      text_base+0(FP), SI
	MOVQ      text_len+8(FP), CX
	MOVQ      tables+24(FP), DX
	SHRQ      $6, CX
	VPXORQ    Z6, Z6, Z6 // faults
	VMOVDQU64 (SI), Z7
	MOVQ      SI, DI
	MOVQ      CX, BX

ascii:
	VPMINSB  3(DI), Z7, Z7
	VPCMPGTB Z6, Z7, K1
	KORTESTQ K1, K1
	JCC      general
	MOVQ     DI, SI
	MOVQ     BX, CX
	ADDQ     $64, DI
	DECQ     BX
	JNZ      ascii
	MOVB     $1, ret+32(FP)
	VZEROUPPER
	RET

general:
	VBROADCASTI32X4 utf8Tables_firstHigh(DX), Z8
	VBROADCASTI32X4 utf8Tables_firstLow(DX), Z9
	VBROADCASTI32X4 utf8Tables_secondHigh(DX), Z10
	SPLAT(0x60, Z12)
	SPLAT(0x70, Z13)
	SPLAT(0x80, Z14)
	VMOVDQA64 Z14, Z7 // the least byte so far

next:
	// A table is there four times, so VPERMB goes by an index's low nibble alone.
	VMOVDQU64  3(SI), Z0
	VMOVDQU64  2(SI), Z2
	VPMINUB    Z0, Z7, Z7
	VPSRLW     $4, Z2, Z3
	VPSRLW     $4, Z0, Z4
	VPERMB     Z8, Z3, Z3
	VPERMB     Z9, Z2, Z2
	VPERMB     Z10, Z4, Z4
	VPTERNLOGD $0x80, Z4, Z3, Z2  // all three
	VMOVDQU64  1(SI), Z3
	VMOVDQU64  (SI), Z4
	VPSUBUSB   Z12, Z3, Z3
	VPSUBUSB   Z13, Z4, Z4
	VPTERNLOGD $0xA8, Z14, Z4, Z3 // (Z3 | Z4) & Z14
	VPTERNLOGD $0xF6, Z3, Z2, Z6  // Z6 | Z2 ^ Z3
	ADDQ       $64, SI
	DECQ       CX
	JNZ        next

	VPTESTNMB Z7, Z7, K1
	VPTESTMB  Z6, Z6, K2
	KORTESTQ  K1, K2
	SETEQ     ret+32(FP)
	VZEROUPPER
	RET

// HIDE clears what is quoted from the marks and ends of the two words in a vector, whose numbers are in Z15.
#define HIDE(words, offset) \
	VPERMQ    Z8, Z15, Z9          \
	VPANDNQ   words, Z9, K7, words \
	VMOVDQU64 words, offset(SI)    \
	VPADDQ    Z18, Z15, Z15

// func pairQuotesAVX512(words []word, doubled []uint64, p *pairing, s *wordShuffles) (done int)
//
// It takes eight words at once, and leaves at least the last two.
TEXT ·pairQuotesAVX512(SB), NOSPLIT, $0-72
	MOVQ         words_base+0(FP), SI
	MOVQ         words_len+8(FP), R13
	MOVQ         doubled_base+24(FP), DI
	MOVQ         p+48(FP), DX
	MOVQ         s+56(FP), R11
	MOVBLZX      pairing_inside(DX), R12
	VMOVDQU64    wordShuffles_marksAndEnds(R11), Z16
	VMOVDQU64    wordShuffles_quoteAndRare(R11), Z17
	MOVL         $2, AX
	VPBROADCASTQ AX, Z18
	VPTERNLOGD   $0xFF, Z19, Z19, Z19
	VPBROADCASTQ pairing_doubling(DX), Z20
	VPBROADCASTQ pairing_mayOpen(DX), Z21
	VPSLLQ       $63, Z21, Z21                       // what precedes an opening, in the words before
	VPXORQ       Z22, Z22, Z22                       // every doubled quote
	MOVL         $0x33, AX
	KMOVB        AX, K7
	XORL         CX, CX
	JMP          check

next:
	VMOVDQU64  (SI), Z0
	VMOVDQU64  64(SI), Z1
	VMOVDQU64  128(SI), Z2
	VMOVDQU64  192(SI), Z3
	VMOVDQA64  Z16, Z4
	VMOVDQA64  Z16, Z5
	VMOVDQA64  Z17, Z6
	VMOVDQA64  Z17, Z7
	VPERMI2Q   Z1, Z0, Z4
	VPERMI2Q   Z3, Z2, Z5
	VPERMI2Q   Z1, Z0, Z6
	VPERMI2Q   Z3, Z2, Z7
	VSHUFI64X2 $0x44, Z5, Z4, Z4 // marks
	VSHUFI64X2 $0x44, Z7, Z6, Z5 // quotes
	VSHUFI64X2 $0xEE, Z7, Z6, Z6 // rare, and later all that is wrong

	VPCLMULQDQ  $0, Z19, Z5, Z8
	VPCLMULQDQ  $1, Z19, Z5, Z9
	VPUNPCKLQDQ Z9, Z8, Z8

	// A word is turned over if those before it leave a quote open.
	VPMOVQ2M Z8, K1
	KMOVB    K1, R8
	MOVL     R8, R9
	LEAL     (R8)(R8*1), AX
	XORL     AX, R8
	LEAL     (R8*4), AX
	XORL     AX, R8
	MOVL     R8, AX
	SHLL     $4, AX
	XORL     AX, R8
	XORL     R12, R8
	XORL     R8, R9
	KMOVB    R9, K1
	VPXORQ   Z19, Z8, K1, Z8 // quoted

	VPBROADCASTQ (8*word__size+word_quote)(SI), Z9
	VPBROADCASTQ (8*word__size+word_marks)(SI), Z10
	VALIGNQ      $1, Z5, Z9, Z9
	VALIGNQ      $1, Z4, Z10, Z10
	VPSHRDQ      $1, Z9, Z5, Z9
	VPSHRDQ      $1, Z10, Z4, Z10                   // before a mark
	VPANDNQ      Z5, Z8, Z11                        // closing
	VPTERNLOGQ   $0x80, Z20, Z11, Z9                // twice
	VPORQ        Z9, Z10, Z10
	VPTERNLOGQ   $0xF4, Z10, Z11, Z6                // closing too early
	VPORQ        Z9, Z4, Z4                         // before an opening
	VALIGNQ      $7, Z21, Z4, Z10
	VPSHLDQ      $1, Z10, Z4, Z10
	VPANDQ       Z5, Z8, Z11
	VPTERNLOGQ   $0xF4, Z10, Z11, Z6                // opening too late
	VPTESTMQ     Z6, Z6, K1
	KORTESTB     K1, K1
	JNZ          stop

	VMOVDQU64 Z9, (DI)(CX*8)
	VPORQ     Z9, Z22, Z22
	VMOVDQA64 Z4, Z21
	MOVBLSX   R8, R12
	SARL      $7, R12
	VMOVDQU64 wordShuffles_firstTwo(R11), Z15
	HIDE(Z0, 0)
	HIDE(Z1, 64)
	HIDE(Z2, 128)
	HIDE(Z3, 192)
	ADDQ      $(8*word__size), SI
	ADDQ      $8, CX

check:
	LEAQ 10(CX), AX
	CMPQ AX, R13
	JLE  next

stop:
	MOVBQSX  R12, R12
	MOVQ     R12, pairing_inside(DX)
	VPMOVQ2M Z21, K1
	KMOVB    K1, AX
	SHRL     $7, AX
	MOVQ     AX, pairing_mayOpen(DX)
	VPTESTMQ Z22, Z22, K1
	KMOVB    K1, AX
	ORQ      AX, pairing_anyDoubled(DX)
	MOVQ     CX, done+64(FP)
	VZEROUPPER
	RET
