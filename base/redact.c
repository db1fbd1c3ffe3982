#include "base/redact.h"

#include <ctype.h>
#include <openssl/evp.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/memory.h"
#include "base/text.h"

enum {
    INPUT_LIMIT = 8192,
    SHORTEST_SECRET = 6,
    /* This much of a long secret is enough to know it by, when a line wrapped or cut it. */
    FRAGMENT_LENGTH = 16,
    SHORTEST_TOKEN = 20,
    REGISTRATION_TOKEN_LENGTH = 29,
};

struct secret {
    struct secret *next;
    size_t length;
    char text[];
};

static struct secret *secrets;

static const char *const secret_words[] = {"token",     "secret",     "password",    "passwd",
                                           "jitconfig", "credential", "private_key", "privatekey",
                                           "api_key",   "apikey",     "access_key",  "authorization"};
static const char *const token_prefixes[] = {"ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "eyJ"};
static const char *const schemes[] = {"Bearer ", "Basic ", "RemoteAuth ", "token "};

static void add_line(const char *text, size_t length) {
    if (length < SHORTEST_SECRET)
        return;
    for (const struct secret *known = secrets; known != NULL; known = known->next) {
        if (known->length == length && memcmp(known->text, text, length) == 0)
            return;
    }
    struct secret *secret = malloc(sizeof *secret + length);
    if (secret == NULL)
        return;
    *secret = (struct secret){.next = secrets, .length = length};
    memcpy(secret->text, text, length);
    secrets = secret;
}

void redact_add(const char *secret) {
    while (!text_is_empty(secret)) {
        secret += strspn(secret, " \t\r\n");
        size_t length = strcspn(secret, "\r\n");
        add_line(secret, length);
        secret += length;
    }
}

void redact_reset(void) {
    while (secrets != NULL) {
        struct secret *next = secrets->next;
        free(secrets);
        secrets = next;
    }
}

static bool ends_with_word(const char *name, size_t length, const char *word) {
    size_t word_length = strlen(word);
    return length >= word_length && strncasecmp(name + length - word_length, word, word_length) == 0;
}

static bool ends_with_secret_word(const char *name, size_t length) {
    for (size_t index = 0; index < ARRAY_LENGTH(secret_words); index++) {
        if (ends_with_word(name, length, secret_words[index]))
            return true;
    }
    return false;
}

static bool is_secret_variable(const char *name, size_t length, const char *value) {
    static const char *const suffixes[] = {"_key", "_pat", "_pass", "_auth"};
    static const char *const locations[] = {"_file", "_path", "_dir", "_url", "_name"};
    if (strcasecmp(value, "false") == 0 || strcasecmp(value, "enabled") == 0 ||
        strcasecmp(value, "disabled") == 0)
        return false;
    for (size_t index = 0; index < ARRAY_LENGTH(locations); index++) {
        if (ends_with_word(name, length, locations[index]))
            return false;
    }
    for (size_t index = 0; index < ARRAY_LENGTH(suffixes); index++) {
        if (ends_with_word(name, length, suffixes[index]))
            return true;
    }
    for (size_t end = 1; end <= length; end++) {
        if (ends_with_secret_word(name, end))
            return true;
    }
    return false;
}

/* Tools print a login as written, percent-decoded, or in base64 as it is sent. */
static void add_url_password(const char *url) {
    const char *scheme = strstr(url, "://");
    const char *user = scheme != NULL ? scheme + strlen("://") : url;
    const char *end = strrchr(user, '@');
    const char *colon = end != NULL ? memchr(user, ':', (size_t)(end - user)) : NULL;
    if (colon == NULL)
        return;
    char login[384] = "";
    size_t length = 0;
    size_t password = 0;
    for (const char *next = user; next < end && length < sizeof login; next++) {
        password = next == colon ? length + 1 : password;
        if (*next == '%' && isxdigit((unsigned char)next[1]) && isxdigit((unsigned char)next[2])) {
            login[length++] = (char)strtol((char[]){next[1], next[2], '\0'}, NULL, 16);
            next += 2;
        } else {
            login[length++] = *next;
        }
    }
    unsigned char encoded[sizeof login / 3 * 4 + 1];
    add_line((char *)encoded, (size_t)EVP_EncodeBlock(encoded, (unsigned char *)login, (int)length));
    add_line(colon + 1, (size_t)(end - colon - 1));
    password = length - password < SHORTEST_SECRET ? 0 : password;
    add_line(login + password, length - password);
}

void redact_add_environment(char *const *environment) {
    for (; *environment != NULL; environment++) {
        const char *name = *environment;
        size_t length = strcspn(name, "=");
        if (name[length] == '\0')
            continue;
        if (is_secret_variable(name, length, name + length + 1))
            redact_add(name + length + 1);
        else if (ends_with_word(name, length, "_proxy"))
            add_url_password(name + length + 1);
    }
}

/* The text under examination, with a flag for each byte that belongs to a secret. */
struct scan {
    const char *text;
    bool *hidden;
    size_t length;
};

static void hide(struct scan *scan, size_t start, size_t length) {
    memset(scan->hidden + start, true, length);
}

static void hide_registered(struct scan *scan) {
    for (const struct secret *secret = secrets; secret != NULL; secret = secret->next) {
        size_t window = secret->length < FRAGMENT_LENGTH ? secret->length : FRAGMENT_LENGTH;
        for (size_t start = 0; start + window <= scan->length; start++) {
            if (memmem(secret->text, secret->length, scan->text + start, window) != NULL)
                hide(scan, start, window);
        }
    }
}

static size_t run_length(const char *text, const char *punctuation) {
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) ||
           (text[length] != '\0' && strchr(punctuation, text[length])))
        length++;
    return length;
}

static size_t count(const char *text, size_t length, int (*is_kind)(int)) {
    size_t found = 0;
    for (size_t index = 0; index < length; index++)
        found += is_kind((unsigned char)text[index]) ? 1 : 0;
    return found;
}

/* The length of the token, or of the piece of a key, that starts a word at `text`; else 0. */
static size_t token_length(const char *text) {
    for (size_t index = 0; index < ARRAY_LENGTH(token_prefixes); index++) {
        if (text_starts_with(text, token_prefixes[index]) && run_length(text, "_-.+/=") >= SHORTEST_TOKEN)
            return run_length(text, "_-.+/=");
    }
    size_t length = run_length(text, "");
    if (length == REGISTRATION_TOKEN_LENGTH && *text == 'A' && count(text, length, islower) == 0)
        return length;
    /* Base64 is about two fifths capitals; paths and digests have few. */
    length = run_length(text, "+/=");
    return length >= REDACT_SHORTEST_BASE64 && count(text, length, isupper) * 5 >= length ? length : 0;
}

static void hide_tokens(struct scan *scan) {
    for (size_t index = 0; index < scan->length;) {
        size_t length = token_length(scan->text + index);
        hide(scan, index, length);
        if (length == 0)
            length = run_length(scan->text + index, "");
        index += length > 0 ? length : 1;
    }
}

static void hide_url_credentials(struct scan *scan) {
    for (const char *next = scan->text; (next = strstr(next, "://")) != NULL;) {
        next += strlen("://");
        const char *end = memrchr(next, '@', strcspn(next, " /"));
        if (end != NULL)
            hide(scan, (size_t)(next - scan->text), (size_t)(end - next));
    }
}

static void hide_value(struct scan *scan, size_t start) {
    const char *text = scan->text;
    for (size_t index = 0; index < ARRAY_LENGTH(schemes); index++) {
        if (strncasecmp(text + start, schemes[index], strlen(schemes[index])) == 0)
            start += strlen(schemes[index]);
    }
    if (text[start] == '"' || text[start] == '\'')
        hide(scan, start + 1, strcspn(text + start + 1, (char[]){text[start], '\0'}));
    else
        hide(scan, start, strcspn(text + start, " \"'&"));
}

/* "token: expired" is prose, while "token: 4f9c..." gives a value. */
static bool is_plain_word(const char *text) {
    size_t length = strcspn(text, " ,.;:");
    return length < FRAGMENT_LENGTH && count(text, length, isalpha) == length;
}

/* NAME=VALUE, "name": "value", Name: value and --name value, where the name ends in a secret word. */
static void hide_named_values(struct scan *scan) {
    const char *text = scan->text;
    for (size_t start = 0; start < scan->length; start++) {
        size_t end = start + run_length(text + start, "_-");
        if (ends_with_secret_word(text + start, end - start)) {
            bool quoted = text[end] == '"' || text[end] == '\'';
            size_t separator = end + (quoted ? 1 : 0);
            size_t value = separator + (text[separator] != '\0' ? 1 + strspn(text + separator + 1, " ") : 0);
            bool header = ends_with_word(text, end, "authorization") || ends_with_word(text, end, "password");
            if (text[separator] == '=' || (text[separator] == ' ' && text_starts_with(text + start, "--")) ||
                (text[separator] == ':' && (quoted || header || !is_plain_word(text + value))))
                hide_value(scan, value);
        }
        start = end;
    }
}

static void hide_bare_credentials(struct scan *scan) {
    for (size_t index = 0; index < ARRAY_LENGTH(schemes); index++) {
        for (const char *next = scan->text; (next = strstr(next, schemes[index])) != NULL;) {
            next += strlen(schemes[index]);
            size_t length = run_length(next, "+/=_-.");
            if (*next != '/' && length >= FRAGMENT_LENGTH && count(next, length, isdigit) > 0)
                hide(scan, (size_t)(next - scan->text), length);
        }
    }
}

/* The state is one more than the column at which the key's lines start, as a tool may prefix each. */
bool redact_continues_key(size_t *state, const char *line) {
    size_t length = strlen(line);
    size_t column = *state - 1;
    if (*state > 0 && column < length && column + run_length(line + column, "+/=") == length)
        return true;
    *state = 0;
    if (!redact_may_start_key(line, length))
        return false;
    const char *space = memrchr(line, ' ', length);
    const char *word = space != NULL ? space + 1 : line;
    const char *header = strstr(line, "-----BEGIN ");
    if (header != NULL && strstr(header, "PRIVATE KEY") != NULL)
        *state = (size_t)(header - line) + 1;
    else if (strlen(word) >= REDACT_SHORTEST_BASE64 && token_length(word) == strlen(word))
        *state = (size_t)(word - line) + 1;
    return false;
}

static void hide_private_key(struct scan *scan) {
    const char *header = strstr(scan->text, "PRIVATE KEY-----");
    if (header == NULL)
        return;
    size_t start = (size_t)(header - scan->text) + strlen("PRIVATE KEY-----");
    const char *footer = strstr(scan->text + start, "-----END");
    hide(scan, start, (footer != NULL ? (size_t)(footer - scan->text) : scan->length) - start);
}

static size_t room_to_triple(size_t length) {
    return length < INPUT_LIMIT / 3 ? 3 * length + 1 : INPUT_LIMIT;
}

void redact_copy(char *out, size_t size, const char *text) {
    /* Sized to the text, since each page of stack costs a fault. Either step may make three bytes of one. */
    char clean[room_to_triple(strlen(text))];
    /* Sanitized first: an escape sequence in the middle of a secret would otherwise disguise it. */
    struct scan scan = {.text = clean, .length = text_sanitize(clean, sizeof clean, text, strlen(text))};
    bool hidden[scan.length + 1];
    scan.hidden = memset(hidden, false, sizeof hidden);
    hide_registered(&scan);
    hide_tokens(&scan);
    hide_url_credentials(&scan);
    hide_named_values(&scan);
    hide_bare_credentials(&scan);
    hide_private_key(&scan);

    char masked[room_to_triple(scan.length)];
    size_t length = 0;
    for (size_t index = 0; index < scan.length && length + sizeof REDACT_MASK <= sizeof masked; index++) {
        if (!scan.hidden[index]) {
            masked[length++] = scan.text[index];
        } else if (index == 0 || !scan.hidden[index - 1]) {
            memcpy(masked + length, REDACT_MASK, sizeof REDACT_MASK);
            length += strlen(REDACT_MASK);
        }
    }
    text_sanitize(out, size, masked, length);
}
