#include "textflag.h"

// A cache line has 64 bytes, or on Apple's processors twice that.
TEXT ·Prefetch(SB), NOSPLIT, $0-24
	MOVD memory_base+0(FP), R0
	MOVD memory_len+8(FP), R1
	ADD  R0, R1

line:
	CMP  R1, R0
	BHS  done
	PRFM (R0), PLDL2KEEP
	ADD  $64, R0
	B    line

done:
	RET
