// SPDX-License-Identifier: GPL-2.0-only
/* Reports of bugs in the kernel heap's users. */
#include <linux/printk.h>
#include <linux/ratelimit.h>

#include "kernel/report.h"

void (*ralloc_report_hook)(const char *message);

/* Returns false if reports are being throttled, and this one was dropped. */
bool ralloc_report(const char *format, ...)
{
	static DEFINE_RATELIMIT_STATE(limit, DEFAULT_RATELIMIT_INTERVAL, DEFAULT_RATELIMIT_BURST);
	void (*hook)(const char *message) = READ_ONCE(ralloc_report_hook);
	char message[160];
	va_list args;

	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);

	if (hook) {
		hook(message);
		return true;
	}
	if (!__ratelimit(&limit))
		return false;
	pr_err("%s\n", message);
	dump_stack();
	return true;
}

/* Add a recorded stack to a report that was not dropped. */
void ralloc_report_stack(const char *title, depot_stack_handle_t stack)
{
	void (*hook)(const char *message) = READ_ONCE(ralloc_report_hook);
	char frames[400];

	if (!IS_ENABLED(CONFIG_STACKDEPOT) || !stack)
		return;
	if (hook) {
		stack_depot_snprint(stack, frames, sizeof(frames), 0);
		hook(title);
		hook(frames);
	} else {
		pr_err("%s\n", title);
		stack_depot_print(stack);
	}
}

/* @error is one of ralloc_class_free()'s. */
bool ralloc_report_bad_free(const char *cache, const void *obj, int error)
{
	return ralloc_report("%s: %s %p, ignored", cache,
			     error == -EALREADY ? "double free of" :
			     error == -EINVAL ? "free of interior pointer" :
			     "free of foreign pointer", obj);
}
