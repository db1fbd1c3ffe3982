/* Cuts a stream of JSON into objects that are parsed one at a time, so that memory is bounded by the largest
 * object and one bad object spoils no other. It only counts brackets and quotes; cJSON does the parsing. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/buffer.h"
#include "base/json.h"

/* With KUBE_OBJECT_LIMIT, the limits on one object. A parsed value takes some 100 bytes. */
enum {
    KUBE_VALUE_LIMIT = 100000,
    KUBE_DEPTH_LIMIT = 200,
};

enum kube_piece_kind {
    KUBE_PIECE_NONE,
    KUBE_PIECE_ITEM,     /* a line, or an element of `items` or of a bare array */
    KUBE_PIECE_DOCUMENT, /* a whole document, its `items` emptied */
};

/* Owns `json` and `outline`, until `kube_piece_free`. */
struct kube_piece {
    enum kube_piece_kind kind;
    cJSON *json;         /* NULL when it could not be read */
    cJSON *outline;      /* then, what outline.h could save of it; or NULL */
    const char *problem; /* static; why not */
    bool past_limit;     /* it may well be valid */
    char name[128];      /* of an unreadable object, as far as one can tell */
};

/* The text of one piece, as it gathers. */
struct kube_fragment {
    struct buffer text;
    size_t values;
    const char *broken_limit;
};

/* `{0}` reads documents, one after another; `{.lines = true}` reads a watch stream. */
struct kube_splitter {
    bool lines;
    bool in_string;
    bool escaped;
    bool in_items;
    size_t depth;
    size_t items_depth;
    size_t key_offset; /* in `document`, of the last string of the outermost object */
    struct kube_fragment item;
    struct kube_fragment document;
};

/* Reads up to the end of the next piece, if one ends in `bytes`, and returns how many bytes that took. */
size_t kube_splitter_feed(struct kube_splitter *splitter, const char *bytes, size_t length,
                          struct kube_piece *piece);
/* Frees what it holds and makes it ready for another stream. */
void kube_splitter_reset(struct kube_splitter *splitter);
void kube_piece_free(struct kube_piece *piece);
