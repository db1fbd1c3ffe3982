/* What the two halves of base/redact share: the registered secrets, and the names that secrets go by. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct redact_secret {
    struct redact_secret *next;
    size_t length;
    char text[]; /* not terminated */
};

/* The list belongs to the registry. NULL when it is empty. */
const struct redact_secret *redact_secrets(void);

/* Of the first `length` bytes of `name`, in any case. */
bool redact_name_ends_with(const char *name, size_t length, const char *word);
bool redact_name_is_secret(const char *name, size_t length);
