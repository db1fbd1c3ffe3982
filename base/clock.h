/* The two clocks, in seconds, and the API server's timestamps. Deadlines use the monotonic clock. */
#pragma once

#include <stdbool.h>

enum {
    CLOCK_TEXT_SIZE = sizeof "2006-01-02T15:04:05Z"
};

double clock_monotonic(void);
double clock_wall(void);

/* RFC 3339 in UTC, to the second. */
void clock_format(double wall, char out[static CLOCK_TEXT_SIZE]);
/* RFC 3339, with an optional fraction and any offset. NULL is refused. */
bool clock_parse(const char *text, double *wall);
