// SPDX-License-Identifier: MIT
/*
 * workload NAME COUNT [MODULE]: drive a module through its system calls, check every
 * result, and print the CPU nanoseconds per operation.
 */
#include <arpa/inet.h>
#include <err.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "basics.h"
#include "system.h"

#define DEVICE_DIRECTORY	"/sys/kernel/config/nullb/ported"
#define BLOCK_BYTES		4096
#define MESSAGE_BATCH		16

#define REQUIRE(condition) do {				\
	if (!(condition))				\
		err(1, "line %d: %s", __LINE__, #condition);	\
} while (0)

/* The CPU time of all tasks. The clock would also count idle waits for RCU grace periods. */
static uint64_t get_busy_ns(void)
{
	static uint64_t overhead_ns;
	struct timespec before, after;
	uint64_t others_ns, busy_ns;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &before);
	others_ns = others_busy_ns();
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &after);
	busy_ns = before.tv_sec * 1000000000ULL + before.tv_nsec + others_ns - overhead_ns;
	overhead_ns += (after.tv_sec - before.tv_sec) * 1000000000LL + after.tv_nsec - before.tv_nsec;
	return busy_ns;
}

/* An operation makes an item, sets and reads back an attribute, and removes the item. */
static uint64_t run_configfs(unsigned int count)
{
	uint64_t start_ns = get_busy_ns();

	for (unsigned int i = 1; i <= count; i++) {
		char size[16];

		snprintf(size, sizeof(size), "%u", i);
		REQUIRE(!mkdir(DEVICE_DIRECTORY, 0755));
		REQUIRE(!write_text(DEVICE_DIRECTORY "/size", size));
		REQUIRE(read_number(DEVICE_DIRECTORY "/size", "") == i);
		REQUIRE(!rmdir(DEVICE_DIRECTORY));
	}
	return get_busy_ns() - start_ns;
}

/* An operation writes a new block, reads it back, and frees it with the device. */
static uint64_t run_null_blk(unsigned int count)
{
	alignas(BLOCK_BYTES) static unsigned char block[BLOCK_BYTES];
	uint64_t start_ns;
	int device;

	REQUIRE(!mkdir(DEVICE_DIRECTORY, 0755));
	REQUIRE(!write_text(DEVICE_DIRECTORY "/memory_backed", "1"));
	REQUIRE(!write_text(DEVICE_DIRECTORY "/power", "1"));
	device = open("/dev/ported", O_RDWR | O_DIRECT);
	REQUIRE(device >= 0);

	start_ns = get_busy_ns();
	for (off_t i = 0; i < count; i++) {
		memset(block, i % 251 + 1, BLOCK_BYTES);
		REQUIRE(pwrite(device, block, BLOCK_BYTES, i * BLOCK_BYTES) == BLOCK_BYTES);
	}
	for (off_t i = 0; i < count; i++) {
		REQUIRE(pread(device, block, BLOCK_BYTES, i * BLOCK_BYTES) == BLOCK_BYTES);
		REQUIRE(block[0] == i % 251 + 1 && !memcmp(block, block + 1, BLOCK_BYTES - 1));
	}
	REQUIRE(!close(device));
	REQUIRE(!rmdir(DEVICE_DIRECTORY));
	return get_busy_ns() - start_ns;
}

static int bind_rds_socket(const struct sockaddr_in *address)
{
	int fd = socket(AF_RDS, SOCK_SEQPACKET, 0);

	REQUIRE(fd >= 0 && !bind(fd, (const struct sockaddr *)address, sizeof(*address)));
	return fd;
}

/* An operation sends and receives a datagram of up to 2 KiB over the guest's loopback. */
static uint64_t run_rds(unsigned int count)
{
	struct sockaddr_in address = { AF_INET, htons(4000), { htonl(INADDR_LOOPBACK) }, {} };
	int sender = bind_rds_socket(&address), receiver;
	uint64_t start_ns, send_state = 1, receive_state = 1;
	unsigned char message[2 * KiB];

	address.sin_port = htons(4001);
	receiver = bind_rds_socket(&address);
	start_ns = get_busy_ns();
	for (unsigned int first = 0; first < count; first += MESSAGE_BATCH) {
		for (int i = 0; i < MESSAGE_BATCH; i++) {
			ssize_t size = random_size(&send_state, 11);

			memset(message, i, size);
			REQUIRE(sendto(sender, message, size, 0, (struct sockaddr *)&address,
				       sizeof(address)) == size);
		}
		for (int i = 0; i < MESSAGE_BATCH; i++) {
			ssize_t size = random_size(&receive_state, 11);

			REQUIRE(recv(receiver, message, sizeof(message), 0) == size);
			REQUIRE(message[0] == i && !memcmp(message, message + 1, size - 1));
		}
	}
	return get_busy_ns() - start_ns;
}

/* An operation loads a test module, which fails to load if a test fails. */
static uint64_t run_test_module(unsigned int count, const char *path, const char *name)
{
	int fd = open(path, O_RDONLY);
	uint64_t elapsed_ns = 0;

	REQUIRE(fd >= 0);
	for (unsigned int i = 0; i < count; i++) {
		uint64_t start_ns = get_busy_ns();

		REQUIRE(!syscall(SYS_finit_module, fd, "", 0));
		elapsed_ns += get_busy_ns() - start_ns;
		REQUIRE(!syscall(SYS_delete_module, name, 0));
	}
	return elapsed_ns;
}

int main(int argc, char **argv)
{
	unsigned int count = argc > 2 ? strtoul(argv[2], nullptr, 10) : 0;
	uint64_t elapsed_ns;

	if (!count)
		errx(2, "usage: workload NAME COUNT [MODULE]; COUNT must be positive");
	if (argc > 3)
		elapsed_ns = run_test_module(count, argv[3], argv[1]);
	else if (!strcmp(argv[1], "configfs"))
		elapsed_ns = run_configfs(count);
	else if (!strcmp(argv[1], "null_blk"))
		elapsed_ns = run_null_blk(count);
	else if (!strcmp(argv[1], "rds"))
		elapsed_ns = run_rds(count);
	else
		errx(2, "NAME must be configfs, null_blk or rds, not %s", argv[1]);
	printf("%.0f\n", (double)elapsed_ns / count);
	return 0;
}
