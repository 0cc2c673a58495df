#include "go_asm.h"
#include "textflag.h"

// SPLAT fills a vector with a constant byte.
#define SPLAT(value, x, y) \
	MOVL         $value, AX \
	VMOVD        AX, x      \
	VPBROADCASTB x, y

// BITS packs the comparisons of a word's two halves into a register.
#define BITS(low, high, reg) \
	VPMOVMSKB low, reg \
	VPMOVMSKB high, BX \
	SHLQ      $32, BX  \
	ORQ       BX, reg

// ALSO adds the bytes equal to a character to Y2 and Y3.
#define ALSO(character) \
	VPCMPEQB character, Y0, Y4 \
	VPCMPEQB character, Y1, Y5 \
	VPOR     Y4, Y2, Y2        \
	VPOR     Y5, Y3, Y3

// func classifyAVX2(text []byte, a *alphabet, words []word) bool
TEXT ·classifyAVX2(SB), NOSPLIT, $0-57
	MOVQ text_base+0(FP), SI
	MOVQ a+24(FP), DX
	MOVQ words_base+32(FP), DI
	MOVQ words_len+40(FP), CX
	SPLAT(10, X8, Y8)
	SPLAT(13, X9, Y9)
	VPBROADCASTB (alphabet_separators+0)(DX), Y10
	VPBROADCASTB (alphabet_separators+1)(DX), Y11
	VPBROADCASTB alphabet_quote(DX), Y12
	VPBROADCASTB (alphabet_rare+0)(DX), Y13
	VPBROADCASTB (alphabet_rare+1)(DX), Y14
	VPBROADCASTB (alphabet_rare+2)(DX), Y15
	MOVQ alphabet_quoteMask(DX), R11
	MOVQ alphabet_rareMask(DX), R12
	XORL R13, R13 // every special bit so far
	XORL R10, R10 // 1 after a CR

next:
	VMOVDQU (SI), Y0
	VMOVDQU 32(SI), Y1

	VPCMPEQB Y8, Y0, Y2
	VPCMPEQB Y8, Y1, Y3
	BITS(Y2, Y3, R8)

	VPCMPEQB Y9, Y0, Y2
	VPCMPEQB Y9, Y1, Y3
	BITS(Y2, Y3, R9)
	LEAQ     (R10)(R9*2), AX
	ANDNQ    R8, AX, AX
	ORQ      R9, AX
	MOVQ     AX, word_ends(DI)
	MOVQ     R9, R10
	SHRQ     $63, R10

	ALSO(Y10)
	ALSO(Y11)
	BITS(Y2, Y3, AX)
	ORQ  R8, AX
	MOVQ AX, word_marks(DI)

	VPCMPEQB Y12, Y0, Y2
	VPCMPEQB Y12, Y1, Y3
	BITS(Y2, Y3, AX)
	ANDQ     R11, AX
	MOVQ     AX, word_quote(DI)
	ORQ      AX, R13

	XORL     AX, AX
	TESTQ    R12, R12
	JZ       noRare
	VPCMPEQB Y13, Y0, Y2
	VPCMPEQB Y13, Y1, Y3
	ALSO(Y14)
	ALSO(Y15)
	BITS(Y2, Y3, AX)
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

// POSITION moves the lowest bit of AX to a list. With no bit left it writes an entry that is not counted.
#define POSITION(entry) \
	TZCNTQ AX, BX \
	BLSRQ  AX, AX \
	ADDL   DX, BX \
	MOVL   BX, entry

// POSITIONS appends to the list at DI the positions of the bits in one byte of the marks.
#define POSITIONS(index) \
	MOVBLZX   (word_marks+index)(SI), AX \
	VPMOVZXBD (R11)(AX*8), Y2            \
	VPADDD    Y0, Y2, Y2                 \
	VPADDD    Y1, Y0, Y0                 \
	VMOVDQU   Y2, (DI)                   \
	POPCNTL   AX, AX                     \
	LEAQ      (DI)(AX*4), DI

// func flattenAVX2(words []word, base uint32, dense bool, marks, ends []uint32) (markCount, endCount int)
TEXT ·flattenAVX2(SB), NOSPLIT, $0-96
	MOVQ words_base+0(FP), SI
	MOVQ words_len+8(FP), CX
	MOVL base+24(FP), DX
	MOVBLZX dense+28(FP), R12
	MOVQ marks_base+32(FP), DI
	MOVQ ends_base+56(FP), R8
	LEAQ ·keptBytes(SB), R11
	SPLAT(8, X1, Y1)
	VPSRLD       $24, Y1, Y1
	VMOVD        DX, X0
	VPBROADCASTD X0, Y0

next:
	TESTL R12, R12
	JZ    sparse
	POSITIONS(0)
	POSITIONS(1)
	POSITIONS(2)
	POSITIONS(3)
	POSITIONS(4)
	POSITIONS(5)
	POSITIONS(6)
	POSITIONS(7)
	JMP  ends

sparse:
	MOVQ    word_marks(SI), AX
	POPCNTQ AX, R9
	MOVQ    DI, R10
	LEAQ    (DI)(R9*4), DI

fourMarks:
	POSITION(0(R10))
	POSITION(4(R10))
	POSITION(8(R10))
	POSITION(12(R10))
	ADDQ $16, R10
	SUBQ $4, R9
	JGT  fourMarks

ends:
	MOVQ    word_ends(SI), AX
	POPCNTQ AX, R9
	MOVQ    R8, R10
	LEAQ    (R8)(R9*4), R8

twoEnds:
	POSITION(0(R10))
	POSITION(4(R10))
	ADDQ $8, R10
	SUBQ $2, R9
	JGT  twoEnds

	ADDL $64, DX
	ADDQ $word__size, SI
	DECQ CX
	JNZ  next

	SUBQ marks_base+32(FP), DI
	SUBQ ends_base+56(FP), R8
	SHRQ $2, DI
	SHRQ $2, R8
	MOVQ DI, markCount+80(FP)
	MOVQ R8, endCount+88(FP)
	VZEROUPPER
	RET

// func pairQuotesAVX2(words []word, doubled []uint64, p *pairing) int
TEXT ·pairQuotesAVX2(SB), NOSPLIT, $0-64
	MOVQ     words_base+0(FP), SI
	MOVQ     doubled_base+24(FP), DI
	MOVQ     p+48(FP), DX
	MOVQ     pairing_inside(DX), R12
	MOVQ     pairing_mayOpen(DX), R13
	VPCMPEQB X1, X1, X1
	XORL     CX, CX

next:
	// A carry-less product with all ones is the prefix XOR.
	VMOVQ      word_quote(SI), X0
	VPCLMULQDQ $0, X1, X0, X0
	VMOVQ      X0, R8
	XORQ       R12, R8            // quoted
	MOVQ       word_quote(SI), AX
	ANDNQ      AX, R8, R9         // closing

	MOVQ (word__size+word_quote)(SI), BX
	SHLQ $63, BX
	MOVQ AX, R10
	SHRQ $1, R10
	ORQ  BX, R10
	ANDQ R9, R10
	ANDQ pairing_doubling(DX), R10       // twice

	MOVQ  (word__size+word_marks)(SI), BX
	SHLQ  $63, BX
	MOVQ  word_marks(SI), R11
	SHRQ  $1, R11
	ORQ   R11, BX
	ORQ   R10, BX
	ANDNQ R9, BX, R9                      // closing too early

	MOVQ  word_marks(SI), R11
	ORQ   R10, R11            // before an opening
	LEAQ  (R13)(R11*2), BX
	ANDQ  R8, AX
	ANDNQ AX, BX, AX          // opening too late
	ORQ   R9, AX
	ORQ   word_rare(SI), AX
	JNZ   stop

	ANDNQ word_marks(SI), R8, AX
	ANDNQ word_ends(SI), R8, BX
	MOVQ  AX, word_marks(SI)
	MOVQ  BX, word_ends(SI)
	MOVQ  R10, (DI)(CX*8)
	ORQ   R10, pairing_anyDoubled(DX)
	MOVQ  R8, R12
	SARQ  $63, R12
	MOVQ  R11, R13
	SHRQ  $63, R13
	ADDQ  $word__size, SI
	INCQ  CX
	LEAQ  1(CX), AX
	CMPQ  AX, words_len+8(FP)
	JLT   next

stop:
	MOVQ R12, pairing_inside(DX)
	MOVQ R13, pairing_mayOpen(DX)
	MOVQ CX, ret+56(FP)
	RET

// KEEP_EIGHT writes at DI those of a vector's low eight bytes that the low bits of AX keep.
#define KEEP_EIGHT(x) \
	MOVBLZX AX, CX          \
	SHRQ    $8, AX          \
	VMOVQ   (R12)(CX*8), X7 \
	VPSHUFB X7, x, x        \
	VMOVQ   x, (DI)         \
	POPCNTL CX, CX          \
	ADDQ    CX, DI

// func squeezeAVX2(block *byte, spans []Span, drop *uint64, base uint32)
TEXT ·squeezeAVX2(SB), NOSPLIT, $0-44
	MOVQ block+0(FP), SI
	MOVQ spans_base+8(FP), BX
	MOVQ spans_len+16(FP), R13
	MOVQ drop+32(FP), DX
	MOVL base+40(FP), R11
	LEAQ ·keptBytes(SB), R12

nextSpan:
	MOVL    (BX), R8
	MOVL    4(BX), R9
	SUBL    R11, R8
	SUBL    R11, R9
	LEAQ    (SI)(R8*1), DI
	LEAQ    (SI)(R9*1), R10
	VMOVQ   (R10), X8       // what the last write may spoil
	SUBQ    R8, R9          // the bytes left

nextBytes:
	MOVQ    R8, AX
	SHRQ    $3, AX
	MOVL    R8, CX
	ANDL    $7, CX
	SHRXQ   CX, (DX)(AX*1), AX
	NOTQ    AX
	MOVL    $48, CX
	CMPQ    R9, CX
	CMOVQLT R9, CX
	BZHIQ   CX, AX, AX
	VMOVQ   (SI)(R8*1), X0
	VMOVQ   8(SI)(R8*1), X1
	VMOVQ   16(SI)(R8*1), X2
	VMOVQ   24(SI)(R8*1), X3
	VMOVQ   32(SI)(R8*1), X4
	VMOVQ   40(SI)(R8*1), X5
	KEEP_EIGHT(X0)
	KEEP_EIGHT(X1)
	KEEP_EIGHT(X2)
	KEEP_EIGHT(X3)
	KEEP_EIGHT(X4)
	KEEP_EIGHT(X5)
	ADDQ    $48, R8
	SUBQ    $48, R9
	JGT     nextBytes

	VMOVQ X8, (R10)
	SUBQ  SI, DI
	ADDL  R11, DI
	MOVL  DI, 4(BX)
	ADDQ  $8, BX
	DECQ  R13
	JNZ   nextSpan
	RET

// CHECK_UTF8 adds to Y6 the faults of the 32 bytes at offset+3(SI), which are in current.
#define CHECK_UTF8(offset, current) \
	VMOVDQU  (offset+2)(SI), Y2 \
	VPSRLW   $4, Y2, Y3         \
	VPSRLW   $4, current, Y4    \
	VPAND    Y11, Y2, Y2        \
	VPAND    Y11, Y3, Y3        \
	VPAND    Y11, Y4, Y4        \
	VPSHUFB  Y3, Y8, Y3         \
	VPSHUFB  Y2, Y9, Y2         \
	VPSHUFB  Y4, Y10, Y4        \
	VPAND    Y3, Y2, Y2         \
	VPAND    Y4, Y2, Y2         \
	VMOVDQU  (offset+1)(SI), Y3 \
	VMOVDQU  (offset+0)(SI), Y4 \
	VPSUBUSB Y12, Y3, Y3        \
	VPSUBUSB Y13, Y4, Y4        \
	VPOR     Y4, Y3, Y3         \
	VPAND    Y14, Y3, Y3        \
	VPXOR    Y3, Y2, Y2         \
	VPOR     Y2, Y6, Y6

// func isTextAVX2(text []byte, tables *utf8Tables) bool
TEXT ·isTextAVX2(SB), NOSPLIT, $0-33
	MOVQ text_base+0(FP), SI
	MOVQ text_len+8(FP), CX
	MOVQ tables+24(FP), DX
	SHRQ $6, CX
	VPXOR Y6, Y6, Y6 // faults

	// Text is mostly all ASCII, which needs only a signed minimum: above 0 excludes NUL too.
	VMOVDQU (SI), Y7
	MOVQ    SI, DI
	MOVQ    CX, BX

ascii:
	VMOVDQU   3(DI), Y0
	VPMINSB   35(DI), Y0, Y0
	VPMINSB   Y0, Y7, Y7
	VPCMPGTB  Y6, Y7, Y0
	VPMOVMSKB Y0, AX
	INCL      AX
	JNZ       general
	MOVQ      DI, SI
	MOVQ      BX, CX
	ADDQ      $64, DI
	DECQ      BX
	JNZ       ascii
	MOVB      $1, ret+32(FP)
	VZEROUPPER
	RET

general:
	VBROADCASTI128 utf8Tables_firstHigh(DX), Y8
	VBROADCASTI128 utf8Tables_firstLow(DX), Y9
	VBROADCASTI128 utf8Tables_secondHigh(DX), Y10
	SPLAT(0x0F, X11, Y11)
	SPLAT(0x60, X12, Y12) // leaves the top bit of a lead of three or four bytes
	SPLAT(0x70, X13, Y13) // leaves the top bit of a lead of four
	SPLAT(0x80, X14, Y14)
	VMOVDQA Y14, Y7       // the least byte so far

next:
	VMOVDQU 3(SI), Y0
	VMOVDQU 35(SI), Y1
	VPMINUB Y0, Y7, Y7
	VPMINUB Y1, Y7, Y7
	CHECK_UTF8(0, Y0)
	CHECK_UTF8(32, Y1)
	ADDQ    $64, SI
	DECQ    CX
	JNZ     next

	VPXOR    Y0, Y0, Y0
	VPCMPEQB Y0, Y7, Y7
	VPOR     Y7, Y6, Y6
	VPTEST   Y6, Y6
	SETEQ    ret+32(FP)
	VZEROUPPER
	RET
