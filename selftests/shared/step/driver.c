// SPDX-License-Identifier: MIT
/*
 * One run is single-stepped to list the instructions. Every other run goes at
 * full speed to a breakpoint on one of them, so that restartable sequences are
 * aborted as they would be in real use.
 */
#include <sys/epoll.h>

#include "driver.h"
#include "tracer.h"

#define MAX_STEPS	50000
#define PROBE_COUNT	40
#define MAX_TRIES	5

struct ralloc_heap *heap;
struct ralloc_slot *slot;
struct ralloc_channel *side_in, *side_out;
int watch_fd;
struct note *object;
uint64_t permanent_bytes;
static int epoll_fd;

void arm_wakeup(int fd)
{
	struct epoll_event event = { .events = EPOLLIN | EPOLLOUT };

	MUST(!epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fd, &event));
	MUST(!epoll_wait(epoll_fd, &event, 1, 0));
}

bool was_woken(void)
{
	return epoll_wait(epoll_fd, &(struct epoll_event) {}, 1, 0) == 1;
}

static void run_callback(void (*callback)(void))
{
	if (callback)
		callback();
}

/* Allocate, send, receive and replace, whatever state the tracee has left. */
static void make_progress(void)
{
	struct note *note = new_note(heap, SIZE, OTHER);

	MUST(!ralloc_send(side_out, note, 0) && ralloc_receive(side_in, 0) == note);
	MUST(!ralloc_replace(heap, slot, note));
}

/* Allocate what the caches and bins would return next, which includes any dangling object. */
static void alloc_probes(struct note **probes)
{
	MUST(!ralloc_trim(heap));
	for (int i = 0; i < PROBE_COUNT; i++)
		probes[i] = new_note(heap, SIZE, 100 + i);
	MUST(!ralloc_check(heap));
}

static void free_probes(struct note **probes)
{
	for (int i = 0; i < PROBE_COUNT; i++)
		MUST(note_is(probes[i], 100 + i) && !ralloc_free(heap, probes[i]));
}

/* A trace ends at this function's address. */
static __attribute__((noinline)) void mark_trace_end(void)
{
	asm volatile("");
}

static pid_t start_tracee(const struct scenario *scenario)
{
	pid_t pid;

	run_callback(scenario->setup);
	SPAWN(pid) {
		if (scenario->prepare)
			scenario->prepare();
		else
			ralloc_member_id(heap);
		MUST(!ptrace(PTRACE_TRACEME, 0, 0, 0));
		asm volatile("int3");
		scenario->operation();
		mark_trace_end();
		run_callback(scenario->verify);
	}
	MUST(await_stop(pid));
	return pid;
}

/* The tracee has ended. Returns whether its operation took effect. */
static bool verify_outcome(const struct scenario *scenario, uint64_t baseline)
{
	struct ralloc_departure departure;
	struct note *probes[PROBE_COUNT];
	uint64_t live;
	bool done;

	MUST(!ralloc_next_departure(watch_fd, &departure));
	alloc_probes(probes);
	done = scenario->check_outcome && scenario->check_outcome();
	make_progress();
	free_probes(probes);
	run_callback(scenario->teardown);
	MUST(!ralloc_replace(heap, slot, NULL));
	live = stats_of(heap).live - permanent_bytes;
	MUST(live == baseline || (scenario->may_leak && live == baseline + SIZE));
	return done;
}

/* Store the address of each instruction that the operation executes. Returns their count. */
static int trace_operation(const struct scenario *scenario, long *ips)
{
	uint64_t baseline = settled_live(heap);
	pid_t pid = start_tracee(scenario);
	int count = 0;

	do {
		MUST(count < MAX_STEPS);
		ips[count] = peek_ip(pid);
	} while (ips[count++] != (long)mark_trace_end &&
		 (scenario->aborts ? resume(pid, PTRACE_SINGLESTEP) : step(pid)));
	MUST(!resume(pid, PTRACE_CONT));
	MUST(verify_outcome(scenario, baseline) || !scenario->check_outcome);
	return count;
}

/* Returns whether the operation took effect, or -1 if the tracee never came to @ip. */
static int interrupt_at(const struct scenario *scenario, long ip, int earlier_visits, bool fatal)
{
	uint64_t baseline = stats_of(heap).live;
	pid_t pid = start_tracee(scenario);
	bool reached = (scenario->aborts ? step_to : run_to)(pid, ip, earlier_visits), done;
	struct note *probes[PROBE_COUNT];

	if (reached && fatal) {
		run_callback(scenario->before_kill);
		MUST(kill_and_wait(pid));
	} else if (reached) {
		run_callback(scenario->while_stopped);
		make_progress();
		alloc_probes(probes);
		MUST(!resume(pid, PTRACE_CONT));
		free_probes(probes);
	}
	done = verify_outcome(scenario, baseline);
	return reached ? done : -1;
}

static int count_visits(const long *ips, int count, long ip)
{
	int visits = 0;

	for (int i = 0; i < count; i++)
		visits += ips[i] == ip;
	return visits;
}

/* Store the indexes in @ips at which to interrupt. Returns their count. */
static int select_indexes(const struct scenario *scenario, const long *ips, int count, int *indexes)
{
	int selected_count = 0, eligible_count = 0;

	for (int i = 0; i < count; i++) {
		int visits = count_visits(ips, i, ips[i]);

		if (scenario->max_visits && visits >= scenario->max_visits &&
		    visits + 1 < count_visits(ips, count, ips[i]))
			continue;
		if (eligible_count++ % (scenario->stride ?: 1) == 0 || i == count - 1)
			indexes[selected_count++] = i;
	}
	return selected_count;
}

/* False if one of the module's timers made the traced run take a path that no other does. */
static bool interrupt_each(const struct scenario *scenario)
{
	static long ips[MAX_STEPS];
	static int indexes[MAX_STEPS];
	int count = trace_operation(scenario, ips), commit_index = -1;
	int kill_count = select_indexes(scenario, ips, count, indexes);

	for (int i = 0; i < 2 * kill_count; i++) {
		int index = indexes[i % kill_count], done = -1;
		int visits = count_visits(ips, index, ips[index]);
		bool fatal = i < kill_count;

		for (int try = 0; try < MAX_TRIES && done < 0; try++)
			done = interrupt_at(scenario, ips[index], visits, fatal);
		if (done < 0) {
			printf("# instruction %d of %d, at %#lx, was not reached\n", index, count,
			       ips[index]);
			fflush(stdout);
			return false;
		}
		if (!fatal || !scenario->check_outcome)
			continue;
		/* One instruction commits: nothing has happened before it, and all after. */
		if (done && commit_index < 0)
			commit_index = index;
		MUST(done == (commit_index >= 0));
	}
	MUST(!scenario->check_outcome || commit_index > 0);
	printf("# killed and stopped at %d of %d instructions\n", kill_count, count);
	fflush(stdout);
	return true;
}

void test_each_instruction(struct ralloc_heap *test_heap, const struct scenario *scenario)
{
	MUST(!pin_to_cpu(0));
	heap = test_heap;
	side_in = ralloc_channel_open(heap, "side", O_RDONLY, 0);
	side_out = ralloc_channel_open(heap, "side", O_WRONLY, 0);
	slot = ralloc_root(heap, "slot", O_CREAT);
	watch_fd = ralloc_watch(heap);
	epoll_fd = epoll_create1(0);
	for (int try = 1; !interrupt_each(scenario); try++)
		MUST(try < MAX_TRIES);
}
