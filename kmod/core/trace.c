// SPDX-License-Identifier: GPL-2.0-only
#include "core/tcache.h"

#define CREATE_TRACE_POINTS
#include "core/trace.h"
