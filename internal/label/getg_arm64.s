//go:build !go1.28 && gc && !tailprof_portable

#include "textflag.h"

TEXT ·getg(SB), NOSPLIT, $0-8
	MOVD g, ret+0(FP)
	RET
