# shellcheck shell=bash
# SPDX-License-Identifier: MIT
# In a guest: run a workload on the modules that build-modules made.
. selftests/job.sh

# run_workload ALLOCATOR NAME COUNT: load its modules, print its time, and unload them.
run_workload() {
	local directory=build/port/$RALLOC_VM_KERNEL/$1 workload=build/selftests/port/workload/workload

	case $2 in
	configfs | null_blk)
		busybox insmod "$directory/configfs/configfs.ko" &&
			mount -t configfs none /sys/kernel/config &&
			busybox insmod "$directory/null_blk/null_blk.ko" nr_devices=0 &&
			$workload "$2" "$3" && selftests/support/unload null_blk &&
			umount /sys/kernel/config && selftests/support/unload configfs
		;;
	rds)
		busybox ip link set lo up && busybox insmod "$directory/rds/rds.ko" &&
			$workload rds "$3" && selftests/support/unload rds
		;;
	test_objagg)
		busybox insmod "$directory/objagg/objagg.ko" &&
			$workload "$2" "$3" "$directory/objagg/$2.ko" && selftests/support/unload objagg
		;;
	test_meminit) $workload "$2" "$3" "$directory/meminit/$2.ko" ;;
	esac
}
