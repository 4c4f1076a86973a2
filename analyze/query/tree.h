/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A summary's rows as a tree of hosts, parents and cgroups, of bounded size. A row that finds no
 * room counts in its nearest ancestor that did, so the sum of every node is exact.
 */
#ifndef PERFREEL_ANALYZE_QUERY_TREE_H
#define PERFREEL_ANALYZE_QUERY_TREE_H

#include "analyze/query/sums.h"

#define TREE_NONE UINT32_MAX

enum node_kind {
	NODE_ALL,
	NODE_HOST, /* has no parent where rows span hosts */
	NODE_PARENT,
	NODE_CGROUP,
	NODE_OWN,     /* the threads directly in a parent */
	NODE_CULPRIT, /* a row that is not selected: it has a name, and no parent or figures */
};

struct tree_node {
	enum node_kind kind;
	struct tree_node *parent;
	const struct host *host; /* NULL for all */
	struct row *row;	 /* of this name, or NULL */
	const char *path;	 /* of which the first @path_size bytes are its own */
	size_t path_size;
	uint32_t index; /* in tree.nodes, or TREE_NONE if it found no room */
	uint32_t children;
	struct tree_node *only_child; /* if that has the same figures */
	bool partial;		      /* the selection lacks some of its rows */
	struct tree_node *next;	      /* of all that were made */
	UT_hash_handle hh;
	char key[];
};

/* Starts zeroed. */
struct tree {
	struct tree_node **nodes; /* a parent before its children; the first is NODE_ALL */
	size_t count, capacity;
	size_t rows_left_out;
	struct tree_node **of_rows; /* by a row's index; NULL for one without figures */
	struct intmap of_hosts;	    /* by the address of a struct host, if there are several */
	struct tree_node *by_key, *made;
};

/*
 * Gives room to the rows with the highest rank, in up to about @limit nodes. It reorders the rows,
 * which must then keep their order. Failures go to summary->sql.
 */
void tree_load(struct tree *tree, struct summary *summary, size_t limit);
void tree_done(struct tree *tree);

/* The index of the node that has just @row's threads, or TREE_NONE. */
uint32_t tree_index_of(const struct tree *tree, const struct row *row);
/* The node in which @row counts, or NULL. */
const struct tree_node *tree_home_of(const struct tree *tree, const struct row *row);
const struct tree_node *tree_host(const struct tree *tree, const struct host *host);

struct tree_culprit {
	uint32_t index; /* of its node, or TREE_NONE */
	uint64_t wait_ns;
};

/* Starts zeroed. */
struct tree_blame {
	uint64_t cause_ns[CAUSES];
	struct tree_culprit *culprits; /* the worst first */
	size_t count, capacity;
};

/*
 * Replaces @blame by that of @sums as @node sees it: a parent's descendants are not its neighbors.
 * @node may be NULL. Returns 0 or -ENOMEM.
 */
int tree_blame(const struct tree *tree, const struct tree_node *node, const struct sums *sums,
	       struct tree_blame *blame);

#endif
