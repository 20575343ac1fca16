/* SPDX-License-Identifier: MIT */
/* Hashing, comparing and copying byte strings. 32-bit and 64-bit members hash alike. */
#ifndef RALLOC_SHARED_HASHMAP_KEY_H
#define RALLOC_SHARED_HASHMAP_KEY_H

#include <stdint.h>
#include <string.h>

#include "common/compiler.h"

/* 2^64 divided by the golden ratio. */
#define HASH_MULTIPLIER	UINT64_C(0x9e3779b97f4a7c15)

static __always_inline uint64_t read_u64(const char *bytes)
{
	uint64_t value;

	memcpy(&value, bytes, sizeof(value));
	return value;
}

static __always_inline uint64_t read_u32(const char *bytes)
{
	uint32_t value;

	memcpy(&value, bytes, sizeof(value));
	return value;
}

/* The exclusive or of the two halves of the 128-bit product. */
static __always_inline uint64_t multiply_fold(uint64_t a, uint64_t b)
{
#ifdef __SIZEOF_INT128__
	__uint128_t product = (__uint128_t)a * b;

	return product ^ product >> 64;
#else
	uint64_t a_low = (uint32_t)a, b_low = (uint32_t)b;
	uint64_t middle = (a >> 32) * b_low + (a_low * b_low >> 32);
	uint64_t carry = ((uint32_t)middle + a_low * (b >> 32)) >> 32;

	return a * b ^ ((a >> 32) * (b >> 32) + (middle >> 32) + carry);
#endif
}

/* Two words, which may overlap, cover a key of this size. */
static __always_inline bool is_two_word_size(size_t size)
{
	return size - 8 <= 8;
}

/* @seeds are random, so that a client who chooses keys cannot choose their collisions. */
static __always_inline uint64_t hash_key(const uint64_t *seeds, const char *key, size_t size)
{
	uint64_t state = seeds[1], first = 0, last = 0;

	if (likely(is_two_word_size(size))) {
		first = read_u64(key);
		last = read_u64(key + size - 8);
	} else if (size > 16) {
		for (const char *block = key; block < key + size - 16; block += 16)
			state = multiply_fold(read_u64(block) ^ seeds[0],
					      read_u64(block + 8) ^ state);
		first = read_u64(key + size - 16);
		last = read_u64(key + size - 8);
	} else if (size >= 4) {
		first = read_u32(key);
		last = read_u32(key + size - 4);
	} else if (size) {
		first = (uint8_t)key[0] << 16 | (uint8_t)key[size / 2] << 8 |
			(uint8_t)key[size - 1];
	}
	return multiply_fold(multiply_fold(first ^ seeds[0], last ^ state) + size, HASH_MULTIPLIER);
}

static __always_inline bool is_equal(const char *a, const char *b, size_t size)
{
	if (likely(is_two_word_size(size)))
		return read_u64(a) == read_u64(b) &&
		       read_u64(a + size - 8) == read_u64(b + size - 8);
	return !size || !memcmp(a, b, size);
}

/* @size is from @block_size to twice that. */
static __always_inline void copy_two_blocks(char *to, const char *from, size_t size,
					    size_t block_size)
{
	memcpy(to, from, block_size);
	memcpy(to + size - block_size, from + size - block_size, block_size);
}

/* memcpy(), without the call for the common sizes. @from may be NULL if @size is zero. */
static __always_inline void copy_bytes(char *to, const char *from, size_t size)
{
	if (size > 32 && likely(size <= 128)) {
		if (size > 64)
			copy_two_blocks(to, from, size, 64);
		else
			copy_two_blocks(to, from, size, 32);
	} else if (is_two_word_size(size)) {
		copy_two_blocks(to, from, size, 8);
	} else if (size - 16 <= 16) {
		copy_two_blocks(to, from, size, 16);
	} else if (size) {
		memcpy(to, from, size);
	}
}

#endif
