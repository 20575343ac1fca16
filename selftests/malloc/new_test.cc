// SPDX-License-Identifier: MIT
// C++'s new and delete. kselftest_harness.h is not C++, so this prints its own TAP.
#include <cstdint>
#include <cstdio>
#include <malloc.h>
#include <new>

namespace {

int failures, handler_calls;

void check(bool passed, const char *name)
{
	std::printf("%s - %s\n", passed ? "ok" : "not ok", name);
	failures += !passed;
}

// ralloc rounds 40 bytes up to 48, and glibc does not.
void *ours(void *object, size_t align = 16)
{
	if (reinterpret_cast<uintptr_t>(object) % align ||
	    malloc_usable_size(object) != (align > 48 ? align : 48))
		failures++;
	return object;
}

bool every_form_pairs_up()
{
	constexpr std::align_val_t align{256};
	const size_t before = mallinfo2().uordblks;

	operator delete(ours(operator new(40)));
	operator delete[](ours(operator new[](40)));
	operator delete(ours(operator new(40)), 40);
	operator delete[](ours(operator new[](40)), 40);
	operator delete(ours(operator new(40, std::nothrow)), std::nothrow);
	operator delete[](ours(operator new[](40, std::nothrow)), std::nothrow);
	operator delete(ours(operator new(40, align), 256), align);
	operator delete[](ours(operator new[](40, align), 256), align);
	operator delete(ours(operator new(40, align), 256), 40, align);
	operator delete[](ours(operator new[](40, align), 256), 40, align);
	operator delete(ours(operator new(40, align, std::nothrow), 256), align, std::nothrow);
	operator delete[](ours(operator new[](40, align, std::nothrow), 256), align, std::nothrow);
	return !failures && mallinfo2().uordblks == before;
}

template <typename... Align> bool handles_and_throws(Align... align)
{
	handler_calls = 0;
	std::set_new_handler([] {
		if (++handler_calls == 2)
			std::set_new_handler(nullptr);
	});
	try {
		operator delete[](operator new[](SIZE_MAX / 4, align...), align...);
	} catch (const std::bad_alloc &) {
		return handler_calls == 2 && !operator new(SIZE_MAX / 4, align..., std::nothrow);
	}
	return false;
}

} // namespace

int main()
{
	check(every_form_pairs_up(), "every form of new and delete");
	check(handles_and_throws(), "a failing new runs the handler, then throws");
	check(handles_and_throws(std::align_val_t{64}), "so does an aligned one");
	return failures;
}
