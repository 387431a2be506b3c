//go:build clobber

#include "textflag.h"

TEXT ·scramble(SB), NOSPLIT, $0-0
	MOVQ $0x5a5a5a5a5a5a5a5a, BP
	RET
