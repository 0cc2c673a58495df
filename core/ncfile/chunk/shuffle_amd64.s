#include "textflag.h"

// Each kernel takes 16 items a turn. SI walks the items and DI the first plane;
// AX is the distance between planes, R8 three times that, and CX counts down.
#define BEGIN \
	MOVQ items+0(FP), SI; MOVQ planes+8(FP), DI; MOVQ n+16(FP), AX; MOVQ count+24(FP), CX; \
	LEAQ (AX)(AX*2), R8; PCMPEQW X15, X15; PSRLW $8, X15

#define NEXT(size) ADDQ $(16*size), SI; ADDQ $16, DI; SUBQ $16, CX

// SPLIT leaves the even bytes of a and b in a, and the odd ones in b.
#define SPLIT(a, b) \
	MOVO a, X13; MOVO b, X14; PAND X15, a; PAND X15, X14; PACKUSWB X14, a; \
	PSRLW $8, X13; PSRLW $8, b; PACKUSWB b, X13; MOVO X13, b

// WEAVE is the reverse of SPLIT.
#define WEAVE(a, b) MOVO a, X13; PUNPCKLBW b, a; PUNPCKHBW b, X13; MOVO X13, b

// func shuffle2(items, planes *byte, n, count int)
TEXT ·shuffle2(SB), NOSPLIT, $0-32
	BEGIN
loop:
	MOVOU (SI), X0; MOVOU 16(SI), X1
	SPLIT(X0, X1)
	MOVOU X0, (DI); MOVOU X1, (DI)(AX*1)
	NEXT(2)
	JNZ loop
	RET

// func unshuffle2(items, planes *byte, n, count int)
TEXT ·unshuffle2(SB), NOSPLIT, $0-32
	BEGIN
loop:
	MOVOU (DI), X0; MOVOU (DI)(AX*1), X1
	WEAVE(X0, X1)
	MOVOU X0, (SI); MOVOU X1, 16(SI)
	NEXT(2)
	JNZ loop
	RET

// func shuffle4(items, planes *byte, n, count int)
TEXT ·shuffle4(SB), NOSPLIT, $0-32
	BEGIN
loop:
	MOVOU (SI), X0; MOVOU 16(SI), X1; MOVOU 32(SI), X2; MOVOU 48(SI), X3
	SPLIT(X0, X1); SPLIT(X2, X3)
	SPLIT(X0, X2); SPLIT(X1, X3)
	MOVOU X0, (DI); MOVOU X1, (DI)(AX*1); MOVOU X2, (DI)(AX*2); MOVOU X3, (DI)(R8*1)
	NEXT(4)
	JNZ loop
	RET

// func unshuffle4(items, planes *byte, n, count int)
TEXT ·unshuffle4(SB), NOSPLIT, $0-32
	BEGIN
loop:
	MOVOU (DI), X0; MOVOU (DI)(AX*1), X1; MOVOU (DI)(AX*2), X2; MOVOU (DI)(R8*1), X3
	WEAVE(X0, X2); WEAVE(X1, X3)
	WEAVE(X0, X1); WEAVE(X2, X3)
	MOVOU X0, (SI); MOVOU X1, 16(SI); MOVOU X2, 32(SI); MOVOU X3, 48(SI)
	NEXT(4)
	JNZ loop
	RET

// func shuffle8(items, planes *byte, n, count int)
TEXT ·shuffle8(SB), NOSPLIT, $0-32
	BEGIN
loop:
	MOVOU (SI), X0; MOVOU 16(SI), X1; MOVOU 32(SI), X2; MOVOU 48(SI), X3
	MOVOU 64(SI), X4; MOVOU 80(SI), X5; MOVOU 96(SI), X6; MOVOU 112(SI), X7
	SPLIT(X0, X1); SPLIT(X2, X3); SPLIT(X4, X5); SPLIT(X6, X7)
	SPLIT(X0, X2); SPLIT(X1, X3); SPLIT(X4, X6); SPLIT(X5, X7)
	SPLIT(X0, X4); SPLIT(X1, X5); SPLIT(X2, X6); SPLIT(X3, X7)
	LEAQ (DI)(AX*4), DX
	MOVOU X0, (DI); MOVOU X1, (DI)(AX*1); MOVOU X2, (DI)(AX*2); MOVOU X3, (DI)(R8*1)
	MOVOU X4, (DX); MOVOU X5, (DX)(AX*1); MOVOU X6, (DX)(AX*2); MOVOU X7, (DX)(R8*1)
	NEXT(8)
	JNZ loop
	RET

// func unshuffle8(items, planes *byte, n, count int)
TEXT ·unshuffle8(SB), NOSPLIT, $0-32
	BEGIN
loop:
	LEAQ (DI)(AX*4), DX
	MOVOU (DI), X0; MOVOU (DI)(AX*1), X1; MOVOU (DI)(AX*2), X2; MOVOU (DI)(R8*1), X3
	MOVOU (DX), X4; MOVOU (DX)(AX*1), X5; MOVOU (DX)(AX*2), X6; MOVOU (DX)(R8*1), X7
	WEAVE(X0, X4); WEAVE(X1, X5); WEAVE(X2, X6); WEAVE(X3, X7)
	WEAVE(X0, X2); WEAVE(X1, X3); WEAVE(X4, X6); WEAVE(X5, X7)
	WEAVE(X0, X1); WEAVE(X2, X3); WEAVE(X4, X5); WEAVE(X6, X7)
	MOVOU X0, (SI); MOVOU X1, 16(SI); MOVOU X2, 32(SI); MOVOU X3, 48(SI)
	MOVOU X4, 64(SI); MOVOU X5, 80(SI); MOVOU X6, 96(SI); MOVOU X7, 112(SI)
	NEXT(8)
	JNZ loop
	RET
