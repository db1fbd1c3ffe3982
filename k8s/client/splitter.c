#include "k8s/client/splitter.h"

#include <string.h>

#include "base/text.h"
#include "k8s/client/client.h"
#include "k8s/client/outline.h"

enum {
    KEPT_CAPACITY = 64 << 10 /* a larger buffer is given back after its object */
};

static const char white_space[] = " \t\r\n";

static bool is_blank(const struct kube_fragment *fragment) {
    return fragment->broken_limit == NULL &&
           strspn(buffer_text(&fragment->text), white_space) == fragment->text.length;
}

static struct kube_fragment *current(struct kube_splitter *splitter) {
    return splitter->lines || splitter->in_items ? &splitter->item : &splitter->document;
}

/* Text is kept past the other limits too, since the object's name may be in the very piece that broke one. */
static void gather(struct kube_fragment *fragment, const char *bytes, size_t length) {
    size_t room = KUBE_OBJECT_LIMIT - fragment->text.length;
    buffer_append(&fragment->text, bytes, length < room ? length : room);
    if (length > room)
        fragment->broken_limit = "it is larger than the limit of 4 MiB";
}

static void salvage(const char *text, struct kube_piece *piece) {
    piece->outline = kube_outline(text);
    const cJSON *watched = json_get(piece->outline, "object");
    const char *name = json_text(watched != NULL ? watched : piece->outline, "metadata.name");
    if (text_sanitize(piece->name, sizeof piece->name, name, strlen(name)) == 0)
        text_copy(piece->name, sizeof piece->name, "an object");
}

static void emit(struct kube_fragment *fragment, enum kube_piece_kind kind, struct kube_piece *piece) {
    if (!is_blank(fragment)) {
        const char *text = buffer_text(&fragment->text);
        piece->kind = kind;
        piece->problem = fragment->text.failed ? "memory ran out" : fragment->broken_limit;
        piece->past_limit = piece->problem != NULL;
        if (!piece->past_limit)
            piece->json = cJSON_ParseWithLengthOpts(text, fragment->text.length + 1, NULL, true);
        if (!piece->past_limit && piece->json == NULL)
            piece->problem = "it is not valid JSON";
        if (piece->json == NULL)
            salvage(text, piece);
    }
    if (fragment->text.capacity > KEPT_CAPACITY)
        buffer_free(&fragment->text);
    buffer_clear(&fragment->text);
    *fragment = (struct kube_fragment){.text = fragment->text};
}

static void count_value(struct kube_splitter *splitter) {
    struct kube_fragment *fragment = current(splitter);
    if (++fragment->values > KUBE_VALUE_LIMIT)
        fragment->broken_limit = "it holds more than the limit of 100,000 values";
    else if (splitter->depth > KUBE_DEPTH_LIMIT)
        fragment->broken_limit = "it is nested deeper than the limit of 200 levels";
}

/* What a byte means for the piece that is gathering. */
enum mark {
    MARK_NONE,
    MARK_KEY,       /* a string of the outermost object begins */
    MARK_ARRAY,     /* an array begins that may hold the items */
    MARK_ITEM_END,  /* the byte belongs to no piece */
    MARK_ITEMS_END, /* the byte belongs to the document */
    MARK_DOCUMENT_END,
};

static enum mark scan_structure(struct kube_splitter *splitter, char byte) {
    bool outer = !splitter->lines && !splitter->in_items;
    bool between_items = splitter->in_items && splitter->depth == splitter->items_depth;
    switch (byte) {
    case '"':
        splitter->in_string = true;
        return outer && splitter->depth == 1 ? MARK_KEY : MARK_NONE;
    case '{':
    case '[':
        splitter->depth++;
        count_value(splitter);
        return outer && byte == '[' && splitter->depth <= 2 ? MARK_ARRAY : MARK_NONE;
    case '}':
    case ']':
        splitter->depth -= splitter->depth > 0 ? 1 : 0;
        if (between_items)
            return MARK_ITEMS_END;
        return outer && splitter->depth == 0 ? MARK_DOCUMENT_END : MARK_NONE;
    case ',':
        if (between_items)
            return MARK_ITEM_END;
        count_value(splitter);
        return MARK_NONE;
    default:
        return MARK_NONE;
    }
}

static enum mark scan(struct kube_splitter *splitter, char byte) {
    /* JSON has no raw newline in a string, so a watch stream finds its feet again at the next one. */
    if (byte == '\n' && splitter->lines) {
        splitter->in_string = splitter->escaped = false;
        splitter->depth = 0;
        return MARK_ITEM_END;
    }
    if (!splitter->in_string)
        return scan_structure(splitter, byte);
    splitter->in_string = splitter->escaped || byte != '"';
    splitter->escaped = !splitter->escaped && byte == '\\';
    return MARK_NONE;
}

static bool array_holds_items(const struct kube_splitter *splitter) {
    const struct buffer *text = &splitter->document.text;
    return splitter->depth == 1 || (splitter->key_offset < text->length &&
                                    text_starts_with(text->data + splitter->key_offset, "\"items\""));
}

/* Returns how many bytes were used: none when `byte` must be scanned again. */
static size_t act(struct kube_splitter *splitter, enum mark mark, const char *byte,
                  struct kube_piece *piece) {
    switch (mark) {
    case MARK_KEY:
        splitter->key_offset = splitter->document.text.length;
        gather(&splitter->document, byte, 1);
        break;
    case MARK_ARRAY:
        gather(&splitter->document, byte, 1);
        splitter->in_items = array_holds_items(splitter);
        splitter->items_depth = splitter->depth;
        break;
    case MARK_ITEM_END:
        emit(&splitter->item, KUBE_PIECE_ITEM, piece);
        break;
    case MARK_ITEMS_END:
        /* The bracket of a bare array ends the document too, which is a piece of its own. */
        emit(&splitter->item, KUBE_PIECE_ITEM, piece);
        splitter->in_items = false;
        splitter->depth++;
        return 0;
    case MARK_DOCUMENT_END:
        gather(&splitter->document, byte, 1);
        emit(&splitter->document, KUBE_PIECE_DOCUMENT, piece);
        break;
    case MARK_NONE:
        break;
    }
    return 1;
}

size_t kube_splitter_feed(struct kube_splitter *splitter, const char *bytes, size_t length,
                          struct kube_piece *piece) {
    *piece = (struct kube_piece){0};
    size_t used = 0;
    while (used < length && piece->kind == KUBE_PIECE_NONE) {
        size_t start = used;
        enum mark mark = MARK_NONE;
        while (used < length && (mark = scan(splitter, bytes[used])) == MARK_NONE)
            used++;
        gather(current(splitter), bytes + start, used - start);
        if (mark != MARK_NONE)
            used += act(splitter, mark, bytes + used, piece);
    }
    return used;
}

void kube_splitter_reset(struct kube_splitter *splitter) {
    buffer_free(&splitter->item.text);
    buffer_free(&splitter->document.text);
    *splitter = (struct kube_splitter){.lines = splitter->lines};
}

void kube_piece_free(struct kube_piece *piece) {
    json_cleanup(&piece->json);
    json_cleanup(&piece->outline);
}
