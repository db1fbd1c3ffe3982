#include "base/base64.h"

#include <openssl/evp.h>
#include <string.h>

enum {
    BATCH = 256 /* digits; a multiple of four */
};

static const char ALPHABET[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
static const char WHITE_SPACE[] = " \t\n\v\f\r";

static bool decode_batch(const unsigned char *digits, size_t count, size_t padding, struct buffer *out) {
    unsigned char bytes[BATCH / 4 * 3];
    if (count % 4 != 0 || EVP_DecodeBlock(bytes, digits, (int)count) < 0)
        return false;
    buffer_append(out, bytes, count / 4 * 3 - padding);
    return !out->failed;
}

bool base64_decode(const char *text, struct buffer *out) {
    unsigned char digits[BATCH] = {0};
    size_t count = 0;
    size_t padding = 0;
    if (*text != '\0')
        buffer_reserve(out, strlen(text) / 4 * 3);
    while (*(text += strspn(text, WHITE_SPACE)) != '\0') {
        /* OpenSSL reads "=" as a zero digit wherever it stands, and passes over "-". */
        bool pads = *text == '=';
        size_t run = pads ? 1 : strspn(text, ALPHABET);
        if (pads ? count % 4 < 2 : padding > 0 || run == 0)
            return false;
        padding += pads ? 1 : 0;
        for (const char *end = text + run; text < end;) {
            if (count == BATCH && !decode_batch(digits, count, 0, out))
                return false;
            count %= BATCH;
            size_t taken = (size_t)(end - text) < BATCH - count ? (size_t)(end - text) : BATCH - count;
            memcpy(digits + count, text, taken);
            count += taken;
            text += taken;
        }
    }
    return count == 0 || decode_batch(digits, count, padding, out);
}

void base64_encode_url(const void *bytes, size_t length, struct buffer *out) {
    for (size_t done = 0; done < length; done += 3) {
        size_t count = length - done < 3 ? length - done : 3;
        unsigned char group[5];
        EVP_EncodeBlock(group, (const unsigned char *)bytes + done, (int)count);
        for (size_t index = 0; index <= count; index++) {
            unsigned char digit = group[index] == '+' ? '-' : group[index] == '/' ? '_' : group[index];
            buffer_append(out, &digit, 1);
        }
    }
}
