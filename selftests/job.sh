# shellcheck shell=bash
# SPDX-License-Identifier: MIT
# For jobs and benchmarks, which run from the top of the tree.
set -euo pipefail

# build TARGET...: make, taking turns with other jobs.
build() {
	mkdir -p build
	env -u MAKEFLAGS -u MAKELEVEL flock build/.lock make -s "-j$(nproc)" "$@" >&2
}

# tap NAME COMMAND...: one test, which passes if COMMAND does.
tap() {
	if "${@:2}"; then echo "ok - $1"; else echo "not ok - $1"; fi
}

# kselftests DIR RUN-OPTION...: run the programs of selftests/DIR in one guest.
kselftests() {
	local programs=("selftests/$1"/*_test.c*)

	programs=("${programs[@]/#/build/}")
	build "${programs[@]%.*}"
	selftests/vm/run --timeout 600 "${@:2}" -- selftests/in-guest "${programs[@]%.*}"
}

# for_each_guest FUNCTION: call FUNCTION KERNEL [RUN-OPTION...] for each of $KERNELS.
# Transparent huge pages default to "always" on Debian's kernels and to "madvise" on
# latest, which therefore runs a second time, with "always" for shmem too.
for_each_guest() {
	local kernel

	for kernel in ${KERNELS:-latest debug 6.12}; do
		"$1" "$kernel"
		[[ $kernel != latest ]] ||
			"$1" latest --append 'transparent_hugepage=always transparent_hugepage_shmem=always'
	done
}
