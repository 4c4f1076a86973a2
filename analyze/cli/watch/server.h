/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Answers GET for a few fixed paths, one request at a time, on a thread of its own. Whatever
 * clients do, it keeps to a few connections and a small part of a CPU.
 */
#ifndef PERFREEL_ANALYZE_CLI_WATCH_SERVER_H
#define PERFREEL_ANALYZE_CLI_WATCH_SERVER_H

#include <netdb.h>
#include <stdio.h>

#include "format/base/error.h"

struct server;

struct server_address {
	char host[NI_MAXHOST];
	uint16_t port; /* 0 for any that is free */
};

struct server_route {
	const char *path;
	const char *content_type;
	/* Runs on the server's thread. Returns 0 or -errno, and then the client gets @err's text.
	 */
	int (*write)(void *context, FILE *out, struct error *err);
};

/* Parses "PORT", which is on loopback, "HOST:PORT" or "[IPV6]:PORT". */
int server_parse_address(const char *text, struct server_address *out, struct error *err);

/* Borrows @routes, which end with one that has no path. Sets the port that it listens on. */
int server_new(struct server_address *address, const struct server_route *routes, void *context,
	       struct server **out, struct error *err);
void server_free(struct server *server); /* accepts NULL */

#endif
