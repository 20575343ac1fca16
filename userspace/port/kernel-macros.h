/* SPDX-License-Identifier: MIT */
/* Kernel macros that Coccinelle 1.1 cannot parse unless it is told their shape. */
#define __counted_by(member)
#define __must_hold(lock)
#define __maybe_unused
#define __net_init
#define __net_exit
#define guard(type) guard
#define scoped_guard(type, ...)
