/* SPDX-License-Identifier: MIT */
/* C23's checked arithmetic, for GCC 12. See keywords.h. */
#ifndef RALLOC_C2X_STDCKDINT_H
#define RALLOC_C2X_STDCKDINT_H

#define ckd_add(result, a, b)	__builtin_add_overflow(a, b, result)
#define ckd_mul(result, a, b)	__builtin_mul_overflow(a, b, result)

#endif
