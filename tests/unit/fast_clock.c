#include "tests/unit/fast_clock.h"

#include <ev.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static atomic_long skipped;

/* Takes the place of the C library's, for libev and libcurl too. */
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
int clock_gettime(clockid_t clock, struct timespec *now) {
    int result = (int)syscall(SYS_clock_gettime, clock, now);
    if (result == 0 && (clock == CLOCK_MONOTONIC || clock == CLOCK_MONOTONIC_RAW))
        now->tv_sec += skipped;
    return result;
}

void fast_clock_run_for(int seconds) {
    for (int second = 0; second < seconds; second++) {
        skipped++;
        for (int turn = 0; turn < 20; turn++)
            ev_run(EV_DEFAULT, EVRUN_NOWAIT);
    }
}
