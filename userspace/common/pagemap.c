// SPDX-License-Identifier: MIT
#include "pagemap.h"

#if !defined(__x86_64__) && !defined(__i386__)
unsigned int ralloc_page_shift;

unsigned int ralloc_find_page_shift(void)
{
	unsigned int shift = __builtin_ctz(getpagesize());

	store_relaxed(ralloc_page_shift, shift);
	return shift;
}
#endif
