#include "base/log_lossy.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <unistd.h>

#include "base/log.h"

enum {
    PATIENCE_MILLISECONDS = 250
};

/* O_NONBLOCK would change the descriptor for everyone who shares it. */
static bool has_room(int milliseconds) {
    int ready = 0;
    do
        ready = poll(&(struct pollfd){.fd = STDERR_FILENO, .events = POLLOUT}, 1, milliseconds);
    while (ready < 0 && errno == EINTR);
    return ready > 0;
}

/* False when the reader has stalled. A pipe that polls as writable has room for PIPE_BUF bytes. */
static bool write_line(const char *line, size_t length) {
    for (size_t done = 0; done < length;) {
        if (!has_room(PATIENCE_MILLISECONDS))
            return false;
        ssize_t count =
            write(STDERR_FILENO, line + done, length - done < PIPE_BUF ? length - done : PIPE_BUF);
        if (count <= 0)
            break;
        done += (size_t)count;
    }
    return true;
}

static void offer_line(void *context, const char *line, size_t length) {
    unsigned long *dropped = context;
    if (*dropped > 0 && has_room(0)) {
        unsigned long count = *dropped;
        *dropped = 0;
        log_warning("%lu lines of this log were dropped, as nothing was reading it", count);
    }
    if (*dropped > 0 || !write_line(line, length))
        ++*dropped;
}

void log_lossy_enable(void) {
    static unsigned long dropped;
    log_set_sink(offer_line, &dropped);
}
