#include "textflag.h"

// The weights 16 down to 1, as words.
DATA weights<>+0(SB)/8, $0x000d000e000f0010
DATA weights<>+8(SB)/8, $0x0009000a000b000c
DATA weights<>+16(SB)/8, $0x0005000600070008
DATA weights<>+24(SB)/8, $0x0001000200030004
GLOBL weights<>(SB), RODATA|NOPTR, $32

#define TOTAL(v) PSHUFD $0x4e, v, X4; PADDL X4, v; PSHUFD $0xb1, v, X4; PADDL X4, v

// func sumVectors(data *byte, n int) (plain, weighted uint32)
TEXT ·sumVectors(SB), NOSPLIT, $0-24
	MOVQ  data+0(FP), SI
	MOVQ  n+8(FP), CX
	MOVOU weights<>+0(SB), X8
	MOVOU weights<>+16(SB), X9
	PXOR  X0, X0 // the plain sum
	PXOR  X1, X1 // the sum of that before each vector
	PXOR  X2, X2 // the sum weighted within each vector
	PXOR  X7, X7
loop:
	MOVOU (SI), X3
	PADDL X0, X1
	MOVO  X3, X4; PSADBW X7, X4; PADDL X4, X0
	MOVO  X3, X4; PUNPCKLBW X7, X3; PUNPCKHBW X7, X4
	PMADDWL X8, X3; PMADDWL X9, X4; PADDL X4, X3; PADDL X3, X2
	ADDQ  $16, SI
	SUBQ  $16, CX
	JNZ   loop
	PSLLL $4, X1
	PADDL X1, X2
	TOTAL(X0)
	TOTAL(X2)
	MOVL  X0, plain+16(FP)
	MOVL  X2, weighted+20(FP)
	RET
