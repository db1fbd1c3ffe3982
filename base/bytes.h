/* Byte searches for the output's hot path. musl's memchr goes a word at a time after a byte-wise start, which
 * is slow on lines of a hundred bytes. These compare sixteen at once. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the lowest set bit must be the first match");

enum {
    BYTES_BLOCK = 16,
    BYTES_STRIDE = 64
};

/* A bit for each byte of one block, set where it is `wanted`. */
static inline uint64_t bytes_match_block(const char *bytes, char wanted) {
    char __attribute__((vector_size(BYTES_BLOCK))) block;
    memcpy(&block, bytes, sizeof block);
#if defined(__SSE2__)
    return (unsigned)__builtin_ia32_pmovmskb128(block == wanted);
#else
    /* Each byte keeps a different bit, and the product adds them up in its highest. */
    typedef uint64_t halves __attribute__((vector_size(BYTES_BLOCK)));
    const uint64_t every_byte = 0x0101010101010101;
    halves bits = (halves)(block == wanted) & 0x8040201008040201;
    return bits[0] * every_byte >> 56 | bits[1] * every_byte >> 56 << 8;
#endif
}

/* The same for one stride, or for `length` bytes if that is less. */
static inline uint64_t bytes_match_stride(const char *bytes, size_t length, char wanted) {
    if (length >= BYTES_STRIDE)
        return bytes_match_block(bytes, wanted) | bytes_match_block(bytes + 16, wanted) << 16 |
               bytes_match_block(bytes + 32, wanted) << 32 | bytes_match_block(bytes + 48, wanted) << 48;
    uint64_t matches = 0;
    for (size_t index = 0; index < length; index++)
        matches |= (uint64_t)(bytes[index] == wanted) << index;
    return matches;
}

/* For a byte that is likely to be near. */
static inline const char *bytes_find(const char *bytes, size_t length, char wanted) {
    if (length < BYTES_BLOCK)
        return memchr(bytes, wanted, length);
    /* The last block overlaps the one before it, rather than leave a tail. */
    for (const char *last = bytes + length - BYTES_BLOCK;; bytes += BYTES_BLOCK) {
        bytes = bytes < last ? bytes : last;
        uint64_t matches = bytes_match_block(bytes, wanted);
        if (matches != 0)
            return bytes + __builtin_ctzll(matches);
        if (bytes == last)
            return NULL;
    }
}

/* Finds each `wanted` in turn. Set the first three members, and leave the rest zero. */
struct bytes_scan {
    const char *bytes;
    size_t length;
    char wanted;
    size_t compared;
    uint64_t matches; /* in the last stride that was compared, and not returned yet */
};

static inline const char *bytes_scan_next(struct bytes_scan *scan) {
    for (; scan->matches == 0; scan->compared += BYTES_STRIDE) {
        if (scan->compared >= scan->length)
            return NULL;
        scan->matches =
            bytes_match_stride(scan->bytes + scan->compared, scan->length - scan->compared, scan->wanted);
    }
    size_t offset = scan->compared - BYTES_STRIDE + (size_t)__builtin_ctzll(scan->matches);
    scan->matches &= scan->matches - 1;
    return scan->bytes + offset;
}
