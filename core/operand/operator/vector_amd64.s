#include "textflag.h"

// KERNEL defines func name(dst, a, b []byte), for lengths that are a multiple of 64 and not zero.
#define KERNEL(name, INSTRUCTION) \
TEXT name(SB), NOSPLIT, $0-72; \
	MOVQ dst_base+0(FP), DI; \
	MOVQ dst_len+8(FP), CX; \
	MOVQ a_base+24(FP), SI; \
	MOVQ b_base+48(FP), DX; \
	XORQ AX, AX; \
loop: \
	VMOVDQU (SI)(AX*1), Y0; \
	VMOVDQU 32(SI)(AX*1), Y1; \
	INSTRUCTION (DX)(AX*1), Y0, Y0; \
	INSTRUCTION 32(DX)(AX*1), Y1, Y1; \
	VMOVDQU Y0, (DI)(AX*1); \
	VMOVDQU Y1, 32(DI)(AX*1); \
	ADDQ $64, AX; \
	CMPQ AX, CX; \
	JB   loop; \
	VZEROUPPER; \
	RET

KERNEL(·add8, VPADDB)
KERNEL(·add16, VPADDW)
KERNEL(·add32, VPADDD)
KERNEL(·add64, VPADDQ)
KERNEL(·addFloat32, VADDPS)
KERNEL(·addFloat64, VADDPD)
KERNEL(·andBytes, VPAND)
KERNEL(·orBytes, VPOR)
KERNEL(·xorBytes, VPXOR)
