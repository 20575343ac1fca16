// SPDX-License-Identifier: MIT
/*
 * A 32-bit and a 64-bit process on one heap. Each build of this program runs the
 * other, which PEER names in the environment.
 */
#include <kselftest_harness.h>
#include <ralloc.h>

#define NAME		"mixed"
#define MESSAGES	500
#define PATIENCE_MS	20000
#define LOW_ADDRESS	((void *)0x20000000)

static size_t size_of_message(int number)
{
	return 1 + (size_t)number * number % 70000;
}

/* Add @delta to a counter for each key size, and return whether each then is @expected. */
static bool increment_counters(struct ralloc_heap *heap, int64_t delta, int64_t expected)
{
	static const char key[] = "every prefix of this is a key, and has one hash in both processes";
	struct ralloc_hashmap *map = ralloc_hashmap_open(heap, "counters", O_CREAT, NULL);
	int64_t count = expected;

	for (size_t size = 0; map && size < sizeof(key) && count == expected; size++)
		if (ralloc_hashmap_increment(map, key, size, delta, 3600000, &count))
			return false;
	ralloc_hashmap_close(map);
	return map && count == expected;
}

/* Publish its pointers' width, then answer each message with a changed copy. */
static int serve(void)
{
	struct ralloc_heap *heap = ralloc_open(NAME, O_RDWR, NULL);
	struct ralloc_channel *in, *out;
	char *width;

	if (!heap)
		return errno;
	in = ralloc_channel_open(heap, "questions", O_RDONLY, 0);
	out = ralloc_channel_open(heap, "answers", O_WRONLY, 0);
	width = ralloc_alloc_owned(heap, 1);
	*width = sizeof(void *);
	if (ralloc_publish(heap, ralloc_root(heap, "width", O_CREAT), width))
		return errno;

	for (int i = 0; i < MESSAGES; i++) {
		unsigned char *question = ralloc_receive(in, PATIENCE_MS);
		unsigned char *answer = ralloc_alloc_owned(heap, size_of_message(i));

		for (size_t at = 0; at < size_of_message(i); at++)
			answer[at] = question[at] + 1;
		if (ralloc_free(heap, question) || ralloc_send(out, answer, PATIENCE_MS))
			return errno;
	}
	/* This one is for the reaper. */
	return !ralloc_alloc_owned(heap, 100) || !increment_counters(heap, 2, 3);
}

static pid_t start_peer(void)
{
	const char *peer = getenv("PEER");
	pid_t pid = fork();

	if (!pid) {
		execl(peer, peer, "serve", NULL);
		_exit(127);
	}
	return pid;
}

static int exit_status(pid_t pid)
{
	int status;

	return waitpid(pid, &status, 0) == pid && WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

TEST(objects_pass_both_ways)
{
	struct ralloc_options low = { .limit = 64 << 20, .address = LOW_ADDRESS };
	/* What a 32-bit process creates by default, any process can join. */
	struct ralloc_heap *heap = ralloc_open(NAME, O_RDWR | O_CREAT | O_EXCL,
					       sizeof(void *) == 4 ? NULL : &low);
	struct ralloc_channel *in, *out;
	struct ralloc_stats stats;
	char *width;
	pid_t peer;

	ASSERT_NE(NULL, heap);
	out = ralloc_channel_open(heap, "questions", O_WRONLY, 0);
	in = ralloc_channel_open(heap, "answers", O_RDONLY, 0);
	ASSERT_TRUE(increment_counters(heap, 1, 1));
	peer = start_peer();
	for (int i = 0; i < MESSAGES; i++) {
		size_t size = size_of_message(i);
		unsigned char *message = memset(ralloc_alloc_owned(heap, size), i, size);

		ASSERT_EQ(0, ralloc_send(out, message, PATIENCE_MS));
		message = ralloc_receive(in, PATIENCE_MS);
		ASSERT_NE(NULL, message);
		ASSERT_EQ((i + 1) % 256, message[0]);
		ASSERT_EQ(0, memcmp(message, message + 1, size - 1));
		ASSERT_EQ(0, ralloc_free(heap, message));
	}
	ASSERT_EQ(0, exit_status(peer));
	EXPECT_TRUE(increment_counters(heap, 4, 7));

	width = ralloc_take(heap, ralloc_root(heap, "width", 0));
	ASSERT_NE(NULL, width);
	EXPECT_EQ(sizeof(void *) == 4 ? 8 : 4, *width);
	EXPECT_EQ(0, ralloc_free(heap, width));
	EXPECT_EQ(0, ralloc_trim(heap));
	EXPECT_EQ(0, ralloc_check(heap));
	ASSERT_EQ(0, ralloc_get_stats(heap, &stats));
	EXPECT_EQ(1U, stats.members);
	EXPECT_EQ(0, ralloc_unlink(NAME));
}

#ifdef __LP64__
TEST(a_heap_out_of_reach_is_refused)
{
	ASSERT_NE(NULL, ralloc_open(NAME, O_RDWR | O_CREAT | O_EXCL, NULL));
	EXPECT_EQ(EADDRINUSE, exit_status(start_peer()));
	EXPECT_EQ(0, ralloc_unlink(NAME));
}
#endif

int main(int argc, char **argv)
{
	return argc == 2 && !strcmp(argv[1], "serve") ? serve() : test_harness_run(argc, argv);
}
