# shellcheck shell=bash
# SPDX-License-Identifier: MIT
# Real programs at work, for tests and benchmarks. Each function takes a scale,
# puts the words of $with before the program, and prints results that depend on
# neither the allocator nor timing.

declare -a with

program_sqlite() {
	"${with[@]}" sqlite3 :memory: <<-EOF
		CREATE TABLE t(id INTEGER PRIMARY KEY, name TEXT, score INTEGER);
		WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < $1 * 10000)
		INSERT INTO t SELECT i, printf('%.*c%d', i % 300, 'x', i * 7919 % 10007), i % 97 FROM n;
		CREATE INDEX by_name ON t(name);
		DELETE FROM t WHERE id % 3 = 0;
		UPDATE t SET name = name || upper(name) WHERE score < 30;
		SELECT score, count(*), length(group_concat(name)) FROM t GROUP BY score;
	EOF
}

program_gcc() {
	local i

	for ((i = 0; i < $1 * 15; i++)); do
		echo "struct s$i { long v[$((i % 7 + 2))]; struct s$i *next; };
		long f$i(struct s$i *s, int n) {
			long t = $i;
			for (; s; s = s->next)
				for (int k = 0; k < n; k++)
					t += k % $((i + 2)) ? s->v[k & 1] * t : t >> 3;
			return t;
		}"
	done >/dev/shm/input.c
	"${with[@]}" gcc -O2 -S -o - /dev/shm/input.c
}

program_python() {
	PYTHONMALLOC=malloc PYTHONHASHSEED=0 "${with[@]}" /usr/bin/python3 -S - <<-EOF
		import json, zlib
		rows = [{"id": i, "tags": [str(i * k) for k in range(i % 9)]} for i in range($1 * 4000)]
		text = json.dumps(rows)
		index = {}
		for row in json.loads(text):
		    for tag in row["tags"]:
		        index.setdefault(tag[-3:], []).append((row["id"], tag * 3))
		print(zlib.crc32(repr(sorted(index.items())).encode()))
	EOF
}

program_stress_ng() {
	"${with[@]}" stress-ng --malloc 1 --malloc-ops $(($1 * 4000)) --malloc-bytes 16K \
		--malloc-max 4096 --seed 1 --verify --quiet --temp-path /dev/shm && echo passed
}

redis() {
	redis-cli -s /dev/shm/redis.sock "$@"
}

redis_start() {
	"${with[@]}" redis-server --port 0 --unixsocket /dev/shm/redis.sock --dir /dev/shm \
		--save '' --enable-debug-command yes --logfile /dev/shm/redis.log &
	until [[ $(redis ping 2>/dev/null) == PONG ]]; do
		kill -0 $! && sleep 0.1 || return
	done
}

# redis_write FIRST LAST
redis_write() {
	redis eval "for i = $1, $2 do
		redis.call('set', 'string:' .. i % 7919, string.rep('v', i % 500))
		redis.call('hset', 'hash:' .. i % 101, i, string.rep('h', i % 90))
		redis.call('rpush', 'list:' .. i % 31, i * 3)
		if i % 5 == 0 then redis.call('del', 'string:' .. i % 1009) end
	end" 0 >/dev/null
}

# The snapshot is taken under writes, and must reload as the data was before them.
# Digests are most of the cost and do not allocate, so benchmarks set REDIS_CHECK=dbsize.
program_redis() {
	local count=$(($1 * 4000)) check digest

	read -ra check <<<"${REDIS_CHECK:-debug digest}"
	rm -f /dev/shm/dump.rdb
	redis_start
	redis_write 1 $count
	digest=$(redis "${check[@]}")
	redis config set rdb-key-save-delay 20 >/dev/null
	redis bgsave >/dev/null
	redis_write $count $((2 * count))
	redis "${check[@]}"
	until redis info persistence | grep -q 'rdb_bgsave_in_progress:0'; do
		sleep 0.2
	done
	redis debug reload nosave >/dev/null
	[[ $(redis "${check[@]}") == "$digest" ]] && echo "$digest"
	redis shutdown nosave
	wait $!
}

# Buffers, zlib's state and V8's compiler zones come from malloc; JavaScript objects do not.
program_node() {
	"${with[@]}" node --random-seed=1 --hash-seed=1 - <<-EOF
		const { createHash } = require("node:crypto");
		const { deflateSync, inflateSync } = require("node:zlib");
		const cache = new Map();
		const hash = createHash("md5");
		for (let id = 0; id < $1 * 150; id++) {
			const rows = Array.from({ length: id % 60 }, (_, index) => ({ id, name: "row" + index }));
			const body = inflateSync(deflateSync(JSON.stringify(rows), { level: 1 }));
			cache.set(id % 101, Buffer.concat([body, Buffer.alloc(id * 7919 % 50000)]));
			hash.update(JSON.stringify(structuredClone(JSON.parse(body))));
		}
		console.log(cache.size, hash.digest("hex"));
	EOF
}

program_pipeline() {
	"${with[@]}" build/bench/malloc-pipeline $(($1 * 80))
}

postgres_get_version() {
	basename -a /usr/lib/postgresql/* | sort -V | tail -n 1
}

# Make $postgres_directory, which holds the cluster and the only socket. PostgreSQL
# refuses to run as root, so root runs it as nobody, through $as_postgres_user.
postgres_create_directory() {
	postgres_bin=/usr/lib/postgresql/$(postgres_get_version)/bin
	postgres_directory=$(mktemp -d -p /dev/shm)
	postgres_connection="host=$postgres_directory port=5432 user=bench dbname=postgres"
	as_postgres_user=(env -C "$postgres_directory" LC_ALL=C)
	if ((EUID == 0)); then
		as_postgres_user+=(setpriv --reuid 65534 --regid 65534 --clear-groups)
		chown 65534:65534 "$postgres_directory"
	fi
}

# postgres_run COMMAND...: start the server, run COMMAND, and stop the server.
postgres_run() {
	local pid_file=$postgres_directory/data/postmaster.pid status=0

	"${with[@]}" "${as_postgres_user[@]}" "$postgres_bin/postgres" -D data \
		-k "$postgres_directory" -p 5432 -c listen_addresses= -c fsync=off \
		-c autovacuum=off -c shared_buffers=32MB -c log_min_messages=fatal &
	until grep -qs '^ready' "$pid_file"; do
		kill -0 $! && sleep 0.1 || return
	done
	"$@" || status=$?
	kill -INT "$(head -n 1 "$pid_file")"
	wait $! && return $status
}

# Print a tar archive of a cluster with pgbench's tables. This is too slow for a guest.
postgres_create_cluster() {
	postgres_create_directory
	"${as_postgres_user[@]}" "$postgres_bin/initdb" -D data --username bench --auth trust \
		--wal-segsize 1 --no-sync >/dev/null &&
		postgres_run "$postgres_bin/pgbench" --initialize --init-steps tgvp --quiet \
			"$postgres_connection" >&2 &&
		tar -c -C "$postgres_directory" --owner 65534 --group 65534 --numeric-owner data &&
		rm -r "$postgres_directory"
}

postgres_run_transactions() {
	"$postgres_bin/pgbench" --no-vacuum --client 2 --transactions "$1" --random-seed 1 \
		"$postgres_connection" 2>&1 | grep 'actually processed'
}

# $POSTGRES_CLUSTER is a file from postgres_create_cluster. $with applies to the server only.
program_postgres() {
	postgres_create_directory
	tar -x -C "$postgres_directory" -f "$POSTGRES_CLUSTER"
	postgres_run postgres_run_transactions $(($1 * 40))
	rm -r "$postgres_directory"
}
