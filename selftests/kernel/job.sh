# shellcheck shell=bash
# SPDX-License-Identifier: MIT
# For the jobs that test the core and the kernel API.
. selftests/job.sh

# The example is built as an outside module is: from the public headers alone.
build_example() {
	local kdir dir=$PWD/build/$1/example arch=()

	[[ $1 != uml ]] || arch=(ARCH=um)
	kdir=$(selftests/vm/run --kernel "$1" --print-kdir)
	mkdir -p "$dir"
	cp -sf "$PWD"/kmod/example/* "$dir"
	flock build/.lock make -s -C "$kdir" "M=$dir" "RALLOC_INCLUDE=$PWD/kmod/include" \
		"KBUILD_EXTRA_SYMBOLS=$dir/../Module.symvers" CONFIG_DEBUG_INFO_BTF_MODULES= \
		KCFLAGS=-Werror "${arch[@]}" modules >&2
}

# suites KERNEL KERNEL-ARGUMENTS [RALLOC-PARAMETER...]
suites() {
	local nodes=2

	[[ $1 != latest && $1 != kcsan && $1 != uml ]] || nodes=1
	build_example "$1"
	selftests/vm/run --kernel "$1" --nodes $nodes --mem 512M --timeout "${TIMEOUT:-600}" \
		--append "$2" -- selftests/kernel/suites "${@:3}"
}

# caught KERNEL COMMAND PATTERN...: the kernel must warn, and say each of these.
caught() {
	local console status=0 pattern

	console=$(selftests/vm/run --kernel "$1" --append kasan_multi_shot --timeout 600 -- \
		sh -ec "cd build/$1; $2" 2>&1) || status=$?
	for pattern in "${@:3}"; do
		if ((status != 125)) || ! grep -Eq "$pattern" <<<"$console"; then
			printf '# expected %s in:\n%s\n' "$pattern" "$console"
			return 1
		fi
	done
}
