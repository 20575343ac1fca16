// SPDX-License-Identifier: MIT
/*
 * soak SECONDS: run workers on a shared, a collected and private heaps, while
 * killing them, taking CPUs offline and pressing on their cgroup. Some lock
 * their memory, one runs under SCHED_FIFO, and one has its cgroup removed and
 * recreated under a persistent heap. Prints TAP.
 * Run it with libralloc-malloc.so preloaded.
 */
#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/compiler.h"
#include "support/basics.h"
#include "support/system.h"
#include "workers.h"

#define SERVICE_INDEX	0
#define WORKERS		((int)ARRAY_SIZE(work))

static void (*const work[])(const struct site *, uint64_t, uint64_t *) = {
	[SERVICE_INDEX] = work_service, work_realtime,
	work_shared, work_shared, work_shared,
	work_private, work_private, work_private,
	work_collected, work_collected, work_collected,
};

static struct site site;
static pid_t workers[WORKERS];
static uint64_t *rounds, seed = 1;

static void start(int index)
{
	uint64_t own_seed = random_below(&seed, UINT32_MAX);

	workers[index] = fork();
	if (workers[index])
		return;
	if (own_seed % 4 == 0 && mlockall(MCL_CURRENT | MCL_FUTURE))
		err(1, "mlockall");
	work[index](&site, own_seed, &rounds[index]);
}

/* Returns whether the worker was still at work. */
static bool stop(int index)
{
	kill(workers[index], SIGKILL);
	return exit_status(workers[index]) == 128 + SIGKILL;
}

static void remove_service_cgroup(void)
{
	if (rmdir("/sys/fs/cgroup/" SERVICE_NAME) && errno != ENOENT)
		err(1, "rmdir " SERVICE_NAME);
}

/* As a service manager does. Now and then the new cgroup gets a new heap to pay for. */
static bool restart_service(void)
{
	bool alive = stop(SERVICE_INDEX);

	remove_service_cgroup();
	if (!random_below(&seed, 4))
		ralloc_unlink(SERVICE_NAME);
	start(SERVICE_INDEX);
	return alive;
}

static uint64_t count_rounds(typeof(*work) function)
{
	uint64_t round_count = 0;

	for (int i = 0; i < WORKERS; i++)
		round_count += work[i] == function ? rounds[i] : 0;
	return round_count;
}

static void set_online(long cpu, bool online)
{
	char path[64];

	snprintf(path, sizeof(path), "/sys/devices/system/cpu/cpu%ld/online", cpu);
	write_text(path, online ? "1" : "0");
}

/* With the slots and the channel emptied, only the slots themselves are left. */
static bool shared_heap_empties(void)
{
	struct ralloc_channel *in;
	struct ralloc_stats stats;
	void *blob;

	ralloc_trim(site.shared);
	in = ralloc_channel_open(site.shared, "soak", O_RDONLY, 0);
	while (in && (blob = ralloc_receive(in, 0)))
		ralloc_free(site.shared, blob);
	for (int i = 0; i < SLOTS; i++)
		ralloc_free(site.shared, ralloc_take(site.shared, &site.slots[i]));
	return !ralloc_trim(site.shared) && !ralloc_check(site.shared) &&
	       !ralloc_get_stats(site.shared, &stats) && stats.live == SLOTS * sizeof(*site.slots);
}

int main(int argc, char **argv)
{
	uint64_t end = now_ns() + (argc > 1 ? atol(argv[1]) : 10) * 1000000000ULL;
	struct ralloc_gc_options options = { .limit = 64 * MiB };
	long cpus = sysconf(_SC_NPROCESSORS_CONF), kills = 0, plugs = 0;
	bool alive = true, valid = true;
	struct ralloc_gc_stats stats;

	rounds = mmap(NULL, WORKERS * sizeof(*rounds), PROT_READ | PROT_WRITE,
		      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (cgroup_enter("soak", 0))
		err(1, "cgroup");
	site.shared = ralloc_open(NULL, 0, NULL);
	site.collected = ralloc_gc_open(&options);
	if (!site.shared || !site.collected)
		err(1, "open");
	site.slots = ralloc_calloc(site.shared, SLOTS, sizeof(*site.slots));
	for (int i = 0; i < WORKERS; i++)
		start(i);

	for (; alive && valid && now_ns() < end; kills++) {
		int victim = random_below(&seed, WORKERS);

		usleep(random_below(&seed, 300000));
		alive = stop(victim);
		start(victim);
		if (kills % 4 == 0)
			write_text("/sys/fs/cgroup/soak/memory.reclaim", "4M");
		if (kills % 8 == 7)
			alive &= restart_service();
		if (kills % 16 == 0) {
			write_text("/proc/sys/vm/drop_caches", "2");
			valid = !ralloc_check(site.shared);
		}
		if (kills % 4 == 1)
			set_online(1 + random_below(&seed, cpus - 1), plugs++ % 3);
	}

	for (int i = 0; i < WORKERS; i++)
		alive &= stop(i) && count_rounds(work[i]);
	remove_service_cgroup();
	ralloc_unlink(SERVICE_NAME);
	for (long cpu = 1; cpu < cpus; cpu++)
		set_online(cpu, true);
	valid &= shared_heap_empties() && !ralloc_gc_stats(site.collected, &stats) && !stats.poison;

	printf("# %ld kills, %ld hotplug requests; rounds: %" PRIu64 " shared, %" PRIu64 " private, %"
	       PRIu64 " collected, %" PRIu64 " real-time, %" PRIu64 " service\n", kills, plugs,
	       count_rounds(work_shared), count_rounds(work_private), count_rounds(work_collected),
	       count_rounds(work_realtime), count_rounds(work_service));
	printf("%s - every worker saw right results\n", alive ? "ok" : "not ok");
	printf("%s - the heaps are valid, and the shared one empties\n", valid ? "ok" : "not ok");
	return !alive || !valid;
}
