/* A server on the test's own event loop that gives canned replies in turn, and keeps the requests. Criterion
 * runs each test in a process of its own, so there is one such server at most. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum {
    SCRIPTED_LIMIT = 32
};

struct scripted_server {
    char origin[64]; /* http://127.0.0.1:PORT */
    unsigned port;
    char requests[SCRIPTED_LIMIT][4096];
    size_t request_count;
    size_t connection_count;
    bool repeats_last_reply; /* for every further request, each of which is kept in place of the last */
};

extern struct scripted_server scripted;

void scripted_listen(void);
void scripted_listen_unix(const char *path);
/* Queues a reply; each of `headers` ends in CRLF. A request for which none is left is met with silence. */
void scripted_reply(int status, const char *headers, const char *body);
void scripted_reply_raw(const char *text);
/* A success whose body is filled up to `size` bytes with spaces. */
void scripted_reply_padded(const char *body, size_t size);
/* Closes the listening socket and every connection. */
void scripted_stop(void);
/* Runs the loop until `*done`, and fails the test if that takes half a minute. */
void scripted_run_until(const bool *done);
