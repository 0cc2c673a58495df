#include "go_asm.h"
#include "textflag.h"

// Numbers are rendered four at a time. R8 points to the vectorConstants.
#define FLOOR $9
#define NEAREST $8
#define LESS $0x11
#define GREATER $0x1e
#define LESS_OR_NAN $0x19

// EIGHT_DIGITS is eightDigits on each lane of n.
#define EIGHT_DIGITS(n, high, scratch) \
	VPMULUDQ vectorConstants_by10000(R8), n, high \
	VPSRLQ   $45, high, high \
	VPMULUDQ vectorConstants_n10000(R8), high, scratch \
	VPSUBD   scratch, n, n \
	VPSLLQ   $32, n, n \
	VPOR     high, n, n \
	VPMULHUW vectorConstants_by100(R8), n, high \
	VPSRLW   $3, high, high \
	VPMULLW  vectorConstants_w100(R8), high, scratch \
	VPSUBW   scratch, n, n \
	VPSLLD   $16, n, n \
	VPOR     high, n, n \
	VPMULHUW vectorConstants_by10(R8), n, high \
	VPMULLW  vectorConstants_w10(R8), high, scratch \
	VPSUBW   scratch, n, n \
	VPSLLW   $8, n, n \
	VPOR     high, n, n

// SMEAR sets to 1 each byte of a lane that is not zero, and all those in the direction of the shift.
#define SMEAR(shift, x, scratch) \
	shift   $8, x, scratch \
	VPOR    scratch, x, x \
	shift   $16, x, scratch \
	VPOR    scratch, x, x \
	shift   $32, x, scratch \
	VPOR    scratch, x, x \
	VPMINUB vectorConstants_bytesOfOne(R8), x, x

// STORE_PAIRS interleaves the lanes of a and b, and stores the four pairs stride bytes apart.
#define STORE_PAIRS(a, b, to, offset, stride) \
	VPUNPCKLQDQ  b, a, Y14 \
	VPUNPCKHQDQ  b, a, a \
	VMOVDQU      X14, (offset)(to) \
	VEXTRACTI128 $0, a, (offset+stride)(to) \
	VEXTRACTI128 $1, Y14, (offset+2*stride)(to) \
	VEXTRACTI128 $1, a, (offset+3*stride)(to)

// decimalsAVX2 is scales.estimate in floating point, where FMA keeps the product's low part. The
// scaled value is known to about 1e-14, far better than fDoubt. In place of each four slots it leaves
// four vectors: the first eight digits, the next eight, the last, and the point. The first digit
// may still be 0, and a doubtful value has the point noLayout.
TEXT ·decimalsAVX2(SB), NOSPLIT, $0-64
	MOVQ  slots_base+0(FP), DI
	MOVQ  values_base+24(FP), SI
	MOVQ  values_len+32(FP), R9
	MOVQ  gaps+48(FP), BX
	MOVQ  c+56(FP), R8
	VPXOR Y13, Y13, Y13

next:
	// Twelve bits down from the top, a double has its exponent times 16: its place in gaps.
	MOVWLZX     6(SI), AX
	MOVWLZX     14(SI), CX
	MOVWLZX     22(SI), DX
	MOVWLZX     30(SI), R10
	ANDL        $0x7ff0, AX
	ANDL        $0x7ff0, CX
	ANDL        $0x7ff0, DX
	ANDL        $0x7ff0, R10
	VMOVUPD     (BX)(AX*1), X1
	VMOVUPD     (BX)(CX*1), X2
	VINSERTF128 $1, (BX)(DX*1), Y1, Y1
	VINSERTF128 $1, (BX)(R10*1), Y2, Y2
	VUNPCKLPD   Y2, Y1, Y3                            // the gap's high part
	VUNPCKHPD   Y2, Y1, Y4                            // and its low part
	VMOVDQU     (SI), Y0
	VPAND       vectorConstants_fraction(R8), Y0, Y5
	VPCMPEQQ    Y13, Y5, Y12                          // a power of two
	VPOR        vectorConstants_fTwoTo52(R8), Y5, Y5  // the significand

	// The scaled value is Y6+Y7, and then Y8*1e9 + Y9*10 + Y6.
	VMULPD       Y3, Y5, Y6
	VMOVAPD      Y6, Y7
	VFMSUB231PD  Y3, Y5, Y7
	VFMADD231PD  Y4, Y5, Y7
	VMULPD       vectorConstants_fInverse1e9(R8), Y6, Y8
	VROUNDPD     FLOOR, Y8, Y8
	VFNMADD231PD vectorConstants_f1e9(R8), Y8, Y6
	VADDPD       Y7, Y6, Y9
	VMULPD       vectorConstants_fTenth(R8), Y9, Y9
	VROUNDPD     FLOOR, Y9, Y9
	VFNMADD231PD vectorConstants_fTen(R8), Y9, Y6
	VADDPD       Y7, Y6, Y6

	// How far the multiples of ten on both sides are out of reach, and the last digit from a tie.
	VMULPD   vectorConstants_fHalf(R8), Y3, Y3
	VPAND    vectorConstants_lowestExponent(R8), Y12, Y1
	VPSUBQ   Y1, Y3, Y1                                  // halves the reach below a power of two
	VSUBPD   Y1, Y6, Y1
	VSUBPD   vectorConstants_fTen(R8), Y3, Y2
	VADDPD   Y6, Y2, Y2
	VROUNDPD NEAREST, Y6, Y10
	VSUBPD   Y10, Y6, Y6
	VPAND    vectorConstants_magnitude(R8), Y6, Y6
	VSUBPD   vectorConstants_fHalf(R8), Y6, Y6
	VCMPPD   LESS, Y13, Y1, Y4                           // down
	VCMPPD   GREATER, Y13, Y2, Y5                        // up
	VPOR     Y5, Y4, Y4
	VPANDN   Y10, Y4, Y10                                // the last digit
	VPANDN   Y12, Y4, Y12
	VPAND    vectorConstants_magnitude(R8), Y1, Y1
	VPAND    vectorConstants_magnitude(R8), Y2, Y2
	VPAND    vectorConstants_magnitude(R8), Y6, Y6
	VMINPD   Y2, Y1, Y1
	VMINPD   Y6, Y1, Y1
	VCMPPD   LESS_OR_NAN, vectorConstants_fDoubt(R8), Y1, Y1
	VPOR     Y12, Y1, Y1                                 // doubtful

	// Round up, and carry between the halves: the floors above may be one out.
	VPAND        vectorConstants_fOne(R8), Y5, Y5
	VADDPD       Y5, Y9, Y9
	VADDPD       vectorConstants_fHalf(R8), Y9, Y5
	VMULPD       vectorConstants_fInverse1e8(R8), Y5, Y5
	VROUNDPD     FLOOR, Y5, Y5
	VADDPD       Y5, Y8, Y8
	VFNMADD231PD vectorConstants_f1e8(R8), Y5, Y9

	// Adding 2^52 leaves an integer in the low bits.
	VMOVDQU vectorConstants_fTwoTo52(R8), Y5
	VADDPD  Y5, Y8, Y8
	VADDPD  Y5, Y9, Y9
	VADDPD  Y5, Y10, Y10
	VPXOR   Y5, Y8, Y8
	VPXOR   Y5, Y10, Y10
	VMOVDQU Y8, (DI)
	VMOVDQU Y9, 32(DI)
	VMOVDQU Y10, 64(DI)

	VPAND     vectorConstants_magnitude(R8), Y0, Y0
	VPSRLQ    $52, Y0, Y0
	VPMULUDQ  vectorConstants_log10Of2(R8), Y0, Y0
	VPADDD    vectorConstants_pointBias(R8), Y0, Y0
	VPSRAD    $20, Y0, Y0
	VBLENDVPD Y1, vectorConstants_noLayout(R8), Y0, Y0
	VMOVDQU   Y0, 96(DI)

	ADDQ $32, SI
	ADDQ $128, DI
	SUBQ $4, R9
	JNZ  next
	VZEROUPPER
	RET

// digitsAVX2 spreads the three vectors of digits over bytes, and drops a leading zero.
TEXT ·digitsAVX2(SB), NOSPLIT, $0-32
	MOVQ    slots_base+0(FP), DI
	MOVQ    slots_len+8(FP), R9
	MOVQ    c+24(FP), R8
	VMOVDQU vectorConstants_n1e7(R8), Y12
	VMOVDQU vectorConstants_n64(R8), Y13

next:
	VMOVDQU  (DI), Y0
	VMOVDQU  32(DI), Y1
	VMOVDQU  64(DI), Y2
	VPCMPGTD Y0, Y12, Y3 // -1 in the low half if the first digit is 0
	EIGHT_DIGITS(Y0, Y6, Y7)
	EIGHT_DIGITS(Y1, Y8, Y9)
	VPADDD   96(DI), Y3, Y4
	VMOVDQU  Y4, 96(DI)
	VPAND    vectorConstants_n8(R8), Y3, Y3
	VPSUBQ   Y3, Y13, Y4
	VPSRLVQ  Y3, Y0, Y0
	VPSLLVQ  Y4, Y1, Y5
	VPOR     Y5, Y0, Y0
	VPSRLVQ  Y3, Y1, Y1
	VPSLLVQ  Y4, Y2, Y5
	VPOR     Y5, Y1, Y1
	VPSRLVQ  Y3, Y2, Y2
	VMOVDQU  Y0, (DI)
	VMOVDQU  Y1, 32(DI)
	VMOVDQU  Y2, 64(DI)
	ADDQ     $128, DI
	SUBQ     $128, R9
	JNZ      next
	VZEROUPPER
	RET

// arrangeAVX2 is floatFormat.arrange, with each layout computed by shifts. A shift by 64 or more,
// as any negative count is, gives zero.
TEXT ·arrangeAVX2(SB), NOSPLIT, $0-97
	MOVQ         slots_base+0(FP), DI
	MOVQ         slots_len+8(FP), R9
	MOVQ         spans_base+32(FP), DX
	MOVQ         values_base+56(FP), SI
	MOVQ         c+88(FP), R8
	MOVBLZX      dec+80(FP), AX
	VMOVQ        AX, X12
	VPBROADCASTQ X12, Y12
	SHLQ         $16, AX
	MOVQ         $0x303030303000302d, CX // "-0.00000" without its mark
	ORQ          CX, AX
	VMOVQ        AX, X11
	VPBROADCASTQ X11, Y11
	VPBROADCASTQ start+24(FP), Y10
	VPADDQ       vectorConstants_floatStarts(R8), Y10, Y10
	VPADDQ       vectorConstants_n7(R8), Y10, Y10
	VPXOR        Y13, Y13, Y13
	XORL         BX, BX

next:
	VMOVDQU (DI), Y0
	VMOVDQU 32(DI), Y1
	VMOVDQU 64(DI), Y2
	VMOVDQU 96(DI), Y3 // the point

	// Y4 counts the digits up to the last that is not zero.
	VPSLLQ  $56, Y2, Y4
	VPOR    Y1, Y4, Y4
	SMEAR(VPSRLQ, Y4, Y6)
	VPSLLQ  $56, Y4, Y5
	VPOR    Y0, Y5, Y5
	SMEAR(VPSRLQ, Y5, Y6)
	VPMINUB vectorConstants_n1(R8), Y2, Y6
	VPADDB  Y5, Y4, Y4
	VPADDB  Y6, Y4, Y4
	VPSADBW Y13, Y4, Y4

	// Y5 marks the values that have no layout.
	VPCMPGTD vectorConstants_n8(R8), Y3, Y5
	VMOVDQU  vectorConstants_n1(R8), Y9
	VPADDD   vectorConstants_n4(R8), Y3, Y6
	VPCMPGTD Y6, Y9, Y6
	VPOR     Y6, Y5, Y5
	VPMOVMSKB Y5, AX
	ORL      AX, BX

	// Those are laid out with one digit before the mark, and their point goes in the span.
	VPADDD    vectorConstants_noLayout(R8), Y3, Y15
	VPAND     Y5, Y15, Y15
	VPSLLQ    $32, Y15, Y15
	VPBLENDVB Y5, Y9, Y3, Y3

	// The spans, as in fixedLength.
	VMOVDQU  (SI), Y8
	VPSRLQ   $63, Y8, Y8 // the sign
	VPSUBD   Y3, Y9, Y6
	VPMAXSD  Y13, Y6, Y6 // the zeros before the first digit
	VPMAXSD  Y9, Y3, Y7  // the digits before the mark
	VPADDD   Y6, Y4, Y4
	VPADDD   Y9, Y7, Y7
	VPMAXSD  Y7, Y4, Y4
	VPADDD   Y9, Y4, Y4
	VPADDD   Y8, Y4, Y4
	VPOR     Y15, Y4, Y4
	VPADDQ   Y8, Y6, Y6
	VPSUBQ   Y6, Y10, Y6
	STORE_PAIRS(Y6, Y4, DX, 0, 16)

	// The slot's first word ends in "-0.00" or in the sign and the first digit.
	VMOVDQU   vectorConstants_zeros(R8), Y9
	VPOR      Y9, Y0, Y0
	VPOR      Y9, Y1, Y1
	VPOR      Y9, Y2, Y2
	VPADDD    vectorConstants_n5(R8), Y3, Y4
	VPSLLD    $3, Y4, Y4
	VPSLLVQ   Y4, Y11, Y4
	VPSLLQ    $56, Y0, Y5
	VPOR      vectorConstants_minus(R8), Y5, Y5
	VPMAXSD   Y13, Y3, Y3
	VPCMPGTQ  Y13, Y3, Y6
	VBLENDVPD Y6, Y5, Y4, Y4

	// The second has the other digits before the mark, the mark, and those that stay in place.
	VPSLLD  $3, Y3, Y3
	VMOVDQU vectorConstants_allOnes(R8), Y9
	VPSLLVQ Y3, Y9, Y5
	VPAND   Y0, Y5, Y5
	VMOVDQU vectorConstants_n72(R8), Y6
	VPSUBD  Y3, Y6, Y6
	VPSRLVQ Y6, Y9, Y6
	VPSRLQ  $8, Y0, Y0
	VPAND   Y6, Y0, Y0
	VPSUBD  vectorConstants_n8(R8), Y3, Y3
	VPSLLVQ Y3, Y12, Y3
	VPOR    Y3, Y0, Y0
	VPOR    Y5, Y0, Y0
	STORE_PAIRS(Y4, Y0, DI, 0, 32)
	STORE_PAIRS(Y1, Y2, DI, 16, 32)

	VPADDQ vectorConstants_n64(R8), Y10, Y10
	VPADDQ vectorConstants_n64(R8), Y10, Y10
	ADDQ   $32, SI
	ADDQ   $64, DX
	ADDQ   $128, DI
	SUBQ   $128, R9
	JNZ    next
	TESTL  BX, BX
	SETNE  unfinished+96(FP)
	VZEROUPPER
	RET

// integersAVX2 puts each value at the end of a slot of eight bytes.
TEXT ·integersAVX2(SB), NOSPLIT, $0-96
	MOVQ         slots_base+0(FP), DI
	MOVQ         spans_base+32(FP), DX
	MOVQ         values_base+56(FP), SI
	MOVQ         c+80(FP), R8
	VPBROADCASTQ start+24(FP), Y10
	VPADDQ       vectorConstants_integerEnds(R8), Y10, Y10
	VPBROADCASTQ vectorConstants_integerEnds+24(R8), Y9
	VMOVDQU      vectorConstants_leastInteger(R8), Y11
	VMOVDQU      vectorConstants_zeroToMinus(R8), Y12
	VPXOR        Y13, Y13, Y13
	XORL         CX, CX

next:
	CMPQ     CX, values_len+64(FP)
	JAE      end
	VMOVDQU  (SI)(CX*8), Y0
	VPCMPGTQ vectorConstants_mostInteger(R8), Y0, Y1
	VPCMPGTQ Y0, Y11, Y2
	VPOR     Y2, Y1, Y1
	VPTEST   Y1, Y1
	JNZ      end
	VPSRLQ   $63, Y0, Y3                           // the sign
	VPABSD   Y0, Y0
	EIGHT_DIGITS(Y0, Y1, Y2)
	VPOR     vectorConstants_lastDigit(R8), Y0, Y4
	SMEAR(VPSLLQ, Y4, Y1)
	VPSADBW  Y13, Y4, Y4                           // the digits
	VPSLLQ   $3, Y4, Y1
	VPSRLVQ  Y1, Y12, Y1
	VPOR     vectorConstants_zeros(R8), Y0, Y0
	VPXOR    Y1, Y0, Y0
	VMOVDQU  Y0, (DI)(CX*8)
	VPADDQ   Y3, Y4, Y4
	VPSUBQ   Y4, Y10, Y5
	STORE_PAIRS(Y5, Y4, DX, 0, 16)
	VPADDQ   Y9, Y10, Y10
	ADDQ     $64, DX
	ADDQ     $4, CX
	JMP      next

end:
	MOVQ CX, done+88(FP)
	VZEROUPPER
	RET

// EXPAND stores the eight bytes in half with an escape before each one that has a bit in quotes.
#define EXPAND(half, quotes) \
	POPCNTL quotes, R13 \
	SHLL    $4, quotes \
	VPSHUFB (R8)(quotes*1), half, half \
	VMOVDQU half, (DI)(BX*1) \
	LEAQ    8(BX)(R13*1), BX

// stringsAVX2 is putQuoted for a run of strings, 16 bytes a step, with no branch on a quote.
TEXT ·stringsAVX2(SB), NOSPLIT, $0-112
	MOVQ         text_base+0(FP), DI
	MOVQ         start+24(FP), BX
	MOVQ         spans_base+32(FP), DX
	MOVQ         values_base+56(FP), R9
	MOVQ         expansions+88(FP), R8
	MOVBLZX      escape+80(FP), AX
	VMOVD        AX, X3
	MOVL         $0x22, AX
	VMOVD        AX, X4
	VPBROADCASTB X4, X4
	VPBROADCASTB X3, X3
	XORL         R10, R10

string:
	CMPQ R10, values_len+64(FP)
	JAE  end
	MOVQ 8(R9), CX  // the bytes left
	LEAQ 16(CX), AX
	CMPQ AX, 16(R9)
	JA   end
	MOVQ (R9), SI
	MOVQ BX, R11
	MOVB $0x22, (DI)(BX*1)
	INCQ BX

step:
	VMOVDQU     (SI), X0
	PREFETCHT0  1024(SI)
	VPCMPEQB    X4, X0, X1
	VPMOVMSKB   X1, AX
	MOVL        $16, R12
	CMPQ        CX, R12
	CMOVQLT     CX, R12
	BZHIL       R12, AX, AX
	MOVBLZX     AX, R12
	SHRL        $8, AX
	VPUNPCKLQDQ X3, X0, X1
	VPUNPCKHQDQ X3, X0, X2
	EXPAND(X1, R12)
	EXPAND(X2, AX)
	ADDQ        $16, SI
	SUBQ        $16, CX
	JG          step

	ADDQ CX, BX // takes back what was copied past the string's end
	MOVB $0x22, (DI)(BX*1)
	INCQ BX
	MOVQ R11, (DX)
	NEGQ R11
	ADDQ BX, R11
	MOVQ R11, 8(DX)
	ADDQ $16, DX
	ADDQ $24, R9
	INCQ R10
	JMP  string

end:
	MOVQ R10, done+96(FP)
	MOVQ BX, end+104(FP)
	RET

// joinAVX2 moves each value 32 bytes at a time; what it moves past a value, the next overwrites.
TEXT ·joinAVX2(SB), NOSPLIT, $0-112
	MOVQ    dst_base+0(FP), DI
	MOVQ    text_base+24(FP), SI
	MOVQ    spans_base+48(FP), R8  // this row's first span
	MOVQ    spans_len+56(FP), R9
	SHLQ    $4, R9
	ADDQ    R8, R9                 // the end of the spans
	MOVQ    rows+72(FP), R10
	MOVQ    R10, R11
	SHLQ    $4, R11                // from one column's span to the next
	MOVBLZX sep+80(FP), R12
	MOVQ    eol+88(FP), R13
	MOVQ    (R13), R13

line:
	MOVQ R8, DX

value:
	MOVQ    (DX), AX
	MOVQ    8(DX), CX
	VMOVDQU (SI)(AX*1), Y0
	VMOVDQU Y0, (DI)
	CMPQ    CX, $32
	JA      long

moved:
	MOVB R12, (DI)(CX*1)
	LEAQ 1(DI)(CX*1), DI
	ADDQ R11, DX
	CMPQ DX, R9
	JB   value

	DECQ DI // the line end replaces the last separator
	MOVQ R13, (DI)
	ADDQ eolSize+96(FP), DI
	ADDQ $16, R8
	DECQ R10
	JNZ  line
	SUBQ dst_base+0(FP), DI
	MOVQ DI, used+104(FP)
	VZEROUPPER
	RET

long:
	ADDQ SI, AX
	MOVL $32, BX

more:
	VMOVDQU (AX)(BX*1), Y0
	VMOVDQU 32(AX)(BX*1), Y1
	VMOVDQU Y0, (DI)(BX*1)
	VMOVDQU Y1, 32(DI)(BX*1)
	ADDQ    $64, BX
	CMPQ    BX, CX
	JB      more
	JMP     moved

TEXT ·prefetch(SB), NOSPLIT, $0-24
	MOVQ data_base+0(FP), SI
	MOVQ data_len+8(FP), CX

line:
	PREFETCHT0 (SI)
	ADDQ       $64, SI
	SUBQ       $64, CX
	JG         line
	RET
