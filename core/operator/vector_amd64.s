#include "textflag.h"

// KERNEL defines func name(dst, a, b []byte), for lengths that are a multiple of 32 and not zero.
// STEP combines b in Y1 into a in Y0.
#define KERNEL(name, STEP) \
TEXT name(SB), NOSPLIT, $0-72; \
	MOVQ dst_base+0(FP), DI; \
	MOVQ dst_len+8(FP), CX; \
	MOVQ a_base+24(FP), SI; \
	MOVQ b_base+48(FP), DX; \
	XORQ AX, AX; \
loop: \
	VMOVDQU (SI)(AX*1), Y0; \
	VMOVDQU (DX)(AX*1), Y1; \
	STEP; \
	VMOVDQU Y0, (DI)(AX*1); \
	ADDQ $32, AX; \
	CMPQ AX, CX; \
	JB   loop; \
	VZEROUPPER; \
	RET

#define PLAIN(name, INSTRUCTION) KERNEL(name, APPLY(INSTRUCTION))
#define APPLY(INSTRUCTION) INSTRUCTION Y1, Y0, Y0

// The processor's maximum and minimum give their second operand if both are zeros or either is NaN.
// So they are taken both ways and joined, which orders -0 below +0, and a sum supplies the NaN.
#define EXTREME(PICK, JOIN, COMPARE, ADD, BLEND) \
	PICK    Y1, Y0, Y2; \
	PICK    Y0, Y1, Y3; \
	JOIN    Y3, Y2, Y2; \
	COMPARE $3, Y1, Y0, Y3; \
	ADD     Y1, Y0, Y0; \
	BLEND   Y3, Y0, Y2, Y0

PLAIN(·add8, VPADDB)
PLAIN(·add16, VPADDW)
PLAIN(·add32, VPADDD)
PLAIN(·add64, VPADDQ)
PLAIN(·addFloat32, VADDPS)
PLAIN(·addFloat64, VADDPD)
PLAIN(·multiplyFloat32, VMULPS)
PLAIN(·multiplyFloat64, VMULPD)
PLAIN(·maxInt32, VPMAXSD)
PLAIN(·minInt32, VPMINSD)
PLAIN(·andBytes, VPAND)
PLAIN(·orBytes, VPOR)
PLAIN(·xorBytes, VPXOR)
KERNEL(·maxFloat32, EXTREME(VMAXPS, VANDPS, VCMPPS, VADDPS, VBLENDVPS))
KERNEL(·maxFloat64, EXTREME(VMAXPD, VANDPD, VCMPPD, VADDPD, VBLENDVPD))
KERNEL(·minFloat32, EXTREME(VMINPS, VORPS, VCMPPS, VADDPS, VBLENDVPS))
KERNEL(·minFloat64, EXTREME(VMINPD, VORPD, VCMPPD, VADDPD, VBLENDVPD))
