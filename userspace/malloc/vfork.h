/* SPDX-License-Identifier: MIT */
/* Keeping a child that runs on its parent's TLS off the stacks; see vfork.c. */
#ifndef RALLOC_MALLOC_VFORK_H
#define RALLOC_MALLOC_VFORK_H

/* Whether such a child may be running on this thread's TLS. */
extern thread_local bool is_tls_shared;

void try_end_tls_sharing(void);

#endif
