// SPDX-License-Identifier: MIT
/* ralloc::hashmap. Prints TAP. */
#include <map>
#include <ralloc.hpp>

#include "support/basics.h"

using namespace std::chrono_literals;

static int failure_count;

static void report_test(bool passed, const char *name)
{
	printf("%s - %s\n", passed ? "ok" : "not ok", name);
	failure_count += !passed;
}

template <class Call> static bool throws_error(int error, Call call)
{
	try {
		call();
	} catch (const std::system_error &exception) {
		return exception.code().value() == error;
	}
	return false;
}

static int get_pin_count(ralloc_heap *heap)
{
	return ralloc_members(heap, [](const ralloc_member_info *member, void *) {
		return int(member->pins);
	}, nullptr);
}

int main()
{
	ralloc::heap heap = ralloc::open();
	ralloc::hashmap map(heap.get(), "map");
	std::map<std::string, std::string> contents;

	map.set("a", "1");
	report_test(map.add("", "2", 1h) && !map.add("a", "3") && map.get("a") == "1" &&
			    !map.get("b"),
		    "set, add and get");
	report_test(!map.compare_and_swap("a", "2", "4") && !map.compare_and_swap("b", "", "4") &&
		    map.compare_and_swap("a", "1", "4"), "compare_and_swap");
	report_test(map.increment("n") == 1 && map.increment("n", 5) == 6 && map.erase("n") &&
		    !map.erase("n"), "increment and erase");
	for (const auto &item : map)
		contents.emplace(item.key(), item.value());
	report_test(contents == decltype(contents){ { "", "2" }, { "a", "4" } } && map.size() == 2,
		    "iteration");
	{
		auto first = map.pin(""), second = map.take("a");

		report_test(get_pin_count(heap.get()) == 2 && first->remaining_ttl() > 0ms,
			    "pinning");
		first = std::move(second);
		map.clear();
		report_test(get_pin_count(heap.get()) == 1 && first->value() == "4",
			    "moving an item");
	}
	report_test(!get_pin_count(heap.get()) && !map.get_stats().entries, "destruction unpins");
	report_test(throws_error(ERANGE, [&] { map.set("a", "1", -1ms); }) &&
		    throws_error(ENOENT, [&] { ralloc::hashmap(heap.get(), "other", O_RDWR); }),
		    "failures throw");
	return failure_count;
}
