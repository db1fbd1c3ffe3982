/* Bounded, UTF-8-aware string helpers. None allocates. Where a parameter may be NULL, it reads as "". */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>

enum {
    TEXT_ESCAPE = 0x1b
};

/* These four accept NULL. */
static inline bool text_is_empty(const char *text) {
    return text == NULL || *text == '\0';
}

bool text_equals(const char *left, const char *right);
bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);

/* The rest of `text` after `prefix`, or NULL when it does not start with it. */
const char *text_after(const char *text, const char *prefix);

/* These always terminate `out`, and cut between characters when it is too small. */
void text_copy(char *out, size_t size, const char *text);
void text_format(char *out, size_t size, const char *format, ...) __attribute__((format(printf, 3, 4)));
void text_vformat(char *out, size_t size, const char *format, va_list arguments)
    __attribute__((format(printf, 3, 0)));

/* Makes untrusted bytes safe for one line of a message, a JSON string or a terminal: drops terminal escape
 * sequences, turns control and direction-changing characters into spaces and invalid UTF-8 into U+FFFD, and
 * trims both ends. Text that does not fit ends in "...". Returns the length. `out` must not overlap
 * `bytes`. */
size_t text_sanitize(char *out, size_t size, const char *bytes, size_t length);

/* The length of the terminal escape sequence that starts at `bytes`; 0 when none does. */
size_t text_escape_length(const char *bytes, size_t length);

/* A whole decimal number within [minimum, maximum], with nothing around it. */
bool text_parse_integer(const char *text, long long minimum, long long maximum, long long *value);
