// SPDX-License-Identifier: MIT
// A plugin whose new and delete are the C++ runtime's, which calls malloc() and free().
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <cxxabi.h>
#include <new>
#include <sstream>

#include "plugin.h"

void *exchange_blocks(void *host_block)
{
	constexpr std::align_val_t align{256};
	std::ostringstream stream;

	// The runtime allocates this string's buffer, and inline code frees it.
	stream << std::string(1000, 'x');
	if (stream.str().size() != 1000)
		return nullptr;
	std::free(abi::__cxa_demangle("_Znwm", nullptr, nullptr, nullptr));
	std::free(strdup("allocated by libc"));
	operator delete(operator new(40, align), align);
	operator delete(host_block);
	try {
		operator delete(operator new(SIZE_MAX / 4));
	} catch (const std::bad_alloc &) {
		return operator new(PLUGIN_BLOCK_SIZE);
	}
	return nullptr;
}
