#include "k8s/client/outline.h"

#include <string.h>

#include "base/json.h"
#include "base/text.h"

enum {
    MEMBER_VALUE_LIMIT = 10000
};

/* One member of an object, as text. */
struct member {
    const char *key; /* from its opening quote */
    const char *value;
    const char *end; /* the comma or brace after the value, or the end of the text */
    size_t values;
};

static const char *const metadata_keys[] = {
    "name",       "namespace",       "uid",    "resourceVersion", "creationTimestamp", "deletionTimestamp",
    "finalizers", "ownerReferences", "labels", "annotations",
};

static const char *skip_space(const char *text) {
    return text + strspn(text, " \t\r\n");
}

/* From the opening quote to just past the closing one. */
static const char *skip_string(const char *text) {
    for (text++; *text != '\0' && *text != '"'; text++)
        text += *text == '\\' && text[1] != '\0' ? 1 : 0;
    return *text == '"' ? text + 1 : text;
}

/* `text` is at the brace or comma before the member. */
static bool read_member(const char *text, struct member *member) {
    *member = (struct member){.key = skip_space(text + 1)};
    text = *member->key == '"' ? skip_space(skip_string(member->key)) : "";
    if (*text != ':')
        return false;
    text = member->value = skip_space(text + 1);
    for (size_t depth = 0; *text != '\0' && (depth > 0 || strchr(",]}", *text) == NULL);) {
        depth += strchr("[{", *text) != NULL ? 1 : 0;
        depth -= strchr("]}", *text) != NULL ? 1 : 0;
        member->values += strchr("[{,", *text) != NULL ? 1 : 0;
        text = *text == '"' ? skip_string(text) : text + 1;
    }
    member->end = text;
    return true;
}

static bool find_member(const char *object, const char *key, struct member *member) {
    bool more = *object == '{' && read_member(object, member);
    while (more && !text_starts_with(text_after(member->key + 1, key), "\""))
        more = *member->end == ',' && read_member(member->end, member);
    return more;
}

static void copy_member(const char *object, const char *key, cJSON *outline, const char *path) {
    struct member member;
    if (!find_member(object, key, &member) || member.values > MEMBER_VALUE_LIMIT)
        return;
    cJSON *value = cJSON_ParseWithLength(member.value, (size_t)(member.end - member.value));
    if (value != NULL && !cJSON_AddItemToObject(json_make_object(outline, path), key, value))
        cJSON_Delete(value);
}

cJSON *kube_outline(const char *text) {
    cJSON *outline = cJSON_CreateObject();
    const char *object = skip_space(text);
    struct member member;
    bool is_event = find_member(object, "object", &member);
    if (is_event) {
        copy_member(object, "type", outline, "");
        object = member.value;
    }
    if (find_member(object, "metadata", &member)) {
        for (size_t index = 0; index < ARRAY_LENGTH(metadata_keys); index++)
            copy_member(member.value, metadata_keys[index], outline,
                        is_event ? "object.metadata" : "metadata");
    }
    if (cJSON_GetArraySize(outline) == 0)
        json_cleanup(&outline);
    return outline;
}
