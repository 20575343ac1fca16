/* SPDX-License-Identifier: MIT */
/* Timing a workload with a process on each CPU. */
#ifndef RALLOC_BENCH_SHARED_PARALLEL_HPP
#define RALLOC_BENCH_SHARED_PARALLEL_HPP

#include <algorithm>
#include <atomic>
#include <vector>

#include "bench.hpp"

/*
 * Run @work on @cpus CPUs at once: a pass to warm up, and then the median pass's time per
 * operation, of which a pass has @operation_count.
 */
template <class Work> double on_each_cpu(int cpus, size_t operation_count, Work work)
{
	constexpr size_t PASSES = 5;
	auto *arrived = shared_array<std::atomic<size_t>>(1);
	double *times = shared_array<double>(PASSES + 1);
	std::vector<pid_t> pids(cpus);

	auto together = [&](size_t meeting) {
		for (++*arrived; *arrived < meeting * cpus;)
			;
	};

	for (int cpu = 0; cpu < cpus; cpu++) {
		require((pids[cpu] = fork()) >= 0, "fork");
		if (pids[cpu])
			continue;
		require(!pin_to_cpu(cpu), "sched_setaffinity");
		for (size_t pass = 0; pass <= PASSES; pass++) {
			double time = elapsed([&] { work(cpu), together(pass + 1); });

			if (!cpu)
				times[pass] = time;
		}
		_exit(0);
	}
	for (pid_t pid : pids)
		require(!exit_status(pid), "a worker failed");
	std::sort(times + 1, times + 1 + PASSES);
	return times[1 + PASSES / 2] / operation_count;
}

#endif
