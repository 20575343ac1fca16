// SPDX-License-Identifier: MIT
/* No page and no reply shows a kernel address, or what another user has stored. */
#include "users.h"

#define THEIRS		0x5ec2e75ec2e75ec2
#define OURS		0x0123456789abcdef
#define SCANNED_BYTES	(8 * MiB)

struct heaps {
	int shared_fd, device, collected_fd;
	uint64_t shared_member, private_member;
};

static size_t words_of_ours;

static void fill(uint64_t *words, size_t bytes, uint64_t value)
{
	MUST(words);
	for (size_t i = 0; i < bytes / sizeof(*words); i++)
		words[i] = value;
}

static void use_shared(struct heaps *heaps, uint64_t value)
{
	struct ralloc_heap *heap = ralloc_open("secrets", O_CREAT,
					       &(struct ralloc_options) { .limit = SCANNED_BYTES });
	struct ralloc_channel *sender;
	size_t size;

	MUST(heap);
	sender = ralloc_channel_open(heap, "channel", O_WRONLY, 0);
	for (size = 8; size <= MiB; size *= 2) {
		void *objects[2] = { ralloc_alloc_owned(heap, size), ralloc_alloc_owned(heap, size) };

		/* What the first has is as the module supplied it. */
		fill(objects[1], size, value);
		MUST(sender && !ralloc_send(sender, objects[0], 0));
		MUST(!ralloc_replace(heap, ralloc_root(heap, "root", O_CREAT), objects[1]));
	}
	heaps->shared_fd = ralloc_export(heap, O_RDWR);
	heaps->shared_member = (uintptr_t)join_again(heaps->shared_fd, &size);
}

static void use_private(struct heaps *heaps)
{
	struct ralloc_ioc_cache refill = { .head.size = sizeof(refill) };
	struct ralloc_ioc_private heap;

	heaps->device = open(RALLOC_DEVICE, O_RDWR);
	heaps->private_member = private_heap_create(heaps->device, 4 * MiB, &heap);
	refill.head.member = heaps->private_member;
	for (refill.size_class = 1; refill.size_class < 40; refill.size_class++)
		MUST(ioctl(heaps->device, RALLOC_IOC_REFILL, &refill) >= 0);
}

static void use_collected(struct heaps *heaps, uint64_t value)
{
	struct ralloc_gc_heap *heap = ralloc_gc_open(&(struct ralloc_gc_options) { .limit = MiB });
	struct ralloc_gc_thread *thread = heap ? ralloc_gc_attach(heap) : NULL;
	void ***root;

	MUST(thread);
	root = ralloc_gc_root(thread, (void **)ralloc_gc_alloc(thread, 0, 20, 0));
	for (size_t i = 0; i < 20; i += 2) {
		void *object = ralloc_gc_alloc(thread, 0, 0, 16 << i / 2);

		fill(object, 16 << i / 2, value);
		(*root)[i] = object;
		object = ralloc_gc_weak(thread, 0, object);
		(*root)[i + 1] = object;
	}
	MUST(ralloc_gc_alloc_pinned(thread, 0, 5000) && !ralloc_gc_start(thread));
	MUST(ralloc_gc_alloc(thread, 0, 0, 8));
	heaps->collected_fd = ralloc_gc_fd(heap);
}

static struct heaps use_every_kind(uint64_t value)
{
	struct heaps heaps;

	use_shared(&heaps, value);
	use_private(&heaps);
	use_collected(&heaps, value);
	return heaps;
}

static void scan(const uint64_t *words, size_t bytes)
{
	for (size_t i = 0; i < bytes / sizeof(*words); i++) {
		bool in_kernel = words[i] >> 48 == 0xffff && words[i] < -(uint64_t)MiB;

		MUST(!in_kernel && words[i] != THEIRS);
		words_of_ours += words[i] == OURS;
	}
}

/* By way of a file, which passes over pages that are not there. */
static int scan_mappings(void)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	static uint64_t page[512];
	int count = 0, file = memfd_create("page", 0);
	char line[512];

	MUST(maps && file >= 0);
	while (fgets(line, sizeof(line), maps)) {
		char *start, *end;

		if (sscanf(line, "%p-%p", &start, &end) != 2 ||
		    !(strstr(line, " /dev/ralloc") || strstr(line, " /ralloc") || strstr(line, "[ralloc")))
			continue;
		for (char *at = start; at < end && at < start + SCANNED_BYTES; at += sizeof(page))
			if (pwrite(file, at, sizeof(page), 0) > 0)
				scan(page, pread(file, page, sizeof(page), 0));
		count++;
	}
	return count;
}

/* Try every command, bare and with a buffer. Returns how many calls succeeded. */
static int scan_replies(int fd, uint64_t member, uint32_t id)
{
	static uint64_t buffer[4096];
	int count = 0;

	/* Downwards, so that a thread leaves its collected heap after the other commands. */
	for (unsigned long number = 2 * 5 * RALLOC_IOC_GROUP; number--;) {
		unsigned long command = RALLOC_IOC_VERSION + number / 2;
		union {
			struct ralloc_ioc_rows rows;
			uint64_t words[64];
		} arg = { .words = {} };

		/* Its reply has a random secret, which may look like anything. */
		if (command == RALLOC_IOC_CREATE_PRIVATE)
			continue;
		arg.rows.head = (struct ralloc_ioc) { .size = sizeof(arg), .member = member };
		if (number % 2) {
			arg.rows.rows = (uintptr_t)buffer;
			arg.rows.id = command > RALLOC_IOC_LIST_HEAPS ? id : 0;
			arg.rows.count = command >= RALLOC_IOC_LIST_HEAPS ? 64 : 0;
		}
		count += ioctl(fd, command, &arg) >= 0;
		scan(arg.words, sizeof(arg));
		if (number % 2)
			scan(buffer, sizeof(buffer));
	}
	return count;
}

static void search(void)
{
	struct heaps heaps = use_every_kind(OURS);
	struct ralloc_heap_row rows[3];
	struct ralloc_ioc_rows list = { .head.size = sizeof(list), .rows = (uintptr_t)rows, .count = 3 };

	MUST(scan_mappings() >= 10 && words_of_ours >= 2 * MiB / sizeof(uint64_t));
	MUST(!ioctl(heaps.device, RALLOC_IOC_LIST_HEAPS, &list) && list.count == 3);
	for (int i = 0; i < 3; i++)
		MUST(scan_replies(heaps.shared_fd, 0, rows[i].id) >= 10);
	MUST(scan_replies(heaps.shared_fd, heaps.shared_member, 0) >= 8);
	MUST(scan_replies(heaps.device, heaps.private_member, 0) >= 5);
	MUST(scan_replies(heaps.collected_fd, 0, 0) >= 2 && scan_replies(heaps.collected_fd, 1, 0) >= 3);
}

TEST_F(users, pages_and_replies_hold_no_secrets)
{
	pid_t pid;

	SPAWN(pid) {
		MUST(set_credentials(ANOTHER_USER, ANOTHER_USER));
		use_every_kind(THEIRS);
		/* Whichever pages the next heaps get, they are likely to be among these. */
		fill(shared_memory(64 * MiB), 64 * MiB, THEIRS);
	}
	ASSERT_EQ(0, exit_status(pid));
	ASSERT_TRUE(heaps_settle_at(self->heaps));
	SPAWN(pid) {
		MUST(set_credentials(ONE_USER, ONE_USER));
		search();
	}
	EXPECT_EQ(0, exit_status(pid));
}

TEST_HARNESS_MAIN
