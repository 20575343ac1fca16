// SPDX-License-Identifier: MIT
/* One publisher and 1 to 16 subscribers that lose nothing, beside iceoryx. */
#include <iceoryx_hoofs/log/logmanager.hpp>
#include <iceoryx_posh/popo/untyped_publisher.hpp>
#include <iceoryx_posh/popo/untyped_subscriber.hpp>
#include <iceoryx_posh/popo/wait_set.hpp>
#include <iceoryx_posh/runtime/posh_runtime.hpp>

#include "streams.hpp"

struct Ralloc : NoTransport<true> {
	static constexpr size_t WARM_UP_MESSAGES = 400;
	ralloc_heap *heap = new_heap();
	ralloc_topic *topic = nullptr;

	void open(int oflags, const Workload &work)
	{
		ralloc_topic_options options = {};

		options.capacity = work.capacity;
		topic = ralloc_topic_open(heap, "bench", oflags, &options);
		require(topic, "ralloc_topic_open");
	}

	void open_sender(const Workload &work, size_t) { open(O_WRONLY, work); }
	void open_receiver(const Workload &work) { open(O_RDONLY, work); }
	void close() { ralloc_topic_close(topic); }

	void send(size_t size, uint64_t value)
	{
		require(!ralloc_topic_send(topic, new_message(heap, size, value), -1), "send");
	}

	uint64_t receive(size_t)
	{
		auto *message = static_cast<const uint64_t *>(ralloc_topic_receive(topic, -1));

		require(message, "ralloc_topic_receive");
		uint64_t value = *message;

		ralloc_topic_release(topic, message);
		return value;
	}
};

struct Iceoryx : NoTransport<true> {
	std::unique_ptr<iox::popo::UntypedPublisher> publisher;
	std::unique_ptr<iox::popo::UntypedSubscriber> subscriber;
	std::unique_ptr<iox::popo::WaitSet<>> wait_set;
	/* An earlier workload's publisher may linger, so each has a topic of its own. */
	size_t *topic_number = shared_array<size_t>(1);

	iox::capro::ServiceDescription start_runtime()
	{
		auto truncate = iox::cxx::TruncateToCapacity;

		iox::log::LogManager::GetLogManager().SetDefaultLogLevel(
			iox::log::LogLevel::kError, iox::log::LogLevelOutput::kHideLogLevel);
		iox::runtime::PoshRuntime::initRuntime({ truncate, "p" + std::to_string(getpid()) });
		return { "ralloc", "bench", { truncate, std::to_string(*topic_number) } };
	}

	void open_sender(const Workload &, size_t index)
	{
		iox::popo::PublisherOptions options;

		options.subscriberTooSlowPolicy = iox::popo::ConsumerTooSlowPolicy::WAIT_FOR_CONSUMER;
		*topic_number = 100 * getpid() + index;
		publisher = std::make_unique<iox::popo::UntypedPublisher>(start_runtime(), options);
	}

	/* A wait set costs each publish a notification, so there is one only if it is needed. */
	void open_receiver(const Workload &work)
	{
		iox::popo::SubscriberOptions options;

		options.queueCapacity = work.capacity;
		options.queueFullPolicy = iox::popo::QueueFullPolicy::BLOCK_PRODUCER;
		subscriber = std::make_unique<iox::popo::UntypedSubscriber>(start_runtime(), options);
		if (counts_instructions())
			return;
		wait_set = std::make_unique<iox::popo::WaitSet<>>();
		require(!wait_set->attachState(*subscriber, iox::popo::SubscriberState::HAS_DATA)
				 .has_error(), "iceoryx attachState");
	}

	/* Its daemon connects subscribers every 100 ms. */
	void await_receivers() { usleep(500000); }

	void close()
	{
		wait_set.reset();
		subscriber.reset();
		publisher.reset();
	}

	void send(size_t size, uint64_t value)
	{
		auto loan = publisher->loan(size);

		require(!loan.has_error(), "iceoryx loan");
		*static_cast<uint64_t *>(loan.value()) = value;
		publisher->publish(loan.value());
	}

	uint64_t receive(size_t)
	{
		for (;;) {
			auto taken = subscriber->take();

			if (!taken.has_error()) {
				uint64_t value = *static_cast<const uint64_t *>(taken.value());

				subscriber->release(taken.value());
				return value;
			}
			require(wait_set.get(), "iceoryx take");
			wait_set->wait();
		}
	}
};

int main()
{
	/* iceoryx's default pools have 10 chunks of 4 MiB. */
	std::vector<Workload> workloads = {
		{ 64, 100, 3200 }, { 4 << 10, 100, 3200 }, { 256 << 10, 16, 512 }, { 4 << 20, 4, 512 },
	};

	for (size_t subscriber_count : { 1, 4, 16 }) {
		report_transport<Ralloc>("topic", "ralloc", workloads, subscriber_count);
		report_transport<Iceoryx>("topic", "iceoryx", workloads, subscriber_count);
	}
}
