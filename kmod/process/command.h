/* SPDX-License-Identifier: GPL-2.0-only */
/* ioctl tables, and the copying of arguments that all commands share. */
#ifndef RALLOC_PROCESS_COMMAND_H
#define RALLOC_PROCESS_COMMAND_H

#include <linux/fs.h>
#include <linux/uaccess.h>
#include <ralloc/ioctl.h>

struct ralloc_member;
struct ralloc_mutator;
struct ralloc_user_heap;

/* One ioctl in progress. Its dispatcher fills in the objects that the command needs. */
struct ralloc_call {
	struct file *filp;
	struct ralloc_user_heap *heap;
	union {
		struct ralloc_member *member;	/* NULL if @heap came from the descriptor */
		struct ralloc_mutator *mutator;	/* in a collected heap */
	};
	bool writable;
	union {					/* the kernel's copy of the argument */
		struct ralloc_ioc head;
		u8 bytes[256];
	};
	void *arg;				/* points to that copy */
};

/* What a command needs. One that needs neither a heap nor a member takes a @member of zero. */
#define RALLOC_CALL_OUT		BIT(0)	/* its argument copied back, even after an error */
#define RALLOC_CALL_HEAP	BIT(1)	/* the member's heap, or else the descriptor's */
#define RALLOC_CALL_MEMBER	BIT(2)	/* a member or mutator, and its heap */
#define RALLOC_CALL_WRITE	BIT(3)	/* the right to change that heap */
#define RALLOC_CALL_SHARED	BIT(4)	/* that it is a shared heap */
#define RALLOC_CALL_PRIVATE	BIT(5)	/* that it is a private heap */
#define RALLOC_CALL_FIRST_FREE_BIT	6

struct ralloc_command {
	int (*run)(struct ralloc_call *call);	/* returns the ioctl's result */
	u16 size;	/* of the argument; the least that is accepted */
	u16 needs;
	u32 flags;	/* the valid bits of struct ralloc_ioc's @flags */
};

/* An element of the table for the group of @cmd. */
#define RALLOC_COMMAND(cmd, fn, type, needs, flags)					\
	[_IOC_NR(cmd) % RALLOC_IOC_GROUP] = {						\
		fn, sizeof(type) +							\
		    BUILD_BUG_ON_ZERO(sizeof(type) > sizeof_field(struct ralloc_call, bytes)), \
		needs, flags								\
	}

/* Initialise @call from the user's @arg, and make the checks that all commands share. */
static __always_inline int ralloc_call_copy_in(struct ralloc_call *call,
					       const struct ralloc_command *command,
					       struct file *filp, unsigned long arg)
{
	u32 size;
	int error;

	call->filp = filp;
	call->heap = NULL;
	call->member = NULL;
	call->writable = false;
	call->arg = call->bytes;
	if (!command->run)
		return -ENOTTY;
	if (get_user(size, (u32 __user *)arg))
		return -EFAULT;
	if (size < command->size)
		return -EMSGSIZE;
	if (size > PAGE_SIZE)
		return -E2BIG;
	error = copy_struct_from_user(call->arg, command->size, (void __user *)arg, size);
	if (error)
		return error;
	if (call->head.flags & ~command->flags)
		return -EOPNOTSUPP;
	if (!(command->needs & (RALLOC_CALL_HEAP | RALLOC_CALL_MEMBER)) && call->head.member)
		return -EOPNOTSUPP;
	return 0;
}

/* Returns @result, which is the command's, or -EFAULT. */
static __always_inline int ralloc_call_copy_out(struct ralloc_call *call,
						const struct ralloc_command *command,
						unsigned long arg, int result)
{
	if ((command->needs & RALLOC_CALL_OUT) &&
	    copy_to_user((void __user *)arg, call->arg, command->size))
		return -EFAULT;
	return result;
}

extern const struct ralloc_command ralloc_inspect_commands[RALLOC_IOC_GROUP];

#endif
