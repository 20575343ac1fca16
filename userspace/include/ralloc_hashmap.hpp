/* SPDX-License-Identifier: MIT */
/* Hash maps for C++17. <ralloc.hpp> includes this header. */
#ifndef RALLOC_HASHMAP_HPP
#define RALLOC_HASHMAP_HPP

#include <chrono>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "ralloc.hpp"

namespace ralloc {

/*
 * An open hash map, which must be destroyed before its heap. An absent key or a condition that
 * does not hold is a return value. Any other failure throws std::system_error.
 */
class hashmap {
public:
	/* Zero means that the entry never expires. */
	using ttl = std::chrono::milliseconds;

	/* A pinned entry, which must be destroyed before its map. */
	class item {
	public:
		item(item &&other) noexcept
			: map(std::exchange(other.map, nullptr)), pinned(other.pinned) {}

		item &operator=(item other) noexcept
		{
			std::swap(map, other.map);
			std::swap(pinned, other.pinned);
			return *this;
		}

		~item()
		{
			if (map)
				ralloc_hashmap_unpin(map, &pinned);
		}

		std::string_view key() const noexcept
		{
			return { static_cast<const char *>(pinned.key), pinned.key_size };
		}

		std::string_view value() const noexcept
		{
			return { static_cast<const char *>(pinned.value), pinned.value_size };
		}

		ttl remaining_ttl() const noexcept { return ttl(pinned.ttl_ms); }

	private:
		friend class hashmap;
		item(ralloc_hashmap *map, const ralloc_hashmap_item &pinned) noexcept
			: map(map), pinned(pinned) {}

		ralloc_hashmap *map;
		ralloc_hashmap_item pinned;
	};

	/* For a range-based for loop, with the guarantees of ralloc_hashmap_pin_next(). */
	class iterator {
	public:
		const item &operator*() const noexcept { return *current; }
		bool operator!=(std::nullopt_t) const noexcept { return current.has_value(); }

		iterator &operator++()
		{
			current = map->pin_with(ralloc_hashmap_pin_next, current->key());
			return *this;
		}

	private:
		friend class hashmap;
		explicit iterator(const hashmap *map)
			: map(map), current(map->pin_with(ralloc_hashmap_pin_next, {})) {}

		const hashmap *map;
		std::optional<item> current;
	};

	hashmap(ralloc_heap *heap, const char *name, int oflags = O_CREAT,
		const ralloc_hashmap_options &options = {})
		: handle(detail::check(ralloc_hashmap_open(heap, name, oflags, &options)),
			 ralloc_hashmap_close) {}

	ralloc_hashmap *native_handle() const noexcept { return handle.get(); }

	std::optional<item> pin(std::string_view key) const
	{
		return pin_with(ralloc_hashmap_pin, key);
	}
	std::optional<item> take(std::string_view key)
	{
		return pin_with(ralloc_hashmap_take, key);
	}

	std::optional<std::string> get(std::string_view key) const
	{
		std::optional<item> found = pin(key);

		return found ? std::optional<std::string>(found->value()) : std::nullopt;
	}

	void set(std::string_view key, std::string_view value, ttl lifetime = {})
	{
		detail::check(ralloc_hashmap_set(handle.get(), key.data(), key.size(), value.data(),
						 value.size(), lifetime.count()));
	}

	bool add(std::string_view key, std::string_view value, ttl lifetime = {})
	{
		return check_unless(EEXIST, ralloc_hashmap_add(handle.get(), key.data(), key.size(),
							       value.data(), value.size(),
							       lifetime.count()));
	}

	bool compare_and_swap(std::string_view key, std::string_view expected,
			      std::string_view value, ttl lifetime = {})
	{
		int result = ralloc_hashmap_compare_and_swap(handle.get(), key.data(), key.size(),
							     expected.data(), expected.size(),
							     value.data(), value.size(),
							     lifetime.count());

		return !(result && errno == ENOENT) && check_unless(ESTALE, result);
	}

	std::int64_t increment(std::string_view key, std::int64_t delta = 1, ttl lifetime = {})
	{
		std::int64_t count;

		detail::check(ralloc_hashmap_increment(handle.get(), key.data(), key.size(), delta,
						       lifetime.count(), &count));
		return count;
	}

	bool erase(std::string_view key)
	{
		return check_unless(ENOENT,
				    ralloc_hashmap_delete(handle.get(), key.data(), key.size()));
	}

	void clear() { detail::check(ralloc_hashmap_clear(handle.get())); }

	std::size_t size() const
	{
		ssize_t count = ralloc_hashmap_count(handle.get());

		if (count < 0)
			detail::throw_errno();
		return count;
	}

	ralloc_hashmap_stats get_stats() const
	{
		ralloc_hashmap_stats stats;

		detail::check(ralloc_hashmap_get_stats(handle.get(), &stats));
		return stats;
	}

	iterator begin() const { return iterator(this); }
	std::nullopt_t end() const noexcept { return std::nullopt; }

private:
	/* Returns false if @result is a failure with @expected_error. */
	static bool check_unless(int expected_error, int result)
	{
		return !(result && errno == expected_error) && !detail::check(result);
	}

	std::optional<item> pin_with(decltype(ralloc_hashmap_pin) *call, std::string_view key) const
	{
		ralloc_hashmap_item pinned;

		if (!check_unless(ENOENT, call(handle.get(), key.data(), key.size(), &pinned)))
			return std::nullopt;
		return item(handle.get(), pinned);
	}

	std::unique_ptr<ralloc_hashmap, void (*)(ralloc_hashmap *)> handle;
};

}

#endif
