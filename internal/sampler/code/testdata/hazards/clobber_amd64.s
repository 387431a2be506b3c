//go:build clobber

#include "textflag.h"

TEXT ·mix(SB), NOSPLIT, $0-1
	CMPB vectors+0(FP), $0
	JEQ  done
	JMP  rounds<>(SB)

done:
	RET

TEXT rounds<>(SB), NOSPLIT, $0-0
	VPSHUFD $5, Y1, Y2
	VPXORQ  64(SP), Z1, Z2
	RORXQ   $7, AX, BP
	RET
