/* Whole-file reads and writes. Descriptors are close-on-exec. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/buffer.h"
#include "base/error.h"

/* Appends the file to `out`. More than `limit` bytes is an error (EFBIG). Never waits for a FIFO's writer. */
bool file_read(const char *path, size_t limit, struct buffer *out, struct error *error);
/* The same, from an open descriptor; `name` is for the error message. */
bool file_read_descriptor(int descriptor, const char *name, size_t limit, struct buffer *out,
                          struct error *error);
/* The start of a small file, such as one in /proc, as a string, without allocating. Returns its length or
 * -1. */
long file_read_start(const char *path, char *out, size_t size);

/* Replaces the contents in place, since the kubelet bind-mounts the termination log. */
bool file_write(const char *path, const void *bytes, size_t length, struct error *error);
/* Sets room aside, where the file exists and its file system can, so that a later write survives a full
 * disk. */
void file_reserve(const char *path, size_t length);
/* Sets errno on failure. */
bool file_write_all(int descriptor, const void *bytes, size_t length);

/* Opens /dev/null on each of 0, 1 and 2 that is closed. Otherwise a pipe or a socket of ours would take the
 * number, and with it our log lines or a child's output. */
bool file_open_standard_descriptors(struct error *error);
