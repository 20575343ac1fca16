// SPDX-License-Identifier: MIT
#include <ctype.h>
#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

#include "cli.h"
#include "text.h"

static const char units[] = "KMGT";

/* As 64M, 64m, 64MiB, 64 MB or 1.5G. Every unit is a power of 1024. */
size_t parse_size(const char *option_name, const char *text)
{
	char *rest;
	double value = strtod(text, &rest);
	const char *unit;

	rest += strspn(rest, " ");
	unit = *rest ? strchr(units, toupper((unsigned char)*rest)) : NULL;
	if (unit) {
		value *= (double)(1ULL << 10 * (unit - units + 1));
		rest += strncasecmp(rest + 1, "ib", 2) ? 1 + !strcasecmp(rest + 1, "i") : 2;
	}
	if (!isdigit((unsigned char)*text) || (*rest && strcasecmp(rest, "b") != 0) || value < 1)
		errx(STATUS_USAGE, "%s takes a size above zero in K, M, G or T, such as 64M, not '%s'",
		     option_name, printable(text));
	return value < (double)SIZE_MAX ? (size_t)value : SIZE_MAX;
}

unsigned long parse_number(const char *option_name, const char *text, int base,
			   unsigned long min_value, unsigned long max_value)
{
	char *rest;
	unsigned long value = strtoul(text, &rest, base);

	if (!isdigit((unsigned char)*text) || *rest || value < min_value || value > max_value)
		errx(STATUS_USAGE, base == 8 ? "%s takes an octal number from %lo to %lo, not '%s'" :
					       "%s takes a whole number from %lu to %lu, not '%s'",
		     option_name, min_value, max_value, printable(text));
	return value;
}

double parse_seconds(const char *option_name, const char *text)
{
	char *rest;
	double value = strtod(text, &rest);

	if (!strcmp(rest, "ms"))
		value /= 1000;
	else if (*rest && strcmp(rest, "s") != 0)
		value = 0;
	if (!(value >= 0.01 && value <= 86400))
		errx(STATUS_USAGE, "%s takes seconds from 0.01 to 86400, not '%s'", option_name,
		     printable(text));
	return value;
}

const char *format_size(uint64_t bytes)
{
	static char text[24];
	double value = (double)bytes / 1024;
	size_t unit = 0;

	if (args.bytes || bytes < 1024) {
		snprintf(text, sizeof(text), "%" PRIu64, bytes);
		return text;
	}
	for (; value >= 1023.5 && units[unit + 1]; unit++)
		value /= 1024;
	snprintf(text, sizeof(text), "%.*f%c", value < 99.95 && value != (int)value, value,
		 units[unit]);
	return text;
}

/*
 * Whether the locale would print @code as nothing or as a space, or let it reorder
 * other text: Unicode's format characters, default ignorables and other spaces.
 */
static bool is_invisible(uint32_t code)
{
	static const uint32_t ranges[][2] = {
		{ 0x00a0, 0x00a0 }, { 0x00ad, 0x00ad }, { 0x034f, 0x034f }, { 0x0600, 0x0605 },
		{ 0x061c, 0x061c }, { 0x06dd, 0x06dd }, { 0x070f, 0x070f }, { 0x0890, 0x0891 },
		{ 0x08e2, 0x08e2 }, { 0x115f, 0x1160 }, { 0x1680, 0x1680 }, { 0x17b4, 0x17b5 },
		{ 0x180b, 0x180f }, { 0x2000, 0x200f }, { 0x2028, 0x202f }, { 0x205f, 0x206f },
		{ 0x2800, 0x2800 }, { 0x3000, 0x3000 }, { 0x3164, 0x3164 }, { 0xfe00, 0xfe0f },
		{ 0xfeff, 0xfeff }, { 0xffa0, 0xffa0 }, { 0xfff0, 0xfffc }, { 0x110bd, 0x110bd },
		{ 0x110cd, 0x110cd }, { 0x13430, 0x1343f }, { 0x1bca0, 0x1bca3 },
		{ 0x1d173, 0x1d17a }, { 0xe0000, 0xe0fff },
	};

	for (size_t i = 0; i < ARRAY_SIZE(ranges) && code >= ranges[i][0]; i++)
		if (code <= ranges[i][1])
			return true;
	return false;
}

/* Whether the character @wide at @text could make one name look like another. */
static bool needs_escape(wchar_t wide, const char *text, bool is_first)
{
	if (wide == L'\\')
		return text[1] == 'x' && isxdigit((unsigned char)text[2]) &&
		       isxdigit((unsigned char)text[3]);
	/* JSON's quotes show where a name starts and ends. */
	if (wide == L' ')
		return !args.json && (is_first || !text[1]);
	return !iswprint(wide) || is_invisible(wide);
}

/* @text, with \xNN for each byte that is not part of a visible character in this locale. */
const char *printable(const char *text)
{
	static char *result;
	size_t left = strlen(text), length;
	char *out;

	free(result);
	result = malloc(4 * left + 1);
	if (!result)
		err(STATUS_FAILED, NULL);

	for (out = result; left; text += length, left -= length) {
		mbstate_t state = {};
		wchar_t wide;

		length = mbrtowc(&wide, text, left, &state);
		if (length <= left && !needs_escape(wide, text, out == result)) {
			out = mempcpy(out, text, length);
		} else {
			out += sprintf(out, "\\x%02x", (unsigned char)*text);
			length = 1;
		}
	}
	*out = '\0';
	return result;
}
