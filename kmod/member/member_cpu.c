// SPDX-License-Identifier: GPL-2.0-only
/* A member's tcache on one CPU, whose stacks are in its shared buffer. */
#include <linux/ptrace.h>
#include <linux/sched/task_stack.h>
#include <linux/slab.h>
#include <linux/uaccess.h>
#include <uapi/linux/rseq.h>

#include "core/tcache_gc.h"
#include "member/member.h"

static_assert(sizeof(struct ralloc_cpu_stacks) == BIT(RALLOC_CPU_SHIFT));
static_assert(sizeof(struct ralloc_control) + 2 * BIT(RALLOC_CPU_SHIFT) <= RALLOC_CPU0_OFFSET);

static struct ralloc_member_cpu *member_cpu_of(struct ralloc_tcache *tcache)
{
	return container_of(tcache, struct ralloc_member_cpu, tcache);
}

static void free_slots(struct ralloc_tcache *tcache, struct ralloc_slots slots,
		       unsigned int capacity)
{
	ralloc_slot_pool_free(&member_cpu_of(tcache)->member->slot_pool,
			      ralloc_cpu_stacks_offset(tcache->cpu) + slots.first * sizeof(u64),
			      capacity);
}

static struct ralloc_slots alloc_slots(struct ralloc_tcache *tcache, unsigned int capacity,
				       gfp_t gfp)
{
	struct ralloc_member *member = member_cpu_of(tcache)->member;
	unsigned long offset = ralloc_slot_pool_alloc(&member->slot_pool, capacity, gfp);

	if (!offset)
		return (struct ralloc_slots) {};
	return (struct ralloc_slots) {
		.slots = ralloc_shared_buffer_lookup(&member->buffer, offset),
		.first = (offset - ralloc_cpu_stacks_offset(tcache->cpu)) / sizeof(u64),
	};
}

/* Only the member itself can have put a bad address in its stacks. */
static void report_corruption(struct ralloc_tcache *tcache, struct ralloc_class *class,
			      struct ralloc_fault fault)
{
	WRITE_ONCE(member_cpu_of(tcache)->member->corrupt, true);
}

/* A thread that is not running restarts its sequence when it next runs. */
static bool in_sequence(struct ralloc_tcache *tcache)
{
	struct rseq __user *rseq = ralloc_task_rseq(current);
	struct rseq_cs sequence;
	u64 descriptor;

	if (current->mm != member_cpu_of(tcache)->member->vma.mm || !rseq ||
	    (current->flags & PF_KTHREAD))
		return false;
	if (copy_from_user_nofault(&descriptor, &rseq->rseq_cs, sizeof(descriptor)))
		return true;
	if (!descriptor)
		return false;
	if (copy_from_user_nofault(&sequence, u64_to_user_ptr(descriptor), sizeof(sequence)))
		return true;
	return instruction_pointer(task_pt_regs(current)) - sequence.start_ip <
	       sequence.post_commit_offset;
}

static const struct ralloc_tcache_ops member_tcache_ops = {
	.alloc_slots = alloc_slots,
	.free_slots = free_slots,
	.report = report_corruption,
	.in_sequence = in_sequence,
};

struct ralloc_member_cpu *ralloc_member_cpu_create(struct ralloc_member *member, unsigned int cpu)
{
	struct ralloc_user_heap *heap = member->heap;
	struct ralloc_member_cpu *member_cpu, *winner;
	size_t size = struct_size(member_cpu, tbins, heap->nr_classes);
	struct ralloc_mapped_stack *stacks;

	stacks = ralloc_shared_buffer_get(&member->buffer, ralloc_cpu_stacks_offset(cpu),
					  RALLOC_USER_GFP);
	if (!stacks)
		return NULL;
	member_cpu = ralloc_account_zalloc(member->account, size);
	if (!member_cpu)
		return NULL;

	member_cpu->member = member;
	ralloc_tcache_init(&member_cpu->tcache, &member_tcache_ops, &member->holder, cpu,
			   READ_ONCE(heap->cache_budget));
	member_cpu->tcache.max_slots = heap->max_slots;
	if (heap->max_streak)
		member_cpu->tcache.max_streak = heap->max_streak;
	member_cpu->tcache.fill_bytes = heap->max_fill_bytes;
	ralloc_tcache_gc_attach(&member_cpu->tcache);
	for (unsigned int i = 0; i < heap->nr_classes; i++)
		ralloc_tbin_init(&member_cpu->tbins[i], &member_cpu->tcache, &heap->classes[i],
				 &stacks[i]);

	winner = cmpxchg(&member->cpus[cpu], NULL, member_cpu);
	if (winner)
		ralloc_account_free(member->account, member_cpu, size);
	return winner ?: member_cpu;
}

/* The member's caches on the first CPU from @cpu on where it has any, or NULL. */
struct ralloc_member_cpu *ralloc_member_cpu_from(struct ralloc_member *member, unsigned int cpu)
{
	for (; cpu < nr_cpu_ids; cpu++) {
		struct ralloc_member_cpu *member_cpu = ralloc_member_cpu_lookup(member, cpu);

		if (member_cpu)
			return member_cpu;
	}
	return NULL;
}

/* What the stacks of an ended member say is of no interest: its tags tell. */
void ralloc_member_cpus_destroy(struct ralloc_member *member)
{
	for (unsigned int cpu = 0; cpu < nr_cpu_ids; cpu++) {
		if (member->cpus[cpu])
			ralloc_tcache_gc_detach(&member->cpus[cpu]->tcache);
		kvfree(member->cpus[cpu]);
	}
	ralloc_slot_pool_destroy(&member->slot_pool);
}
