// SPDX-License-Identifier: MIT
/* The RAII wrappers of topics and work queues. Prints TAP. */
#include <cstdio>
#include <ralloc.hpp>

#include "support/processes.h"

struct Point {
	int x, y;
};

static uint64_t get_live_bytes(ralloc_heap *heap)
{
	ralloc_stats stats;

	MUST(!ralloc_trim(heap) && !ralloc_get_stats(heap, &stats));
	return stats.live;
}

template <class Call> static int get_thrown_error(Call call)
{
	try {
		call();
	} catch (const std::system_error &error) {
		return error.code().value();
	}
	return 0;
}

static void test_topic(ralloc_heap *heap)
{
	ralloc_topic_options options = {};

	options.capacity = 1;
	ralloc::publisher<Point> out(heap, "points", &options);
	ralloc::subscriber<Point> in(heap, "points");
	auto first = ralloc::make_owned<Point>(heap, 1, 2), second = ralloc::make_owned<Point>(heap);

	MUST(out.send(std::move(first)) && !first);
	MUST_FAIL(EAGAIN, !out.send(std::move(second), 0) && second);
	second.reset();
	{
		auto message = in.receive();

		MUST(message->y == 2 && get_live_bytes(heap) == 16);
	}
	MUST(!get_live_bytes(heap));
	MUST_FAIL(ETIMEDOUT, !in.receive(1));
	MUST(get_thrown_error([&] { (void)out.send(nullptr); }) == ENXIO);
	out.shutdown();
	MUST_FAIL(EPIPE, !in.receive());
	MUST(get_thrown_error([&] { ralloc::producer<Point>(heap, "points"); }) == EPROTOTYPE);
}

static void test_queue(ralloc_heap *heap)
{
	ralloc::producer<Point> out(heap, "jobs");
	ralloc::consumer<Point> in(heap, "jobs");

	for (int i = 0; i < 2; i++)
		MUST(out.put(ralloc::make_owned<Point>(heap, i, 0)));
	out.shutdown();
	MUST(get_thrown_error([&] { (void)out.put(ralloc::make_owned<Point>(heap)); }) == EPIPE);
	MUST(in.claim().attempts() == 1);

	auto job = in.claim();

	MUST(job->x == 0 && job.attempts() == 2);
	job.ack();
	MUST(!job && get_thrown_error([&] { job.ack(); }) == ENXIO);

	auto point = in.claim().take();

	MUST(point->x == 1 && get_live_bytes(heap) == 16);
	point.reset();
	MUST(!get_live_bytes(heap));
	MUST_FAIL(EPIPE, !in.claim());
}

int main()
{
	ralloc::heap heap = ralloc::open();

	test_topic(heap.get());
	puts("ok - a message is released at the end of its scope");
	test_queue(heap.get());
	puts("ok - a job is rejected at the end of its scope, unless it is acknowledged");
}
