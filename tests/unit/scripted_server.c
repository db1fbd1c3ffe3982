#include "tests/unit/scripted_server.h"

#include <arpa/inet.h>
#include <criterion/criterion.h>
#include <errno.h>
#include <ev.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/text.h"

struct connection {
    ev_io watcher;
    ev_io writer;
    char pending[4096];
    const char *unsent;
};

struct scripted_server scripted;

static ev_io listener;
static struct connection connections[SCRIPTED_LIMIT];
static char *replies[SCRIPTED_LIMIT];
static size_t reply_count;

static void close_watcher(ev_io *watcher) {
    if (!ev_is_active(watcher))
        return;
    ev_io_stop(EV_DEFAULT, watcher);
    close(watcher->fd);
}

static void close_connection(struct connection *connection) {
    ev_io_stop(EV_DEFAULT, &connection->writer);
    close_watcher(&connection->watcher);
}

/* The client is on this same loop, so a long reply must not block. */
static void on_writable(struct ev_loop *loop, ev_io *writer, int events) {
    (void)events;
    struct connection *connection = writer->data;
    ssize_t count = send(writer->fd, connection->unsent, strnlen(connection->unsent, 1 << 16),
                         MSG_NOSIGNAL | MSG_DONTWAIT);
    connection->unsent += count > 0 ? count : 0;
    if (*connection->unsent == '\0' || (count < 0 && errno != EAGAIN))
        ev_io_stop(loop, writer);
    else
        ev_io_start(loop, writer);
}

static void on_readable(struct ev_loop *loop, ev_io *watcher, int events) {
    (void)events;
    struct connection *connection = watcher->data;
    size_t length = strlen(connection->pending);
    ssize_t count = read(watcher->fd, connection->pending + length, sizeof connection->pending - length - 1);
    if (count <= 0) {
        close_connection(connection);
        return;
    }
    if (strstr(connection->pending, "\r\n\r\n") == NULL)
        return;
    size_t turn = scripted.request_count++;
    if (scripted.repeats_last_reply && turn >= reply_count)
        turn = reply_count - 1;
    cr_assert_lt(turn, SCRIPTED_LIMIT);
    text_copy(scripted.requests[turn], sizeof scripted.requests[turn], connection->pending);
    memset(connection->pending, 0, sizeof connection->pending);
    connection->unsent = replies[turn] != NULL ? replies[turn] : "";
    on_writable(loop, &connection->writer, EV_WRITE);
}

static void on_connection(struct ev_loop *loop, ev_io *watcher, int events) {
    (void)events;
    cr_assert_lt(scripted.connection_count, SCRIPTED_LIMIT);
    struct connection *connection = &connections[scripted.connection_count++];
    ev_io_init(&connection->watcher, on_readable, accept(watcher->fd, NULL, NULL), EV_READ);
    ev_io_init(&connection->writer, on_writable, connection->watcher.fd, EV_WRITE);
    connection->watcher.data = connection->writer.data = connection;
    ev_io_start(loop, &connection->watcher);
}

static int listen_at(const struct sockaddr *address, socklen_t length) {
    int descriptor = socket(address->sa_family, SOCK_STREAM, 0);
    cr_assert(descriptor >= 0 && bind(descriptor, address, length) == 0 && listen(descriptor, 16) == 0);
    ev_io_init(&listener, on_connection, descriptor, EV_READ);
    ev_io_start(EV_DEFAULT, &listener);
    return descriptor;
}

void scripted_listen(void) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t length = sizeof address;
    int descriptor = listen_at((struct sockaddr *)&address, length);
    cr_assert_eq(getsockname(descriptor, (struct sockaddr *)&address, &length), 0);
    scripted.port = ntohs(address.sin_port);
    text_format(scripted.origin, sizeof scripted.origin, "http://127.0.0.1:%u", scripted.port);
}

void scripted_listen_unix(const char *path) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    text_copy(address.sun_path, sizeof address.sun_path, path);
    if (*path == '@')
        address.sun_path[0] = '\0';
    listen_at((struct sockaddr *)&address,
              (socklen_t)(offsetof(struct sockaddr_un, sun_path) + strlen(path)));
}

void scripted_reply_raw(const char *text) {
    cr_assert_lt(reply_count, SCRIPTED_LIMIT);
    replies[reply_count++] = memory_must_copy(text);
}

void scripted_reply(int status, const char *headers, const char *body) {
    CLEANUP_BUFFER struct buffer text = {0};
    buffer_append_format(&text, "HTTP/1.1 %d Scripted\r\nContent-Length: %zu\r\n%s\r\n%s", status,
                         strlen(body), headers, body);
    scripted_reply_raw(text.data);
}

void scripted_reply_padded(const char *body, size_t size) {
    CLEANUP_BUFFER struct buffer padded = {0};
    buffer_append_format(&padded, "%-*s", (int)size, body);
    scripted_reply(200, "", padded.data);
}

void scripted_stop(void) {
    close_watcher(&listener);
    for (size_t index = 0; index < scripted.connection_count; index++)
        close_connection(&connections[index]);
}

static void on_deadline(struct ev_loop *loop, ev_timer *timer, int events) {
    (void)loop, (void)timer, (void)events;
    cr_assert_fail("the callback never came");
}

void scripted_run_until(const bool *done) {
    ev_timer deadline;
    ev_timer_init(&deadline, on_deadline, 30, 0);
    ev_timer_start(EV_DEFAULT, &deadline);
    while (!*done)
        ev_run(EV_DEFAULT, EVRUN_ONCE);
    ev_timer_stop(EV_DEFAULT, &deadline);
}
