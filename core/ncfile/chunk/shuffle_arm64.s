#include "textflag.h"

// Each kernel takes 16 items a turn. R0 walks the items, R1 the first plane and
// R4 across the planes; R2 is the distance between planes, and R3 counts down.
#define BEGIN MOVD items+0(FP), R0; MOVD planes+8(FP), R1; MOVD n+16(FP), R2; MOVD count+24(FP), R3
#define NEXT ADD $16, R1; SUBS $16, R3

#define STORE(v) VST1 [v.B16], (R4); ADD R2, R4
#define LOAD(v) VLD1 (R4), [v.B16]; ADD R2, R4

// func shuffle2(items, planes *byte, n, count int)
TEXT ·shuffle2(SB), NOSPLIT, $0-32
	BEGIN
loop:
	MOVD R1, R4
	VLD2.P 32(R0), [V0.B16, V1.B16]
	STORE(V0); STORE(V1)
	NEXT
	BNE loop
	RET

// func unshuffle2(items, planes *byte, n, count int)
TEXT ·unshuffle2(SB), NOSPLIT, $0-32
	BEGIN
loop:
	MOVD R1, R4
	LOAD(V0); LOAD(V1)
	VST2.P [V0.B16, V1.B16], 32(R0)
	NEXT
	BNE loop
	RET

// func shuffle4(items, planes *byte, n, count int)
TEXT ·shuffle4(SB), NOSPLIT, $0-32
	BEGIN
loop:
	MOVD R1, R4
	VLD4.P 64(R0), [V0.B16, V1.B16, V2.B16, V3.B16]
	STORE(V0); STORE(V1); STORE(V2); STORE(V3)
	NEXT
	BNE loop
	RET

// func unshuffle4(items, planes *byte, n, count int)
TEXT ·unshuffle4(SB), NOSPLIT, $0-32
	BEGIN
loop:
	MOVD R1, R4
	LOAD(V0); LOAD(V1); LOAD(V2); LOAD(V3)
	VST4.P [V0.B16, V1.B16, V2.B16, V3.B16], 64(R0)
	NEXT
	BNE loop
	RET

// A four-way load of eight-byte items leaves planes k and k+4 interleaved.
#define EVEN(a, b) VUZP1 b.B16, a.B16, V8.B16; STORE(V8)
#define ODD(a, b) VUZP2 b.B16, a.B16, V8.B16; STORE(V8)
#define WEAVE(low, a, b) LOAD(V8); VZIP1 V8.B16, low.B16, a.B16; VZIP2 V8.B16, low.B16, b.B16

// func shuffle8(items, planes *byte, n, count int)
TEXT ·shuffle8(SB), NOSPLIT, $0-32
	BEGIN
loop:
	MOVD R1, R4
	VLD4.P 64(R0), [V0.B16, V1.B16, V2.B16, V3.B16]
	VLD4.P 64(R0), [V4.B16, V5.B16, V6.B16, V7.B16]
	EVEN(V0, V4); EVEN(V1, V5); EVEN(V2, V6); EVEN(V3, V7)
	ODD(V0, V4); ODD(V1, V5); ODD(V2, V6); ODD(V3, V7)
	NEXT
	BNE loop
	RET

// func unshuffle8(items, planes *byte, n, count int)
TEXT ·unshuffle8(SB), NOSPLIT, $0-32
	BEGIN
loop:
	MOVD R1, R4
	LOAD(V16); LOAD(V17); LOAD(V18); LOAD(V19)
	WEAVE(V16, V0, V4); WEAVE(V17, V1, V5); WEAVE(V18, V2, V6); WEAVE(V19, V3, V7)
	VST4.P [V0.B16, V1.B16, V2.B16, V3.B16], 64(R0)
	VST4.P [V4.B16, V5.B16, V6.B16, V7.B16], 64(R0)
	NEXT
	BNE loop
	RET
