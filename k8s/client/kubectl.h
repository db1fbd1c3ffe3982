/* For k8s/client only: the user's kubectl, run as a proxy on a private Unix socket. It does the logging in,
 * so we parse no kubeconfig. It dies with us, and what it or a login plugin prints goes to our stderr. Exits
 * when memory runs out. */
#pragma once

#include <ev.h>

#include "base/error.h"

struct kubectl;

/* Waits until the proxy listens. `kubeconfig` and `context` may be NULL or "". The caller frees the
 * result. */
struct kubectl *kubectl_start(struct ev_loop *loop, const char *kubeconfig, const char *context,
                              struct error *error);
/* Accepts NULL. */
void kubectl_free(struct kubectl *kubectl);

/* The path to connect to, valid until the next call. If the proxy has died, waits for a new one. */
const char *kubectl_socket(struct kubectl *kubectl, struct error *error);
/* The context's namespace, or "". */
const char *kubectl_namespace(const struct kubectl *kubectl);
