// SPDX-License-Identifier: MIT
/*
 * Hash maps beside Boost's unordered_map under its mutex, LMDB and memcached. With --count the
 * figures are one process's instructions; otherwise they are wall time with a process on each
 * of two CPUs. Keys are chosen uniformly at random, and the loop is included.
 */
#include <cmath>
#include <list>
#include <unordered_map>

#include "maps.hpp"
#include "parallel.hpp"

struct Shape {
	size_t entry_count, key_size, value_size;

	std::string get_name() const
	{
		return std::to_string(entry_count / 1000) + "k x " + std::to_string(key_size) +
		       "+" + std::to_string(value_size);
	}
};

/* Distinct printable keys, as memcached needs. */
class Keys {
public:
	Keys(size_t count, size_t key_size) : bytes(count * key_size, '/'), key_size(key_size)
	{
		for (size_t i = 0; i < count; i++)
			for (size_t digit = 0; digit < 8; digit++)
				bytes[(i + 1) * key_size - 1 - digit] = 'a' + (i >> 4 * digit) % 16;
	}

	std::string_view operator[](size_t index) const
	{
		return { &bytes[index * key_size], key_size };
	}

private:
	std::string bytes;
	size_t key_size;
};

/* The keys past @shape.entry_count are absent. */
template <class Map> struct Workload {
	static constexpr bool is_slow = std::is_same_v<Map, MemcachedMap> ||
					std::is_same_v<Map, LmdbMap>;
	Shape shape;
	Map map;
	Keys keys{ 2 * shape.entry_count, shape.key_size };
	std::string value = std::string(shape.value_size, 'v'), buffer = value;
	uint64_t seed = 1;

	explicit Workload(Shape shape) : shape(shape) {}

	void get(size_t first, ssize_t expected_size)
	{
		require(map.get(keys[first + random_below(&seed, shape.entry_count)], buffer.data(),
				buffer.size()) == expected_size, "get");
	}

	void get_present() { get(0, shape.value_size); }
	void get_absent() { get(shape.entry_count, -1); }
	void replace()
	{
		require(map.set(keys[random_below(&seed, shape.entry_count)], value), "set");
	}

	/* Returns the cost of an insertion. memcached's is that of the last thousand. */
	double fill()
	{
		size_t index = 0;

		if constexpr (std::is_same_v<Map, MemcachedMap>) {
			for (; index < shape.entry_count - 1000; index++)
				map.set_batched(keys[index], value);
			require(map.get(keys[0], buffer.data(), buffer.size()) > 0, "get");
		}
		return elapsed_each(shape.entry_count - index,
				    [&] { require(map.set(keys[index++], value), "set"); });
	}

	void report_cost(const char *operation, double cost)
	{
		report(std::string("map ") + operation + " " + shape.get_name(), clock_metric(),
		       Map::name, cost);
	}
};

template <class Map> static void count_instructions(Shape shape)
{
	Workload<Map> load(shape);
	size_t get_count = load.is_slow ? 1000 : 20000;

	load.report_cost("insert", load.fill());
	load.report_cost("get", per_round(get_count, [&] { load.get_present(); }));
	load.report_cost("miss", per_round(get_count, [&] { load.get_absent(); }));
	/* Enough to bring ralloc's cleaning to its steady state. */
	load.report_cost("replace",
			 per_round(std::is_same_v<Map, RallocMap> ? 3 * shape.entry_count :
								    get_count,
				   [&] { load.replace(); }));
}

template <class Map> static void time_two_cpus(Shape shape)
{
	Workload<Map> load(shape);
	size_t count = std::is_same_v<Map, MemcachedMap> ? 500 : load.is_slow ? 5000 : 100000;
	bool attached = false;
	auto measure = [&](const char *operation, unsigned int replace_percent) {
		load.report_cost(operation, on_each_cpu(2, count, [&](int cpu) {
			if (!std::exchange(attached, true))
				load.map.attach(), load.seed += cpu;
			for (size_t i = 0; i < count; i++)
				i % 100 < replace_percent ? load.replace() : load.get_present();
		}));
	};

	load.fill();
	measure("get", 0);
	measure("90% get", 10);
	measure("replace", 100);
}

/* The longest insertion, while the map grows from empty. */
template <class Map> static void measure_pause(Shape shape)
{
	Workload<Map> load(shape);
	double max_pause = 0;

	for (size_t i = 0; i < shape.entry_count; i++)
		max_pause = std::max(max_pause,
				     elapsed([&] { load.map.set(load.keys[i], load.value); }));
	report("map grow " + shape.get_name(), "max_pause", Map::name, max_pause);
}

template <class Map> static void measure_capacity()
{
	Keys keys(400000, 8);
	std::string value(80, 'v');
	Map map(32 * MiB);
	size_t count = 0;

	while (count < 400000 && map.set(keys[count], value))
		count++;
	report("map capacity 32M 8+80", "bytes_per_entry", Map::name, 32.0 * MiB / count);
}

/* Insertions into a cache that is full, beside those that filled it. */
static void measure_full_cache(size_t limit)
{
	std::string workload = "map set when full " + size_name(limit), value(80, 'v');
	RallocMap cache(limit, RALLOC_HASHMAP_EVICT);
	size_t count = limit / 128;
	uint64_t key = 0;
	auto insert = [&] {
		require(cache.set({ reinterpret_cast<char *>(&++key), sizeof(key) }, value), "set");
	};

	report(workload, clock_metric(), "filling", elapsed_each(count, insert));
	report(workload, clock_metric(), "ralloc", per_round(count, insert));
}

/* The cost of ENOMEM from a map that does not evict. */
static double measure_refusal(size_t limit)
{
	std::string value(1000, 'v');
	RallocMap map(limit);
	uint64_t key = 0;
	auto insert = [&] {
		return map.set({ reinterpret_cast<char *>(&++key), sizeof(key) }, value);
	};

	while (insert())
		;
	return per_round(2000, insert);
}

/* 8 KiB values enter a cache that is full of 200-byte ones. */
static void measure_size_change()
{
	RallocMap cache(32 * MiB, RALLOC_HASHMAP_EVICT);
	std::string small(200, 'v'), large(8 * KiB, 'v');
	Keys keys(201000, 8);
	ssize_t count;

	for (size_t i = 0; i < 200000; i++)
		require(cache.set(keys[i], small), "set");
	count = ralloc_hashmap_count(cache.map);
	for (size_t i = 200000; i < 201000; i++)
		require(cache.set(keys[i], large), "set");
	count -= ralloc_hashmap_count(cache.map) - 1000;
	report("map 200 B to 8K values", "evicted_bytes", "ralloc", count * 208 / 1000.0);
	report("map 200 B to 8K values", "evicted_bytes", "stored", 8 * KiB + 8);
}

static std::vector<uint32_t> make_zipf_trace(size_t key_count, double exponent, size_t length)
{
	std::vector<double> weights(key_count);
	std::vector<uint32_t> trace(length);
	uint64_t seed = 1;
	double sum = 0;

	for (size_t i = 0; i < key_count; i++)
		weights[i] = sum += std::pow(i + 1, -exponent);
	for (uint32_t &key : trace)
		key = std::ranges::lower_bound(weights,
					       sum * random_below(&seed, 1 << 30) / (1 << 30)) -
		      weights.begin();
	return trace;
}

/* The percentage of hits in the second half of @trace. */
template <class Access>
static double get_hit_percent(const std::vector<uint32_t> &trace, Access access)
{
	size_t hit_count = 0;

	for (size_t i = 0; i < trace.size(); i++)
		hit_count += access(trace[i]) && i >= trace.size() / 2;
	return 200.0 * hit_count / trace.size();
}

static double simulate_lru(const std::vector<uint32_t> &trace, size_t capacity)
{
	std::unordered_map<uint32_t, std::list<uint32_t>::iterator> index;
	std::list<uint32_t> order;

	return get_hit_percent(trace, [&](uint32_t key) {
		auto found = index.find(key);

		if (found != index.end()) {
			order.splice(order.begin(), order, found->second);
			return true;
		}
		index[key] = order.insert(order.begin(), key);
		if (order.size() > capacity)
			index.erase(order.back()), order.pop_back();
		return false;
	});
}

/* LRU gets as many entries as the cache ever holds. A read-only member cannot record its hits. */
static void measure_hit_ratio(const char *exponent)
{
	std::vector<uint32_t> trace = make_zipf_trace(100000, atof(exponent), 400000);

	for (bool read_only : { false, true }) {
		std::string workload =
			std::string("map Zipf ") + exponent + (read_only ? " read-only" : "");
		RallocMap cache(2 * MiB, RALLOC_HASHMAP_EVICT);
		int fd = ralloc_export(cache.heap, read_only ? O_RDONLY : O_RDWR);
		ralloc_heap *heap = ralloc_import(fd);
		ralloc_hashmap *reader =
			heap ? ralloc_hashmap_open(heap, "map", O_RDONLY, nullptr) : nullptr;
		ssize_t capacity = 0, miss_count = 0;
		char value[200] = {};

		require(reader && !close(fd), "opening the reader");
		report(workload, "hit_share", "ralloc", get_hit_percent(trace, [&](uint64_t key) {
			       if (ralloc_hashmap_get(reader, &key, sizeof(key), value,
						      sizeof(value)) >= 0)
				       return true;
			       require(!ralloc_hashmap_set(cache.map, &key, sizeof(key), value,
							   sizeof(value), 0),
				       "set");
			       if (++miss_count % 100 == 0)
				       capacity = std::max(capacity, ralloc_hashmap_count(reader));
			       return false;
		       }));
		report(workload, "hit_share", "lru", simulate_lru(trace, capacity));
		ralloc_hashmap_close(reader);
		ralloc_close(heap);
	}
}

template <class... Maps> static void compare_speed()
{
	for (Shape shape :
	     { Shape{ 20000, 8, 80 }, Shape{ 200000, 8, 80 }, Shape{ 20000, 40, 1000 } })
		if (clock_metric() == "instructions")
			(count_instructions<Maps>(shape), ...);
		else
			(time_two_cpus<Maps>(shape), ...);
}

/* usage: hashmap [boost]; with the argument, that is the only peer. */
int main(int argc, char **)
{
	if (argc > 1)
		compare_speed<RallocMap, BoostMap>();
	else
		compare_speed<RallocMap, BoostMap, LmdbMap, MemcachedMap>();
	if (clock_metric() != "instructions")
		return 0;
	for (size_t entry_count : { 20000, 200000 }) {
		measure_pause<RallocMap>({ entry_count, 8, 80 });
		measure_pause<BoostMap>({ entry_count, 8, 80 });
	}
	measure_capacity<RallocMap>();
	measure_capacity<BoostMap>();
	report("map capacity 32M 8+80", "bytes_per_entry", "target", 32.0 * MiB / 200000);
	measure_full_cache(3200 * KiB);
	measure_full_cache(32 * MiB);
	measure_size_change();
	report("map refusal 32M", clock_metric(), "ralloc", measure_refusal(32 * MiB));
	report("map refusal 32M", clock_metric(), "tenth", measure_refusal(3200 * KiB));
	for (const char *exponent : { "0.7", "0.99", "1.2" })
		measure_hit_ratio(exponent);
}
