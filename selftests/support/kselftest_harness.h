/* SPDX-License-Identifier: MIT */
/* The kernel's harness, with a longer timeout for an emulated debug kernel on a busy host. */
#ifndef SELFTESTS_HARNESS_H
#define SELFTESTS_HARNESS_H

#pragma GCC system_header
#include_next <kselftest_harness.h>

#undef TEST_TIMEOUT_DEFAULT
#define TEST_TIMEOUT_DEFAULT	240

#endif
