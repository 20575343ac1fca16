/* SPDX-License-Identifier: MIT */
/*
 * The driver of the topic and queue benchmarks: one sender process and several receivers.
 *
 * When instructions are counted, the processes take turns, a batch at a time, and the cost of
 * the turns is subtracted. For wall time they run at once, and block when they must.
 */
#ifndef RALLOC_BENCH_SHARED_STREAMS_HPP
#define RALLOC_BENCH_SHARED_STREAMS_HPP

#include <algorithm>
#include <memory>
#include <vector>

#include "bench.hpp"

struct Workload {
	size_t size;
	size_t capacity;	/* in messages, and also the length of a batch */
	size_t delivery_count;
};

/*
 * A transport is constructed before the fork. Then each process opens one endpoint for a workload,
 * and its receivers get either all messages (@BROADCASTS) or a share of them.
 */
template <bool Broadcasts> struct NoTransport {
	static constexpr bool BROADCASTS = Broadcasts;
	/* The peers have their memory from the start, while a heap grows with its caches. */
	static constexpr size_t WARM_UP_MESSAGES = 0;

	void open_sender(const Workload &, size_t) {}
	void open_receiver(const Workload &) {}
	void await_receivers() {}
	void send(size_t, uint64_t) {}
	uint64_t receive(size_t) { return 1; }
	void close() {}
};

inline bool counts_instructions()
{
	return clock_metric() == "instructions";
}

/* Returns the cost of one delivery in each of @workloads. */
template <class Transport>
std::vector<double> measure_in_process(const std::vector<Workload> &workloads, size_t receiver_count)
{
	struct Command {
		enum { OPEN, RECEIVE, CLOSE } action;
		size_t index, count;
	} *command = shared_array<Command>(1);
	std::vector<std::unique_ptr<Partner>> receivers;
	std::vector<double> costs;
	Transport transport;

	auto serve = [&] {
		const Workload &work = workloads[command->index];

		if (command->action == Command::OPEN)
			transport.open_receiver(work);
		else if (command->action == Command::CLOSE)
			transport.close();
		else
			for (size_t i = command->count; i--;)
				require(transport.receive(work.size) == 1, "contents");
	};
	auto run_receivers = [&] {
		for (auto &receiver : receivers)
			receiver->turn();
	};
	auto run_round = [&](const Workload &work, size_t message_count) {
		command->action = Command::RECEIVE;
		command->count = message_count / (Transport::BROADCASTS ? 1 : receiver_count);
		bool takes_turns = message_count <= work.capacity;

		for (size_t i = 0; !takes_turns && i < receiver_count; i++)
			receivers[i]->start_turn();
		for (size_t i = message_count; i--;)
			transport.send(work.size, 1);
		for (auto &receiver : receivers)
			takes_turns ? receiver->turn() : receiver->await();
	};

	for (size_t i = 0; i < receiver_count; i++)
		receivers.push_back(std::make_unique<Partner>([] {}, serve, [] {}));
	for (size_t index = 0; index < workloads.size(); index++) {
		const Workload &work = workloads[index];
		size_t fan_out = Transport::BROADCASTS ? receiver_count : 1;
		size_t message_count = work.delivery_count / fan_out;
		double passes[3];

		transport.open_sender(work, index);
		*command = { Command::OPEN, index, 0 };
		run_receivers();
		transport.await_receivers();
		for (size_t i = 0; i < Transport::WARM_UP_MESSAGES / work.capacity; i++)
			run_round(work, work.capacity);
		if (counts_instructions()) {
			costs.push_back(per_round(message_count / work.capacity, [&] {
				run_round(work, work.capacity);
			}) / work.capacity / fan_out);
		} else {
			run_round(work, message_count);
			for (double &pass : passes)
				pass = elapsed([&] { run_round(work, message_count); });
			std::ranges::sort(passes);
			costs.push_back(passes[1] / message_count / fan_out);
		}
		command->action = Command::CLOSE;
		run_receivers();
		transport.close();
	}
	/* Each has inherited the pipes of those before it. */
	while (!receivers.empty())
		receivers.pop_back();
	return costs;
}

/* Likewise in a child, since iceoryx's runtime does not survive a fork. */
template <class Transport>
std::vector<double> measure(const std::vector<Workload> &workloads, size_t receiver_count)
{
	double *costs = shared_array<double>(workloads.size());
	pid_t pid = fork();

	if (!pid) {
		/* With one CPU, a receiver then runs only when it is given its turn. */
		sched_param ordinary = {};

		require(!counts_instructions() || !sched_setscheduler(0, SCHED_BATCH, &ordinary),
			"sched_setscheduler");
		std::ranges::copy(measure_in_process<Transport>(workloads, receiver_count), costs);
		exit(0);
	}
	require(pid > 0 && !exit_status(pid), "the sender failed");
	return { costs, costs + workloads.size() };
}

/* Rows are named as in "topic 4K x100 to 16, 10x": size, capacity, receivers and scale. */
template <class Transport>
void report_transport(const char *kind, const char *who, std::vector<Workload> workloads,
		      size_t receiver_count)
{
	size_t usual_count = workloads.size();

	for (size_t i = 0; i < usual_count; i++) {
		workloads.push_back(workloads[i]);
		workloads.back().delivery_count *= 10;
		/* iceoryx queues at most 256 messages for a subscriber. */
		if (!Transport::BROADCASTS)
			workloads.back().capacity *= 10;
	}
	std::vector<double> costs = measure<Transport>(workloads, receiver_count);
	std::vector<double> turn_costs(workloads.size());

	if (counts_instructions())
		turn_costs = measure<NoTransport<Transport::BROADCASTS>>(workloads, receiver_count);
	for (size_t i = 0; i < workloads.size(); i++)
		report(std::string(kind) + " " + size_name(workloads[i].size) + " x" +
			       std::to_string(workloads[i].capacity) + " to " +
			       std::to_string(receiver_count) + (i < usual_count ? "" : ", 10x"),
		       clock_metric(), who, costs[i] - turn_costs[i]);
}

/* A message of @size bytes that starts with @value. */
inline void *new_message(ralloc_heap *heap, size_t size, uint64_t value)
{
	auto *message = static_cast<uint64_t *>(ralloc_alloc_owned(heap, size));

	require(message, "ralloc_alloc_owned");
	*message = value;
	return message;
}

#endif
