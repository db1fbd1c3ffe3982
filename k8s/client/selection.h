/* Which objects a list or a watch is about. */
#pragma once

#include "k8s/client/client.h"

/* The functions that take one copy its strings; `resource` must outlive them. */
struct kube_selection {
    const struct kube_resource *resource;
    const char *namespace; /* NULL or "": all */
    const char *labels;    /* a label selector, or NULL */
    const char *fields;    /* a field selector, or NULL */
};

/* The copy owns its strings, until `kube_selection_free`. Exits when memory runs out. */
struct kube_selection kube_selection_copy(const struct kube_selection *selection);
void kube_selection_free(struct kube_selection *copy);

/* Adds the selectors to `query`, and returns a GET that borrows from both arguments. */
struct kube_call kube_selection_call(const struct kube_selection *selection, struct buffer *query);
/* For messages: "pods", or "pods in NAMESPACE". Returns `out`. */
const char *kube_selection_describe(const struct kube_selection *selection, char *out, size_t size);
#define KUBE_SELECTION_TEXT(selection) kube_selection_describe((selection), (char[160]){0}, 160)
