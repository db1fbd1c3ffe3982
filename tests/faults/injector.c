/* Faults that cannot be caused from outside a process. The linker's --wrap puts these functions between the
 * program and the C library, in test builds only. They obey the files in the folder $FAULTS:
 *
 *   allocation   a number, read at the start: that allocation fails
 *   famine       while it exists, every allocation fails
 *   tls-famine   if it exists at the start, every allocation for OpenSSL fails
 *   clock        seconds to add to the wall clock
 *
 * At exit, the number of allocations goes into `allocations`, and that of the failed ones into `failures`. */
#include <cjson/cJSON.h>
#include <errno.h>
#include <limits.h>
#include <openssl/crypto.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);
void *__real_realloc(void *pointer, size_t size);
int __real_clock_gettime(clockid_t clock, struct timespec *now);
int __real_CRYPTO_set_mem_functions(CRYPTO_malloc_fn allocate, CRYPTO_realloc_fn reallocate,
                                    CRYPTO_free_fn release);

static const char *folder;
static long doomed;
static atomic_long allocations;
static atomic_long failures;

static bool tls_famine;
static _Thread_local bool for_tls;
static CRYPTO_malloc_fn tls_allocate;
static CRYPTO_realloc_fn tls_reallocate;

static const char *path_of(const char *name, char path[static PATH_MAX]) {
    text_format(path, PATH_MAX, "%s/%s", folder, name);
    return path;
}

static long read_number(const char *name) {
    char path[PATH_MAX];
    char text[32] = "";
    int saved = errno;
    if (folder != NULL)
        file_read_start(path_of(name, path), text, sizeof text);
    errno = saved;
    return strtol(text, NULL, 10);
}

static void write_number(const char *name, long number) {
    char path[PATH_MAX];
    char text[32];
    text_format(text, sizeof text, "%ld", number);
    if (folder != NULL)
        file_write(path_of(name, path), text, strlen(text), NULL);
}

static bool exists(const char *name) {
    char path[PATH_MAX];
    return folder != NULL && access(path_of(name, path), F_OK) == 0;
}

__attribute__((constructor)) static void begin(void) {
    folder = getenv("FAULTS");
    doomed = read_number("allocation");
    tls_famine = exists("tls-famine");
    /* --wrap does not reach into a shared library. */
    cJSON_InitHooks(&(cJSON_Hooks){.malloc_fn = malloc, .free_fn = free});
}

__attribute__((destructor)) static void end(void) {
    write_number("allocations", allocations);
    write_number("failures", failures);
}

static bool is_due_to_fail(void) {
    if (for_tls && tls_famine)
        return true;
#ifdef __SANITIZE_ADDRESS__
    /* This build is too slow to fail each of OpenSSL's thousands in turn. */
    if (for_tls)
        return false;
#endif
    return ++allocations == doomed || (doomed == 0 && exists("famine"));
}

static bool fails(void) {
    int saved = errno;
    bool failing = is_due_to_fail();
    failures += failing ? 1 : 0;
    errno = failing ? ENOMEM : saved;
    return failing;
}

void *__wrap_malloc(size_t size) {
    return fails() ? NULL : __real_malloc(size);
}

void *__wrap_calloc(size_t count, size_t size) {
    return fails() ? NULL : __real_calloc(count, size);
}

void *__wrap_realloc(void *pointer, size_t size) {
    return size > 0 && fails() ? NULL : __real_realloc(pointer, size);
}

static void *allocate_for_tls(size_t size, const char *file, int line) {
    for_tls = true;
    void *pointer = tls_allocate(size, file, line);
    for_tls = false;
    return pointer;
}

static void *reallocate_for_tls(void *pointer, size_t size, const char *file, int line) {
    for_tls = true;
    pointer = tls_reallocate(pointer, size, file, line);
    for_tls = false;
    return pointer;
}

int __wrap_CRYPTO_set_mem_functions(CRYPTO_malloc_fn allocate, CRYPTO_realloc_fn reallocate,
                                    CRYPTO_free_fn release) {
    tls_allocate = allocate;
    tls_reallocate = reallocate;
    return __real_CRYPTO_set_mem_functions(allocate_for_tls, reallocate_for_tls, release);
}

int __wrap_clock_gettime(clockid_t clock, struct timespec *now) {
    int result = __real_clock_gettime(clock, now);
    if (clock == CLOCK_REALTIME)
        now->tv_sec += read_number("clock");
    return result;
}

/* libev reads the wall clock with this. time() is left alone, so that certificates stay valid. */
int __wrap_gettimeofday(struct timeval *now, void *zone) {
    (void)zone;
    struct timespec exact = {0};
    int result = __wrap_clock_gettime(CLOCK_REALTIME, &exact);
    *now = (struct timeval){.tv_sec = exact.tv_sec, .tv_usec = exact.tv_nsec / 1000};
    return result;
}
