// SPDX-License-Identifier: MIT
/* One producer and 1 or 4 consumers, beside POSIX message queues and Boost's message_queue. */
#include <boost/interprocess/ipc/message_queue.hpp>
#include <mqueue.h>
#include <sys/resource.h>

#include "streams.hpp"

static constexpr size_t MAX_SIZE = 16 << 10;

struct Ralloc : NoTransport<false> {
	static constexpr size_t WARM_UP_MESSAGES = 40000;
	ralloc_heap *heap = new_heap();
	ralloc_queue *queue = nullptr;

	void open(int oflags, const Workload &work)
	{
		ralloc_queue_options options = {};

		options.capacity = work.capacity;
		queue = ralloc_queue_open(heap, "bench", oflags, &options);
		require(queue, "ralloc_queue_open");
	}

	void open_sender(const Workload &work, size_t) { open(O_WRONLY, work); }
	void open_receiver(const Workload &work) { open(O_RDONLY, work); }
	void close() { ralloc_queue_close(queue); }

	void send(size_t size, uint64_t value)
	{
		require(!ralloc_queue_put(queue, new_message(heap, size, value), -1), "put");
	}

	uint64_t receive(size_t)
	{
		auto *job = static_cast<uint64_t *>(ralloc_queue_claim(queue, -1));

		require(job, "ralloc_queue_claim");
		uint64_t value = *job;

		ralloc_queue_ack(queue, job);
		return value;
	}
};

struct Posix : NoTransport<false> {
	uint64_t buffer[MAX_SIZE / sizeof(uint64_t)] = {};
	mqd_t queue = -1;

	void open_sender(const Workload &work, size_t)
	{
		rlimit unlimited = { RLIM_INFINITY, RLIM_INFINITY };
		mq_attr attributes = {};

		attributes.mq_maxmsg = work.capacity;
		attributes.mq_msgsize = work.size;
		setrlimit(RLIMIT_MSGQUEUE, &unlimited);
		queue = mq_open("/bench", O_WRONLY | O_CREAT | O_EXCL, 0600, &attributes);
		require(queue >= 0, "mq_open");
	}

	void open_receiver(const Workload &)
	{
		require((queue = mq_open("/bench", O_RDONLY)) >= 0, "mq_open");
	}

	void await_receivers() { mq_unlink("/bench"); }
	void close() { mq_close(queue); }

	void send(size_t size, uint64_t value)
	{
		buffer[0] = value;
		require(!mq_send(queue, reinterpret_cast<char *>(buffer), size, 0), "mq_send");
	}

	uint64_t receive(size_t size)
	{
		require(mq_receive(queue, reinterpret_cast<char *>(buffer), size, nullptr) ==
				ssize_t(size), "mq_receive");
		return buffer[0];
	}
};

struct Boost : NoTransport<false> {
	using Queue = boost::interprocess::message_queue;

	uint64_t buffer[MAX_SIZE / sizeof(uint64_t)] = {};
	std::unique_ptr<Queue> queue;

	void open_sender(const Workload &work, size_t)
	{
		queue = std::make_unique<Queue>(boost::interprocess::create_only, "bench",
						work.capacity, work.size);
	}

	void open_receiver(const Workload &)
	{
		queue = std::make_unique<Queue>(boost::interprocess::open_only, "bench");
	}

	void await_receivers() { Queue::remove("bench"); }
	void close() { queue.reset(); }

	void send(size_t size, uint64_t value)
	{
		buffer[0] = value;
		queue->send(buffer, size, 0);
	}

	uint64_t receive(size_t size)
	{
		Queue::size_type received_size;
		unsigned int priority;

		queue->receive(buffer, size, received_size, priority);
		return buffer[0];
	}
};

int main()
{
	std::vector<Workload> workloads = {
		{ 64, 100, 4000 }, { 1 << 10, 100, 4000 }, { MAX_SIZE, 100, 2000 },
	};

	for (size_t consumer_count : { 1, 4 }) {
		report_transport<Ralloc>("queue", "ralloc", workloads, consumer_count);
		report_transport<Posix>("queue", "mqueue", workloads, consumer_count);
		report_transport<Boost>("queue", "boost", workloads, consumer_count);
	}
}
