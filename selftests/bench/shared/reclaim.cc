// SPDX-License-Identifier: MIT
/* What a heap costs besides its fast paths: memory, reaping, refusing and slots. */
#include <boost/interprocess/managed_shared_memory.hpp>
#include <signal.h>
#include <vector>

#include "bench.hpp"

namespace ipc = boost::interprocess;

/* Allocate @total bytes of sizes from 16 to 16 + 2^@bits, replacing @churn times as many. */
template <class Alloc, class Free>
static size_t mixed(unsigned int bits, size_t total, size_t churn, Alloc alloc, Free free)
{
	std::vector<std::pair<void *, size_t>> objects;
	uint64_t seed = bits;
	size_t live = 0;

	auto make = [&] {
		size_t size = 15 + random_size(&seed, bits);
		void *object = alloc(size);

		require(object, "allocating");
		live += size;
		return std::make_pair(object, size);
	};

	while (live < total)
		objects.push_back(make());
	for (size_t n = churn * objects.size(); n--;) {
		auto &victim = objects[random_below(&seed, objects.size())];

		free(victim.first);
		live -= victim.second;
		victim = make();
	}
	return live;
}

/*
 * Beside the bytes that were asked for: all that the heap holds once its caches
 * have gone, and just its objects' rounded sizes and its metadata.
 */
static void overhead(unsigned int bits, size_t total, size_t churn)
{
	std::string name = "mixed to " + size_name(size_t(1) << bits) + ", " + size_name(total) +
			   (churn ? " churned" : "");
	ipc::managed_shared_memory segment(ipc::create_only, "ralloc-bench", 2 * total);
	ralloc_heap *heap = new_heap();
	struct ralloc_stats stats;
	size_t reach = 0, live;

	ipc::shared_memory_object::remove("ralloc-bench");
	live = mixed(bits, total, churn, [&](size_t size) { return ralloc_alloc(heap, size); },
		     [&](void *object) { ralloc_free(heap, object); });
	require(!ralloc_trim(heap) && !ralloc_get_stats(heap, &stats), "ralloc_stats");
	report(name, "bytes", "ralloc", stats.held + stats.metadata);
	report(name, "bytes", "requested", live);
	report(name, "rounded_bytes", "ralloc", stats.live + stats.metadata);
	report(name, "rounded_bytes", "requested", live);
	ralloc_close(heap);

	mixed(bits, total, churn, [&](size_t size) {
		char *object = static_cast<char *>(segment.allocate(size, std::nothrow));

		reach = std::max<size_t>(reach, object + size - (char *)segment.get_address());
		return object;
	}, [&](void *object) { segment.deallocate(object); });
	report(name, "bytes", "boost", reach);
}

static void allocate_bytes(ralloc_heap *heap, void *(*alloc)(ralloc_heap *, size_t), size_t total)
{
	for (size_t done = 0; done < total; done += 256)
		require(alloc(heap, 256), "allocating");
}

/* From the kill of a member that owns @own bytes, beside @others, to the event of its end. */
static double reap(size_t own, size_t others)
{
	ralloc_heap *heap = new_heap();
	int watch = ralloc_watch(heap);
	ralloc_departure gone;

	allocate_bytes(heap, ralloc_alloc, others);
	require(!ralloc_trim(heap), "ralloc_trim");
	pid_t pid = fork();

	if (!pid) {
		allocate_bytes(heap, ralloc_alloc_owned, own);
		raise(SIGSTOP);
	}
	require(waitpid(pid, nullptr, WUNTRACED) == pid, "waitpid");
	double cost = elapsed([&] {
		kill(pid, SIGKILL);
		require(!ralloc_next_departure(watch, &gone), "ralloc_next_departure");
	});

	exit_status(pid);
	ralloc_close(heap);
	close(watch);
	/* Let the heap end before anything else is timed. */
	sleep(1);
	return cost;
}

static void refusal_and_slots()
{
	ralloc_options options = {};

	options.limit = 16 << 20;
	ralloc_heap *heap = ralloc_open(nullptr, 0, &options);
	ralloc_slot *slot = ralloc_root(heap, "slot", O_CREAT);
	struct ralloc_pinned pin;

	auto show = [](const char *what, double cost) {
		fprintf(stderr, "%s: %.0f %s\n", what, cost, clock_metric().c_str());
	};

	show("allocate and replace", per_round(1000, [&] {
		require(!ralloc_replace(heap, slot, ralloc_alloc_owned(heap, 64)), "ralloc_replace");
	}));
	show("pin and unpin", per_round(1000, [&] {
		require(ralloc_pin(heap, slot, &pin), "ralloc_pin");
		ralloc_unpin(heap, &pin);
	}));
	while (ralloc_alloc(heap, 4096))
		;
	show("a full heap's refusal", per_round(100, [&] {
		require(!ralloc_alloc(heap, 4096), "a full heap");
	}));
	ralloc_close(heap);
}

int main()
{
	for (size_t churn : { 0, 2 }) {
		overhead(8, 8 * MiB, churn);
		overhead(12, 32 * MiB, churn);
		overhead(16, 128 * MiB, churn);
		overhead(22, 256 * MiB, churn);
	}
	overhead(8, 80 * MiB, 0);
	for (size_t own : { 64 * KiB, MiB, 16 * MiB }) {
		std::string name = "reap " + size_name(own) + " beside 512M";

		report(name, clock_metric(), "ralloc", reap(own, 512 * MiB));
		report(name, clock_metric(), "alone", reap(own, 0));
	}
	refusal_and_slots();
}
