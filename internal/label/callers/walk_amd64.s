//go:build !go1.28 && gc && !tailprof_portable

#include "go_asm.h"
#include "textflag.h"

TEXT ·walk(SB), NOSPLIT|NOFRAME, $0-16
	MOVQ pcs+0(FP), DI
	MOVQ (TLS), AX
	MOVQ 0(AX), R8 // the stack's bounds, which runtime/cgo relies on too
	MOVQ 8(AX), R9
	SUBQ $16, R9
	MOVQ BP, SI
	XORQ CX, CX

next:
	CMPQ SI, R8
	JCS  done
	CMPQ SI, R9
	JHI  done
	MOVQ 8(SI), AX
	MOVQ AX, (DI)(CX*8)
	LEAQ 16(SI), R8
	MOVQ (SI), SI
	INCQ CX
	CMPQ CX, $const_maxDepth
	JLT  next

done:
	MOVQ CX, ret+8(FP)
	RET
