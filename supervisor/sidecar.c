#include "supervisor/sidecar.h"

static void on_stop(void *context, int signal) {
    (void)signal;
    monitor_send(context, &(struct lifecycle_event){.kind = LIFECYCLE_STOP_REQUESTED});
}

void sidecar_main(const struct monitor_settings *settings) {
    static struct monitor monitor;
    if (monitor_start(&monitor, settings,
                      &(struct init_callbacks){.on_stop = on_stop, .context = &monitor})) {
        monitor_send(&monitor, &(struct lifecycle_event){.kind = LIFECYCLE_LAUNCHED});
        monitor_look_soon(&monitor);
        monitor_run(&monitor);
    }
    init_finish(&monitor.init);
}
