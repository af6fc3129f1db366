#!/bin/sh
# Prints the first CUDA toolkit folder that has include/cuda.h of version 12 or 13 and a libcuda to link against.
# With --link it prints the folder of that libcuda instead. Where there is none it prints nothing and exits with 1.
[ "$(uname -s)" = Linux ] || exit 1
machine=$(uname -m)

for root in "${CUDA_HOME:-}" "${CUDA_PATH:-}" "${CONDA_PREFIX:-}" \
	/usr/local/cuda /usr/local/cuda-13* /usr/local/cuda-12* /opt/cuda /usr; do
	[ -n "$root" ] || continue
	for toolkit in "$root" "$root/targets/$machine-linux" "$root/targets/sbsa-linux"; do
		grep -Eqs '^#define CUDA_VERSION +1[23][0-9]{3}$' "$toolkit/include/cuda.h" || continue
		for lib in lib64/stubs lib/stubs "lib/$machine-linux-gnu/stubs" "lib/$machine-linux-gnu" lib64; do
			[ -e "$toolkit/$lib/libcuda.so" ] || continue
			[ "${1:-}" = --link ] && toolkit=$toolkit/$lib
			cd "$toolkit" && pwd
			exit
		done
	done
done
exit 1
