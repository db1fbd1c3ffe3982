/* Lets a test sit out minutes of backoff at once, by moving the monotonic clock of its whole process. */
#pragma once

/* Runs the default loop while that many seconds pass. What is under way on loopback gets many turns in
 * each. */
void fast_clock_run_for(int seconds);
