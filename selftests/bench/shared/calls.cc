// SPDX-License-Identifier: MIT
/*
 * The library's other calls and the command, at an ordinary scale and at ten times
 * that. One that Boost lacks is set beside itself at the ordinary scale, "tenth".
 */
#include <boost/interprocess/managed_shared_memory.hpp>
#include <csignal>
#include <ralloc_gc.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <vector>

#include "bench.hpp"

namespace ipc = boost::interprocess;

static const char *const NAME = "calls";
static size_t scale;

template <class Ours, class Theirs>
static void compare(const std::string &call, size_t rounds, Ours ours, Theirs theirs)
{
	std::string name = "call " + call + " x" + std::to_string(scale);

	report(name, clock_metric(), "ralloc", per_round(rounds, ours));
	report(name, clock_metric(), "boost", per_round(rounds, theirs));
}

static void report_alone(const std::string &call, double cost)
{
	report("call " + call + " x10", clock_metric(), scale == 1 ? "tenth" : "ralloc", cost);
}

template <class Ours> static void alone(const std::string &call, size_t rounds, Ours ours)
{
	report_alone(call, per_round(rounds, ours));
}

/* In CPU time, since the clock runs on while a new process waits for the host's files. */
static double cost_of_command(const std::string &command)
{
	auto used = [] {
		rusage usage;

		getrusage(RUSAGE_CHILDREN, &usage);
		timeradd(&usage.ru_utime, &usage.ru_stime, &usage.ru_utime);
		return 1e9 * usage.ru_utime.tv_sec + 1e3 * usage.ru_utime.tv_usec;
	};
	double before = 0;

	for (int round = 0; round < 2; round++) {
		before = used();
		require(!system(("build/bin/ralloc " + command + " >/dev/null").c_str()), "ralloc");
	}
	return used() - before;
}

static void objects(ralloc_heap *heap, ipc::managed_shared_memory &segment)
{
	size_t size = 136 * scale;
	void *ours = ralloc_alloc(heap, size), *theirs = segment.allocate(size);

	compare("calloc", 1000, [&] { ralloc_free(heap, ralloc_calloc(heap, 1, size)); },
		[&] { segment.deallocate(memset(segment.allocate(size), 0, size)); });
	compare("aligned_alloc", 1000, [&] { ralloc_free(heap, ralloc_aligned_alloc(heap, 64, size)); },
		[&] { segment.deallocate(segment.allocate_aligned(size, 64)); });
	compare("realloc", 1000, [&] {
		ralloc_free(heap, ralloc_realloc(heap, ralloc_alloc(heap, size), 2 * size));
	}, [&] {
		void *old = segment.allocate(size), *moved = memcpy(segment.allocate(2 * size), old, size);

		segment.deallocate(old);
		segment.deallocate(moved);
	});
	compare("usable_size", 1000, [&] { require(ralloc_usable_size(heap, ours), "size"); }, [&] {
		asm volatile("" : "+r"(theirs));
		require(segment.get_segment_manager()->size(theirs), "size");
	});
	alone("heap_of", 1000, [&] { require(ralloc_heap_of(ours), "ralloc_heap_of"); });
}

static void names(ralloc_heap *heap, ipc::managed_shared_memory &segment)
{
	for (size_t i = 0; i < 30 * scale; i++) {
		std::string name = "root " + std::to_string(i);

		require(ralloc_root(heap, name.c_str(), O_CREAT), "ralloc_root");
		segment.construct<long>(name.c_str())();
	}
	compare("root", 100, [&] { require(ralloc_root(heap, "root 7", 0), "ralloc_root"); },
		[&] { require(segment.find<long>("root 7").first, "find"); });
	compare("create", 10, [] {
		ralloc_heap *made = new_heap();

		require(ralloc_alloc(made, 8) && !ralloc_close(made), "a new heap");
	}, [] {
		ipc::managed_shared_memory(ipc::create_only, "new", GiB).allocate(8);
		ipc::shared_memory_object::remove("new");
	});
	alone("export", 100, [&] { close(ralloc_export(heap, O_RDONLY)); });
	alone("watch", 100, [&] { close(ralloc_watch(heap)); });
	alone("channel_open", 10, [&] {
		ralloc_channel_close(ralloc_channel_open(heap, "channel", O_WRONLY, 0));
	});
	alone("list", 10, [] { ralloc_list([](const ralloc_info *, void *) { return 0; }, nullptr); });
}

static void whole_heap(ralloc_heap *heap, ipc::managed_shared_memory &segment)
{
	ralloc_slot *slot = ralloc_root(heap, "root 7", 0);
	struct ralloc_stats stats;
	ralloc_info info;

	compare("check", 2, [&] { require(!ralloc_check(heap), "ralloc_check"); },
		[&] { require(segment.check_sanity(), "check_sanity"); });
	alone("get_stats", 10, [&] { ralloc_get_stats(heap, &stats); });
	alone("get_info", 10, [&] { ralloc_get_info(heap, &info); });
	alone("trim", 10, [&] { ralloc_trim(heap); });
	alone("members", 2, [&] {
		ralloc_members(heap, [](const ralloc_member_info *, void *) { return 0; }, nullptr);
	});
	alone("publish and take", 100, [&] {
		require(!ralloc_publish(heap, slot, ralloc_alloc_owned(heap, 136)), "ralloc_publish");
		ralloc_free(heap, ralloc_take(heap, slot));
	});
	for (std::string command : { "ls", "stat calls", "map calls", "check calls", "gc calls" })
		report_alone("ralloc " + command, cost_of_command(command));
}

/* Costs that could grow faster than the sizes do. */
static void measure_growth()
{
	std::vector<ralloc_heap *> heaps(100 * scale);
	ralloc_heap *heap = new_heap();
	ralloc_options options = {};

	alone("realloc growth", 1, [&] {
		void *object = nullptr;

		for (size_t size = 4 * KiB; size <= 2 * MiB * scale; size += 4 * KiB)
			require((object = ralloc_realloc(heap, object, size)), "ralloc_realloc");
		ralloc_free(heap, object);
	});
	ralloc_close(heap);

	options.limit = MiB;
	for (ralloc_heap *&each : heaps)
		require((each = ralloc_open(nullptr, 0, &options)), "ralloc_open");
	alone("heap_of every heap", 2, [&] {
		for (ralloc_heap *each : heaps)
			require(ralloc_heap_of(ralloc_base(each)) == each, "ralloc_heap_of");
	});
	for (ralloc_heap *each : heaps)
		ralloc_close(each);
}

/* Each member has freed an object in every 64 KiB, so each has marked the whole heap. */
static void measure_members()
{
	std::vector<void *> objects(100 * scale * 1024);
	std::vector<pid_t> pids(10 * scale);
	ralloc_heap *heap = new_heap();

	for (void *&object : objects)
		require((object = ralloc_alloc(heap, 64)), "ralloc_alloc");
	for (size_t member = 0; member < pids.size(); member++) {
		require((pids[member] = fork()) >= 0, "fork");
		if (!pids[member]) {
			for (size_t i = member; i < objects.size(); i += 1024)
				ralloc_free(heap, objects[i]);
			_exit(raise(SIGSTOP));
		}
		waitpid(pids[member], nullptr, WUNTRACED);
	}
	ralloc_trim(heap);
	alone("members of many", 1, [&] {
		ralloc_members(heap, [](const ralloc_member_info *, void *) { return 0; }, nullptr);
	});
	for (pid_t pid : pids)
		require(!kill(pid, SIGKILL) && exit_status(pid) == 128 + SIGKILL, "kill");
	ralloc_close(heap);
}

static void collected()
{
	ralloc_gc_heap *heap = ralloc_gc_open(nullptr);
	ralloc_gc_thread *thread = ralloc_gc_attach(heap);
	auto list = [&] { return ralloc_gc_get_root(thread, "list"); };

	require(thread, "ralloc_gc_attach");
	for (size_t i = 0; i < 3000 * scale; i++) {
		auto node = static_cast<void **>(ralloc_gc_alloc(thread, 0, 1, 136));

		*node = list();
		require(!ralloc_gc_set_root(thread, "list", node, 0), "ralloc_gc_set_root");
	}
	alone("gc_collect", 2, [&] { ralloc_gc_collect(thread); });
	alone("gc_get_root", 100, list);
	alone("gc_weak", 100, [&] { ralloc_gc_weak_get(thread, ralloc_gc_weak(thread, 0, list())); });
	alone("gc_alloc_pinned", 100, [&] { ralloc_gc_alloc_pinned(thread, 0, 1360 * scale); });
	alone("gc_leave and enter", 100, [&] { ralloc_gc_leave(thread), ralloc_gc_enter(thread); });
	ralloc_gc_detach(thread);
	alone("gc_attach", 10, [&] { ralloc_gc_detach(ralloc_gc_attach(heap)); });
	ralloc_gc_close(heap);
}

int main()
{
	for (scale = 1; scale <= 10; scale *= 10) {
		ipc::managed_shared_memory segment(ipc::create_only, NAME, 256 * MiB);
		ralloc_heap *heap = ralloc_open(NAME, O_CREAT | O_EXCL, nullptr);
		uint64_t seed = 5;

		ipc::shared_memory_object::remove(NAME);
		/* Every other object goes, so that there is something to look through. */
		for (int side = 0; side < 2; side++) {
			std::vector<void *> held(30000 * scale);

			for (void *&obj : held) {
				size_t size = random_size(&seed, 11);

				obj = side ? segment.allocate(size) : ralloc_alloc(heap, size);
			}
			for (size_t i = 0; i < held.size(); i += 2)
				side ? segment.deallocate(held[i]) : (void)ralloc_free(heap, held[i]);
		}
		objects(heap, segment);
		names(heap, segment);
		whole_heap(heap, segment);
		collected();
		require(!ralloc_unlink(NAME) && !ralloc_close(heap), "ralloc_close");
	}
	/* A thousand heaps have as many descriptors. */
	rlimit file_limit = { 4096, 4096 };

	require(!setrlimit(RLIMIT_NOFILE, &file_limit), "setrlimit");
	for (scale = 1; scale <= 10; scale *= 10) {
		measure_growth();
		measure_members();
	}
}
