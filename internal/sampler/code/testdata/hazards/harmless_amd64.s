#include "textflag.h"

TEXT ·framed(SB), 0, $8-0
	MOVQ $1, BP
	RET

TEXT ·savesByHand(SB), NOSPLIT, $0-0
	MOVQ BP, X1
	XORL BP, BP
	MOVQ X1, BP
	RET

TEXT ·callsHelper(SB), NOSPLIT, $8-0
	CALL ·helper(SB)
	RET

TEXT ·helper(SB), NOSPLIT, $0-0
	MOVQ $1, BP
	RET
