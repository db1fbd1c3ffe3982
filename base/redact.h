/* Keeps secrets out of everything that we write. A secret is a value that was registered, or text with the
 * shape of one: a GitHub token, a JWT, a URL's credentials, a long run of base64, or the value after a name
 * such as "token" or "password". The registry is process-wide, as the log is. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/bytes.h"

#define REDACT_MASK "***"

enum {
    REDACT_SHORTEST_BASE64 = 60
};

/* Keeps a copy of each line of `secret`. Lines under six bytes are passed over: they would mask plain
 * words. */
void redact_add(const char *secret);
/* Registers the values of variables with secret-looking names, and the passwords in proxy variables. */
void redact_add_environment(char *const *environment);
/* Forgets all registered values. */
void redact_reset(void);

/* False for a line that leaves a state of 0 as it is: neither a key's header nor a full line of one. */
static inline bool redact_may_start_key(const char *line, size_t length) {
    return (length > 0 && line[length - 1] == '-') ||
           (length >= REDACT_SHORTEST_BASE64 &&
            bytes_find(line + length - REDACT_SHORTEST_BASE64, REDACT_SHORTEST_BASE64, ' ') == NULL);
}

/* A private key's last line is too short to be told by its shape, so this looks at the lines in order.
 * `*state` starts at 0 and belongs to one stream. True for a line that must be left out. */
bool redact_continues_key(size_t *state, const char *line);

/* `text_sanitize` with every secret masked. Masking comes before the cut, so no part of a secret is left at
 * the end. Reads the first 8 KiB of `text`. `out` may be `text`. */
void redact_copy(char *out, size_t size, const char *text);
