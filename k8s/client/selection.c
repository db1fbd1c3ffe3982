#include "k8s/client/selection.h"

#include <stdlib.h>

#include "base/text.h"

struct kube_selection kube_selection_copy(const struct kube_selection *selection) {
    struct kube_selection copy = *selection;
    copy.namespace = memory_must_copy(selection->namespace);
    copy.labels = memory_must_copy(selection->labels);
    copy.fields = memory_must_copy(selection->fields);
    return copy;
}

void kube_selection_free(struct kube_selection *copy) {
    free((char *)copy->namespace);
    free((char *)copy->labels);
    free((char *)copy->fields);
}

struct kube_call kube_selection_call(const struct kube_selection *selection, struct buffer *query) {
    kube_query_add(query, "labelSelector", selection->labels);
    kube_query_add(query, "fieldSelector", selection->fields);
    return (struct kube_call){
        .verb = KUBE_GET,
        .target = {.resource = selection->resource, .namespace = selection->namespace},
        .query = memory_must(query->failed ? NULL : query->data),
    };
}

const char *kube_selection_describe(const struct kube_selection *selection, char *out, size_t size) {
    bool everywhere = text_is_empty(selection->namespace);
    text_format(out, size, "%s%s%s", selection->resource->plural, everywhere ? "" : " in ",
                everywhere ? "" : selection->namespace);
    return out;
}
