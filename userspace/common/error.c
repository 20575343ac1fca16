// SPDX-License-Identifier: MIT
#include <errno.h>
#include <ralloc.h>
#include <string.h>

#include "compiler.h"

static const char *const messages[] = {
	[ENODEV] = "the ralloc module is not loaded; try 'modprobe ralloc'",
	[E2BIG] = "a hash map's key must not be longer than 65,535 bytes",
	[EMSGSIZE] = "a hash map's value must not be longer than 1 GiB",
	[EPROTOTYPE] = "the name belongs to another kind: a channel, a topic, a queue or a hash map",
	[EACCES] = "the mode of /dev/ralloc or of the heap does not allow that; join its group",
	[EPERM] = "the heap or the object belongs to someone else",
	[EILSEQ] = "a name must not be empty, or have a slash or a control character",
	[ENAMETOOLONG] = "a name must not be longer than 255 bytes",
	[ENOENT] = "there is no such heap, root, channel, topic, queue, hash map or key, or the slot is empty",
	[EEXIST] = "it exists already, perhaps with other properties, or the slot is not empty",
	[EDQUOT] = "the user has too many heaps, or the heap too many roots, channels, topics or queues",
	[EBADFD] = "the descriptor is not a heap's",
	[EPIPE] = "the heap has ended, or the channel, topic or queue has been shut down",
	[ESTALE] = "the slot or the key no longer holds what was expected",
	[EBUSY] = "the object is pinned, or the channel has a receiver or another open end",
	[ENOBUFS] = "the process holds as many pins, messages or jobs as it can",
	[ERANGE] = "a count, a capacity or a TTL is past its limit",
	[EBADMSG] = "a message was dropped because its sender freed it or sent it twice",
	[EPROTO] = "libralloc and the ralloc module do not match; install one release of both",
	[EOPNOTSUPP] = "unknown flag or option",
	[EADDRINUSE] = "the heap's address range is taken in this process",
	[EADDRNOTAVAIL] =
		"the heap needs more address space than 'ulimit -v' allows; raise it, or create the heap with a smaller limit",
	[EUSERS] = "the heap has as many members, or the channel, topic or queue as many endpoints, as it can",
	[EROFS] = "the heap or the hash map is open for reading only",
	[EDOM] = "not a valid alignment, limit, address, mode or counter",
	[EOVERFLOW] = "the size is too large for any heap, or the counter would overflow",
	[ENOMEM] = "the heap, the hash map, the cgroup or the system is out of memory",
	[ENXIO] = "the pointer is outside the heap",
	[EINVAL] = "the pointer is not to the start of an object",
	[EALREADY] = "the object is already free, published, sent, released or acknowledged",
	[EUCLEAN] = "the heap's caches, tags or rings have been overwritten",
};

const char *ralloc_strerror(int error)
{
	if ((size_t)error < ARRAY_SIZE(messages) && messages[error])
		return messages[error];
	return strerror(error);
}
