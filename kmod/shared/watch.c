// SPDX-License-Identifier: GPL-2.0-only
/* Descriptors that tell when members end. */
#include <linux/anon_inodes.h>
#include <linux/kfifo.h>
#include <linux/module.h>
#include <linux/poll.h>
#include <linux/slab.h>

#include "shared/shared_member.h"

/* One heap's. A watcher keeps this in existence, and not the heap. */
struct ralloc_watchers {
	struct kref ref;
	struct mutex lock;		/* the rest, and the watchers' queues */
	struct list_head list;
	unsigned int count[2];		/* readers' and writers', so neither shuts the other out */
	bool ended;
};

struct watcher {
	struct ralloc_watchers *all;
	struct ralloc_account *account;
	struct list_head link;
	bool writable;
	struct pid *opener;		/* whose namespace gives PIDs their numbers */
	wait_queue_head_t wait;
	u64 lost_count;			/* events dropped since the last one was queued */
	/* In the queue, @lost counts the events that were dropped before this one. */
	DECLARE_KFIFO(queue, struct ralloc_watch_event, RALLOC_WATCH_QUEUE);
};

void ralloc_watch_notify(struct ralloc_member *member)
{
	struct ralloc_watchers *all = ralloc_shared_heap_of(member->heap)->watchers;
	struct ralloc_shared_member *shared_member = ralloc_shared_member_of(member);
	struct watcher *watcher;

	guard(mutex)(&all->lock);
	list_for_each_entry(watcher, &all->list, link) {
		struct ralloc_watch_event event = {
			.serial = shared_member->serial,
			.pid = pid_nr_ns(shared_member->pid, ns_of_pid(watcher->opener)),
			.orderly = !!READ_ONCE(shared_member->control->leaving),
			.lost = watcher->lost_count,
		};

		watcher->lost_count = kfifo_put(&watcher->queue, event) ? 0 : event.lost + 1;
		cond_resched();
		wake_up_interruptible_poll(&watcher->wait, EPOLLIN | EPOLLRDNORM);
	}
}

int ralloc_watchers_init(struct ralloc_shared_heap *heap)
{
	struct ralloc_watchers *all = kzalloc(sizeof(*all), RALLOC_USER_GFP);

	if (!all)
		return -ENOMEM;
	kref_init(&all->ref);
	mutex_init(&all->lock);
	INIT_LIST_HEAD(&all->list);
	heap->watchers = all;
	return 0;
}

size_t ralloc_watchers_get_size(struct ralloc_shared_heap *heap)
{
	return data_race(heap->watchers->count[0] + heap->watchers->count[1]) *
	       sizeof(struct watcher);
}

static void free_watchers(struct kref *ref)
{
	kfree(container_of(ref, struct ralloc_watchers, ref));
}

void ralloc_watchers_release(struct ralloc_shared_heap *heap)
{
	struct ralloc_watchers *all = heap->watchers;
	struct watcher *watcher;

	if (!all)
		return;
	scoped_guard(mutex, &all->lock) {
		WRITE_ONCE(all->ended, true);
		list_for_each_entry(watcher, &all->list, link) {
			wake_up_interruptible_poll(&watcher->wait, EPOLLHUP);
			cond_resched();
		}
	}
	kref_put(&all->ref, free_watchers);
}

static __poll_t get_poll_mask(struct watcher *watcher)
{
	return (data_race(kfifo_is_empty(&watcher->queue)) ? 0 : EPOLLIN | EPOLLRDNORM) |
	       (READ_ONCE(watcher->all->ended) ? EPOLLHUP : 0);
}

static int take_event(struct watcher *watcher, struct ralloc_watch_event *event)
{
	struct ralloc_watch_event next;

	guard(mutex)(&watcher->all->lock);
	if (!kfifo_get(&watcher->queue, event))
		return watcher->all->ended ? -EPIPE : -EAGAIN;
	if (kfifo_peek(&watcher->queue, &next)) {
		event->lost = next.lost;
	} else {
		event->lost = watcher->lost_count;
		watcher->lost_count = 0;
	}
	return 0;
}

static ssize_t watch_read(struct file *file, char __user *buffer, size_t size, loff_t *pos)
{
	struct watcher *watcher = file->private_data;
	struct ralloc_watch_event event;
	int error;

	if (size < sizeof(event))
		return -EMSGSIZE;
	while ((error = take_event(watcher, &event))) {
		if (error != -EAGAIN || (file->f_flags & O_NONBLOCK))
			return error;
		if (wait_event_interruptible(watcher->wait, get_poll_mask(watcher)))
			return -ERESTARTSYS;
	}
	return copy_to_user(buffer, &event, sizeof(event)) ? -EFAULT : sizeof(event);
}

static __poll_t watch_poll(struct file *file, poll_table *table)
{
	struct watcher *watcher = file->private_data;

	poll_wait(file, &watcher->wait, table);
	return get_poll_mask(watcher);
}

static bool add_watcher(struct watcher *watcher)
{
	struct ralloc_watchers *all = watcher->all;

	guard(mutex)(&all->lock);
	if (all->count[watcher->writable] == RALLOC_MAX_WATCHERS)
		return false;
	all->count[watcher->writable]++;
	list_add(&watcher->link, &all->list);
	kref_get(&all->ref);
	return true;
}

static void free_watcher(struct watcher *watcher)
{
	struct ralloc_account *account = watcher->account;

	put_pid(watcher->opener);
	ralloc_account_free(account, watcher, sizeof(*watcher));
	ralloc_account_put(account);
}

static void destroy_watcher(struct watcher *watcher)
{
	struct ralloc_watchers *all = watcher->all;

	scoped_guard(mutex, &all->lock) {
		all->count[watcher->writable]--;
		list_del(&watcher->link);
	}
	kref_put(&all->ref, free_watchers);
	free_watcher(watcher);
}

static int watch_release(struct inode *inode, struct file *file)
{
	destroy_watcher(file->private_data);
	return 0;
}

static const struct file_operations watch_fops = {
	.owner = THIS_MODULE,
	.read = watch_read,
	.poll = watch_poll,
	.release = watch_release,
};

/* Returns a descriptor. */
int ralloc_watch_open(struct ralloc_shared_heap *heap, bool writable)
{
	/* A reader must not be able to use up the creator's quota. */
	struct ralloc_account *account = writable ? ralloc_account_get(heap->user.base.account) :
						    ralloc_account_create();
	struct watcher *watcher = account ? ralloc_account_zalloc(account, sizeof(*watcher)) : NULL;
	int fd;

	if (!watcher) {
		ralloc_account_put(account);
		return -ENOMEM;
	}
	watcher->account = account;
	watcher->all = heap->watchers;
	watcher->writable = writable;
	watcher->opener = get_pid(task_pid(current));
	INIT_KFIFO(watcher->queue);
	init_waitqueue_head(&watcher->wait);
	if (!add_watcher(watcher)) {
		free_watcher(watcher);
		return -EUSERS;
	}

	fd = anon_inode_getfd("[ralloc-watch]", &watch_fops, watcher, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		destroy_watcher(watcher);
	return fd;
}
