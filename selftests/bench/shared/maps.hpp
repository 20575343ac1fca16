/* SPDX-License-Identifier: MIT */
/*
 * ralloc's hash map and its peers behind one interface. get() copies the value and returns its
 * size, or -1. A forked child calls attach() first.
 */
#ifndef RALLOC_BENCH_SHARED_MAPS_HPP
#define RALLOC_BENCH_SHARED_MAPS_HPP

#include <boost/interprocess/containers/string.hpp>
#include <boost/interprocess/sync/scoped_lock.hpp>
#include <boost/unordered_map.hpp>
#include <csignal>
#include <lmdb.h>
#include <string_view>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "allocators.hpp"

struct RallocMap {
	static constexpr const char *name = "ralloc";
	ralloc_heap *heap;
	ralloc_hashmap *map;

	explicit RallocMap(size_t heap_limit = 0, unsigned int flags = 0)
	{
		ralloc_options heap_options{};
		ralloc_hashmap_options options{};

		heap_options.limit = heap_limit;
		options.flags = flags;
		heap = ralloc_open(nullptr, 0, &heap_options);
		map = heap ? ralloc_hashmap_open(heap, "map", O_CREAT, &options) : nullptr;
		require(map, "ralloc_hashmap_open");
	}

	~RallocMap() { ralloc_hashmap_close(map), ralloc_close(heap); }
	void attach() {}

	ssize_t get(std::string_view key, char *buffer, size_t size)
	{
		return ralloc_hashmap_get(map, key.data(), key.size(), buffer, size);
	}

	bool set(std::string_view key, std::string_view value)
	{
		return !ralloc_hashmap_set(map, key.data(), key.size(), value.data(), value.size(),
					   0);
	}
};

/* Lookups make no temporary key, and a replacement reuses the old value's memory. */
struct BoostMap {
	static constexpr const char *name = "boost", *segment_name = "ralloc-bench-map";
	template <class T>
	using Allocator = ipc::allocator<T, ipc::managed_shared_memory::segment_manager>;
	using String = ipc::basic_string<char, std::char_traits<char>, Allocator<char>>;

	struct Hash {
		size_t operator()(std::string_view key) const
		{
			return std::hash<std::string_view>()(key);
		}

		size_t operator()(const String &key) const
		{
			return (*this)(std::string_view(key.data(), key.size()));
		}
	};

	struct Equal {
		bool operator()(std::string_view a, const String &b) const
		{
			return a == std::string_view(b.data(), b.size());
		}
	};

	using Map = boost::unordered_map<String, String, Hash, std::equal_to<String>,
					 Allocator<std::pair<const String, String>>>;
	ipc::managed_shared_memory segment;
	ipc::interprocess_mutex *mutex;
	Map *map;

	explicit BoostMap(size_t size = 512 * MiB) : segment(ipc::create_only, segment_name, size)
	{
		ipc::shared_memory_object::remove(segment_name);
		mutex = segment.construct<ipc::interprocess_mutex>("mutex")();
		map = segment.construct<Map>("map")(segment.get_segment_manager());
	}

	void attach() {}

	ssize_t get(std::string_view key, char *buffer, size_t size)
	{
		ipc::scoped_lock lock(*mutex);
		auto found = map->find(key, Hash(), Equal());

		if (found == map->end())
			return -1;
		memcpy(buffer, found->second.data(), std::min<size_t>(size, found->second.size()));
		return found->second.size();
	}

	bool set(std::string_view key, std::string_view value)
	try {
		ipc::scoped_lock lock(*mutex);
		auto found = map->find(key, Hash(), Equal());
		Allocator<char> allocator(segment.get_segment_manager());

		if (found != map->end())
			found->second.assign(value.data(), value.size());
		else
			map->emplace(String(key.data(), key.size(), allocator),
				     String(value.data(), value.size(), allocator));
		return true;
	} catch (const ipc::bad_alloc &) {
		return false;
	}
};

/* A private directory in /dev/shm, which is removed with its files. */
struct TemporaryDirectory {
	std::string path = "/dev/shm/ralloc-bench-XXXXXX";

	TemporaryDirectory() { require(mkdtemp(path.data()), "mkdtemp"); }

	~TemporaryDirectory()
	{
		for (const char *file : { "/data.mdb", "/lock.mdb", "/socket" })
			unlink((path + file).c_str());
		rmdir(path.c_str());
	}
};

/* One transaction per operation, on tmpfs, with a writable mapping and no sync. */
struct LmdbMap {
	static constexpr const char *name = "lmdb";
	TemporaryDirectory directory;
	MDB_env *env;
	MDB_txn *reader;
	MDB_dbi dbi;

	LmdbMap() { attach(); }
	~LmdbMap() { mdb_txn_abort(reader), mdb_env_close(env); }

	void attach()
	{
		require(!mdb_env_create(&env) && !mdb_env_set_mapsize(env, 512 * MiB) &&
				!mdb_env_open(env, directory.path.c_str(),
					      MDB_NOSYNC | MDB_WRITEMAP | MDB_NOTLS, 0600) &&
				!mdb_txn_begin(env, nullptr, MDB_RDONLY, &reader) &&
				!mdb_dbi_open(reader, nullptr, 0, &dbi),
			"opening LMDB");
		mdb_txn_reset(reader);
	}

	static MDB_val to_value(std::string_view bytes)
	{
		return { bytes.size(), const_cast<char *>(bytes.data()) };
	}

	ssize_t get(std::string_view key, char *buffer, size_t size)
	{
		MDB_val mdb_key = to_value(key), value;
		bool found = !mdb_txn_renew(reader) && !mdb_get(reader, dbi, &mdb_key, &value);

		if (found)
			memcpy(buffer, value.mv_data, std::min(size, value.mv_size));
		mdb_txn_reset(reader);
		return found ? ssize_t(value.mv_size) : -1;
	}

	bool set(std::string_view key, std::string_view value)
	{
		MDB_val mdb_key = to_value(key), mdb_value = to_value(value);
		MDB_txn *writer;

		return !mdb_txn_begin(env, nullptr, 0, &writer) &&
		       !mdb_put(writer, dbi, &mdb_key, &mdb_value, 0) && !mdb_txn_commit(writer);
	}
};

/* The text protocol, to a server that this starts on a Unix socket of its own. */
struct MemcachedMap {
	static constexpr const char *name = "memcached";
	TemporaryDirectory directory;
	sockaddr_un address{ AF_UNIX, {} };
	std::string request;
	char reply[4096];
	pid_t pid;
	int fd;

	MemcachedMap()
	{
		(directory.path + "/socket").copy(address.sun_path, sizeof(address.sun_path) - 1);
		require((pid = fork()) >= 0, "fork");
		if (!pid) {
			prctl(PR_SET_PDEATHSIG, SIGKILL);
			execlp("memcached", "memcached", "-u", "root", "-m", "512", "-t", "2", "-s",
			       address.sun_path, nullptr);
			err(1, "memcached");
		}
		attach();
	}

	~MemcachedMap() { close(fd), kill(pid, SIGKILL), exit_status(pid); }

	void attach()
	{
		fd = socket(AF_UNIX, SOCK_STREAM, 0);
		for (int i = 0;
		     connect(fd, reinterpret_cast<sockaddr *>(&address), sizeof(address)); i++)
			require(i < 600 && !usleep(100000), "connecting to memcached");
	}

	void send_request()
	{
		require(write(fd, request.data(), request.size()) == ssize_t(request.size()),
			"write");
		request.clear();
	}

	std::string_view call(std::string_view terminator)
	{
		size_t length = 0;

		send_request();
		while (!std::string_view(reply, length).ends_with(terminator)) {
			ssize_t count = read(fd, reply + length, sizeof(reply) - length);

			require(count > 0, "reading from memcached");
			length += count;
		}
		return { reply, length };
	}

	ssize_t get(std::string_view key, char *buffer, size_t size)
	{
		request.append("get ").append(key).append("\r\n");
		std::string_view value = call("END\r\n");

		if (!value.starts_with("VALUE"))
			return -1;
		value.remove_prefix(value.find('\n') + 1);
		value.remove_suffix(strlen("\r\nEND\r\n"));
		value.copy(buffer, size);
		return value.size();
	}

	void append_set(std::string_view key, std::string_view value, const char *option)
	{
		request.append("set ").append(key).append(" 0 0 ").append(
			std::to_string(value.size()));
		request.append(option).append("\r\n").append(value).append("\r\n");
	}

	bool set(std::string_view key, std::string_view value)
	{
		append_set(key, value, "");
		return call("\r\n") == "STORED\r\n";
	}

	/* For filling the cache, which is not timed. */
	void set_batched(std::string_view key, std::string_view value)
	{
		append_set(key, value, " noreply");
		if (request.size() > 64 * KiB)
			send_request();
	}
};

#endif
