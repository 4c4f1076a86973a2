// SPDX-License-Identifier: Apache-2.0
#include "analyze/cli/watch/server.h"

#include <assert.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/http.h>
#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <unistd.h>

#include "analyze/cli/now.h"

#define LOOPBACK "127.0.0.1"
#define TIMEOUT_S 10
#define MAX_HEADER_BYTES 8192
#define MAX_CONNECTIONS 8 /* each may hold an answer of megabytes */

/* Past a burst, it rests so that it takes at most this part of a CPU. */
#define CPU_PART 20
#define BURST_CPU_NS SECONDS(1)

struct server {
	const struct server_route *routes;
	void *context;
	struct event_base *base;
	struct evhttp *http;
	struct bufferevent *connections[MAX_CONNECTIONS]; /* the oldest first */
	size_t connection_count;
	int stop_fd;
	pthread_t thread;
	bool running;
};

int server_parse_address(const char *text, struct server_address *out, struct error *err)
{
	const char *colon = strrchr(text, ':'), *digits = colon ? colon + 1 : text;
	const char *host = colon ? text : LOOPBACK;
	size_t length = colon ? (size_t)(colon - text) : strlen(LOOPBACK);
	unsigned long port = strtoul(digits, NULL, 10);

	if (length > 2 && host[0] == '[' && host[length - 1] == ']') {
		host++;
		length -= 2;
	}
	if (!*digits || digits[strspn(digits, "0123456789")] || port > UINT16_MAX || !length ||
	    length >= sizeof(out->host))
		return error_set(err, -EINVAL,
				 "'%s' is not PORT or ADDR:PORT, such as 9877 or 0.0.0.0:9877",
				 text);
	snprintf(out->host, sizeof(out->host), "%.*s", (int)length, host);
	out->port = (uint16_t)port;
	return 0;
}

static void reply(struct evhttp_request *request, int status, const char *content_type,
		  const char *body, size_t size)
{
	if (evhttp_add_header(evhttp_request_get_output_headers(request), "Content-Type",
			      content_type) ||
	    evbuffer_add(evhttp_request_get_output_buffer(request), body, size))
		evhttp_send_error(request, HTTP_INTERNAL, NULL);
	else
		evhttp_send_reply(request, status, NULL, NULL);
}

static void refuse(struct evhttp_request *request, int status, const char *text)
{
	reply(request, status, "text/plain; charset=utf-8", text, strlen(text));
}

static void serve(struct server *server, const struct server_route *route,
		  struct evhttp_request *request)
{
	char *body = NULL;
	struct error err;
	size_t size;
	FILE *out = open_memstream(&body, &size);
	int ret = out ? route->write(server->context, out, &err) : error_nomem(&err);

	if (out && (ferror(out) | fclose(out)) && !ret)
		ret = error_nomem(&err);
	if (ret < 0)
		refuse(request, HTTP_SERVUNAVAIL, err.text);
	else
		reply(request, HTTP_OK, route->content_type, body, size);
	free(body);
}

static void route_request(struct evhttp_request *request, void *arg)
{
	const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request));
	struct server *server = arg;
	const struct server_route *route = server->routes;

	while (route->path && (!path || strcmp(route->path, path) != 0))
		route++;
	if (route->path)
		serve(server, route, request);
	else
		refuse(request, HTTP_NOTFOUND, "not found; see 'perfreel watch --help'\n");
}

static void stop(evutil_socket_t fd, short what, void *base)
{
	(void)fd;
	(void)what;
	event_base_loopbreak(base);
}

/* evhttp does not tell when it is done with a connection, but it takes its callbacks away. */
static void release_closed(struct server *server)
{
	size_t kept = 0;

	array_for_each(connection, server->connections, server->connection_count) {
		bufferevent_event_cb on_event;

		bufferevent_getcb(*connection, NULL, NULL, &on_event, NULL);
		if (on_event)
			server->connections[kept++] = *connection;
		else
			bufferevent_decref(*connection);
	}
	server->connection_count = kept;
}

/* The oldest makes room, so that clients which only hold on cannot keep a scraper out. */
static struct bufferevent *admit(struct event_base *base, void *arg)
{
	struct bufferevent *connection = bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE);
	struct server *server = arg;

	release_closed(server);
	if (server->connection_count == MAX_CONNECTIONS) {
		bufferevent_trigger_event(server->connections[0],
					  BEV_EVENT_READING | BEV_EVENT_TIMEOUT, 0);
		release_closed(server);
	}
	assert(server->connection_count < MAX_CONNECTIONS);
	if (!connection)
		return NULL;
	/* evhttp goes on reading while an answer waits to be taken. */
	bufferevent_setwatermark(connection, EV_READ, 0, 2 * (size_t)MAX_HEADER_BYTES);
	bufferevent_incref(connection);
	server->connections[server->connection_count++] = connection;
	return connection;
}

static void *run(void *arg)
{
	struct server *server = arg;
	struct pollfd stop_request = { .fd = server->stop_fd, .events = POLLIN };
	int64_t rested_ns = 0, used_ns = 0; /* by when it has made up for the CPU that it used */

	while (!event_base_loop(server->base, EVLOOP_ONCE) && !event_base_got_break(server->base)) {
		int64_t at_ns = now_ns(CLOCK_MONOTONIC), before_ns = used_ns, rest_ms;

		release_closed(server);
		used_ns = now_ns(CLOCK_THREAD_CPUTIME_ID);
		rested_ns = MAX(rested_ns, at_ns) + (used_ns - before_ns) * CPU_PART;
		rest_ms = (rested_ns - at_ns - BURST_CPU_NS * CPU_PART) / (int64_t)NS_PER_MS;
		if (rest_ms > 0)
			poll(&stop_request, 1, (int)rest_ms);
	}
	return NULL;
}

static int listen_on(struct server *server, struct server_address *address, struct error *err)
{
	struct evhttp_bound_socket *bound;
	struct sockaddr_in6 name = { 0 }; /* the port of IPv4 is in the same place */
	socklen_t size = sizeof(name);

	errno = EADDRNOTAVAIL; /* for a name that does not resolve */
	bound = evhttp_bind_socket_with_handle(server->http, address->host, address->port);
	if (!bound ||
	    getsockname(evhttp_bound_socket_get_fd(bound), (struct sockaddr *)&name, &size))
		return error_from_errno(err,
					"cannot listen on %s port %u; choose another with --listen",
					address->host, address->port);
	address->port = ntohs(name.sin6_port);
	return 0;
}

static int start(struct server *server, struct server_address *address, struct error *err)
{
	int ret;

	server->stop_fd = eventfd(0, EFD_CLOEXEC);
	if (server->stop_fd < 0 || !(server->base = event_base_new()) ||
	    !(server->http = evhttp_new(server->base)) ||
	    event_base_once(server->base, server->stop_fd, EV_READ, stop, server->base, NULL))
		return error_from_errno(err, "cannot start the server");
	evhttp_set_allowed_methods(server->http, EVHTTP_REQ_GET);
	evhttp_set_max_headers_size(server->http, MAX_HEADER_BYTES);
	evhttp_set_max_body_size(server->http, 0);
	evhttp_set_timeout(server->http, TIMEOUT_S);
	evhttp_set_bevcb(server->http, admit, server);
	evhttp_set_gencb(server->http, route_request, server);
	ret = listen_on(server, address, err);
	if (ret < 0)
		return ret;
	ret = -pthread_create(&server->thread, NULL, run, server);
	server->running = !ret;
	return ret < 0 ? error_from_code(err, ret, "cannot start a thread") : 0;
}

int server_new(struct server_address *address, const struct server_route *routes, void *context,
	       struct server **out, struct error *err)
{
	struct server *server = calloc(1, sizeof(*server));
	int ret;

	if (!server)
		return error_nomem(err);
	server->routes = routes;
	server->context = context;
	ret = start(server, address, err);
	if (ret < 0)
		server_free(server);
	else
		*out = server;
	return ret;
}

void server_free(struct server *server)
{
	if (!server)
		return;
	if (server->running) {
		eventfd_write(server->stop_fd, 1);
		pthread_join(server->thread, NULL);
	}
	if (server->http)
		evhttp_free(server->http);
	release_closed(server);
	if (server->base)
		event_base_free(server->base);
	if (server->stop_fd >= 0)
		close(server->stop_fd);
	free(server);
}
