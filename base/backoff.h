/* Jitter and exponential backoff, so that a fleet that failed together does not retry together. */
#pragma once

/* Uniform in [0, 1). Not for secrets. */
double backoff_random(void);

/* The wait after `failures` failures in a row (from 1): `first`, doubling up to `longest`, less up to a
 * half. */
double backoff_delay(unsigned failures, double first, double longest);
