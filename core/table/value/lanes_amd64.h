// The AVX2 kernels convert four fields at once, one in each 64-bit lane. A field is loaded from its
// end in words of eight bytes: word 0 has its last digits, word 1 those before, and so on. Each
// kernel starts with as few words as possible, and changes loop for good at a longer field.
//
// Every kernel's arguments begin with a Search, the text and the spans.
//
// SI text   BX spans   CX index   R13 found   DI out   DX missed   R12 constants   R8-R11 ends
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

#define COUNT spans_len+48(FP)

#define NEXT_64 \
	LEAQ    64(CX), R14 \
	CMPQ    R14, COUNT  \
	CMOVQGT COUNT, R14  \
	XORL    R13, R13

// FIRST_PASS begins the next 64 fields, and NEXT_PASS goes back to their first.
#define FIRST_PASS \
	NEXT_64             \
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
	REPEAT(pass)  \
	DECQ CX       \
	ANDQ $-64, CX \
	XORL R11, R11

// KEEP_FOUND adds the bits that SEARCH has gathered, if any, to the Search's bitmap.
#define KEEP_FOUND \
	TESTQ R13, R13              \
	JZ    5(PC)                 \
	LEAQ  -1(CX), AX            \
	SHRQ  $6, AX                \
	MOVQ  s_Found_base+8(FP), R9 \
	ORQ   R13, (R9)(AX*8)

// LAST_PASS adds the bits that RECORD has gathered to the bitmap.
#define LAST_PASS(pass, again) \
	REPEAT(pass)   \
	ORQ  R11, (DX) \
	ADDQ $8, DX    \
	KEEP_FOUND     \
	CMPQ CX, COUNT \
	JLT  again     \
	VZEROUPPER     \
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

// SIGNS takes the first bytes in Y3. It notes which are negative, and makes Y13 the bits after any
// sign. A field with a digit after a leading zero gets no bits, and so is missed.
#define SIGNS \
	VPAND    Y7, Y3, Y4                         \
	VPCMPEQQ Y8, Y4, Y12                        \
	VMOVDQU  Y12, NEGATIVE                      \
	VPCMPEQQ Y9, Y4, Y4                         \
	VPOR     Y12, Y4, Y4                        \
	VPADDQ   Y4, Y13, Y13                       \
	VPSLLQ   $3, Y13, Y13                       \
	VPAND    C(constants_n8), Y4, Y4            \
	VPSRLVQ  Y4, Y3, Y3                         \
	VPXOR    Y10, Y3, Y3                        \
	VPSUBUSB C(constants_zeroThenDigit), Y3, Y3 \
	VPCMPEQQ Y14, Y3, Y3                        \
	VPANDN   Y13, Y3, Y13

#define STARTS \
	MOVL (BX)(CX*8), R8    \
	MOVL 8(BX)(CX*8), R9   \
	MOVL 16(BX)(CX*8), R10 \
	MOVL 24(BX)(CX*8), R11

// SEARCH takes the first bytes in Y3, the lengths in Y13 and a Word at R8. It sets Y4 where they
// match, and gathers those bits in R13.
#define SEARCH \
	VPAND     Word_mask(R8), Y3, Y4         \
	VPCMPEQQ  Word_bytes(R8), Y4, Y4        \
	VPCMPEQQ  Word_length(R8), Y13, Y5      \
	VPCMPEQQ  Word_otherLength(R8), Y13, Y6 \
	VPAND     Y5, Y4, Y4                    \
	VPOR      Y6, Y4, Y4                    \
	VMOVMSKPD Y4, AX                        \
	SHLXQ     CX, AX, AX                    \
	ORQ       AX, R13

#define SEARCH_IF_ASKED(after) \
	MOVQ  s_Word+0(FP), R8 \
	TESTQ R8, R8           \
	JZ    after            \
	SEARCH                 \
after:

// MEASURE finds the signs and lengths, and loads the ends. It needs a label of its own.
#define MEASURE(label) \
	STARTS                 \
	WORD_AT(0, Y3)         \
	LENGTHS                \
	SEARCH_IF_ASKED(label) \
	ENDS                   \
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

// RECORD gathers the four bits of AX in R11.
#define RECORD \
	SHLXQ CX, AX, AX \
	ORQ   AX, R11

#define RECORD_MISSES \
	VMOVMSKPD Y11, AX \
	XORL      $15, AX \
	RECORD

#define STORE_64 \
	VPAND   Y11, Y0, Y0    \
	VMOVDQU Y0, (DI)(CX*8) \
	RECORD_MISSES
