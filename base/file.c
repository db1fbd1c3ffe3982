#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

/* A job can put a FIFO or a terminal where we expect a file. */
enum {
    OPEN_FLAGS = O_CLOEXEC | O_NOCTTY | O_NONBLOCK
};

bool file_read_descriptor(int descriptor, const char *name, size_t limit, struct buffer *out,
                          struct error *error) {
    char chunk[8192];
    for (size_t total = 0;;) {
        ssize_t count = read(descriptor, chunk, sizeof chunk);
        if (count < 0 && errno == EINTR)
            continue;
        if (count < 0)
            return error_from_errno(error, "cannot read %s", name);
        total += (size_t)count;
        if (total > limit)
            return error_set(error, EFBIG, "%s is larger than the limit of %zu bytes", name, limit);
        buffer_append(out, chunk, (size_t)count);
        if (out->failed)
            return error_set(error, ENOMEM, "cannot read %s: out of memory", name);
        if (count == 0)
            return true;
    }
}

bool file_read(const char *path, size_t limit, struct buffer *out, struct error *error) {
    CLEANUP_CLOSE int descriptor = open(path, O_RDONLY | OPEN_FLAGS);
    if (descriptor < 0)
        return error_from_errno(error, "cannot open %s", path);
    return file_read_descriptor(descriptor, path, limit, out, error);
}

long file_read_start(const char *path, char *out, size_t size) {
    CLEANUP_CLOSE int descriptor = open(path, O_RDONLY | OPEN_FLAGS);
    ssize_t count = descriptor >= 0 ? read(descriptor, out, size - 1) : -1;
    out[count > 0 ? count : 0] = '\0';
    return count;
}

bool file_write_all(int descriptor, const void *bytes, size_t length) {
    for (size_t done = 0; done < length;) {
        ssize_t count = write(descriptor, (const char *)bytes + done, length - done);
        if (count < 0 && errno != EINTR)
            return false;
        done += count > 0 ? (size_t)count : 0;
    }
    return true;
}

bool file_write(const char *path, const void *bytes, size_t length, struct error *error) {
    CLEANUP_CLOSE int descriptor = open(path, O_WRONLY | O_CREAT | OPEN_FLAGS, 0644);
    /* Cut afterwards, since O_TRUNC would give up the file's room on a full disk. A device cannot be cut. */
    if (descriptor < 0 || !file_write_all(descriptor, bytes, length) ||
        (ftruncate(descriptor, (off_t)length) != 0 && errno != EINVAL))
        return error_from_errno(error, "cannot write %s", path);
    return true;
}

void file_reserve(const char *path, size_t length) {
    CLEANUP_CLOSE int descriptor = open(path, O_WRONLY | OPEN_FLAGS);
    if (descriptor >= 0)
        (void)fallocate(descriptor, FALLOC_FL_KEEP_SIZE, 0, (off_t)length);
}

bool file_open_standard_descriptors(struct error *error) {
    for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; descriptor++) {
        /* NOLINTNEXTLINE(android-cloexec-open): a child inherits it */
        if (fcntl(descriptor, F_GETFD) < 0 && open("/dev/null", O_RDWR) < 0 && open("/", O_RDONLY) < 0)
            return error_from_errno(error, "cannot open /dev/null");
    }
    return true;
}
