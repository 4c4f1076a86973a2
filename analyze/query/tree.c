// SPDX-License-Identifier: Apache-2.0
#include "analyze/query/tree.h"

#include <assert.h>

struct tree_loader {
	struct tree *tree;
	struct summary *summary;
	struct tree_node *root;
	struct buf key;
};

/* The node of this kind, host and start of @path, or NULL. Leaves its key in the loader. */
static struct tree_node *find(struct tree_loader *loader, enum node_kind kind,
			      const struct host *host, const char *path, size_t path_size)
{
	struct buf *key = &loader->key;
	struct tree_node *node = NULL;

	buf_clear(key);
	say(key, "%d\n%s\n%.*s", kind, host ? host->name : "", (int)path_size, path);
	sql_check(&loader->summary->sql, key->failed ? -ENOMEM : 0);
	HASH_FIND(hh, loader->tree->by_key, said(key), key->size, node);
	return node;
}

/* The same, but makes it if need be. NULL on failure. */
static struct tree_node *obtain(struct tree_loader *loader, enum node_kind kind,
				const struct host *host, const char *path, size_t path_size)
{
	struct tree_node *node = find(loader, kind, host, path, path_size);
	struct tree *tree = loader->tree;
	struct buf *key = &loader->key;

	if (node)
		return node;
	node = key->failed ? NULL : calloc(1, sizeof(*node) + key->size);
	if (node) {
		*node = (struct tree_node){ .kind = kind,
					    .host = host,
					    .path = path,
					    .path_size = path_size,
					    .index = TREE_NONE,
					    .next = tree->made };
		tree->made = node;
		memcpy(node->key, key->data, key->size);
		HASH_ADD_KEYPTR(hh, tree->by_key, node->key, key->size, node);
	}
	sql_check(&loader->summary->sql, node && node->hh.tbl ? 0 : -ENOMEM);
	return loader->summary->sql.status ? NULL : node;
}

static void adopt(struct tree_node *parent, struct tree_node *child)
{
	if (child->parent)
		return;
	child->parent = parent;
	parent->only_child = parent->children++ ? NULL : child;
}

static bool has_threads(const struct row *row)
{
	uint64_t any = row_is_traced(row) || row->mentioned;

	for (int state = 0; state < THREAD_STATES; state++)
		any |= row->state_ns[state];
	return any;
}

/* Where the part of @path that starts at @at ends. */
static size_t part_end(const char *path, size_t at)
{
	return path[at] ? (size_t)(strchrnul(path + at + 1, '/') - path) : at;
}

static void add_culprit_row(struct tree_loader *loader, struct row *row)
{
	const char *path = row->name;
	struct tree_node *node;

	for (size_t end = 0; path[end];) {
		end = part_end(path, end);
		node = obtain(loader, NODE_CGROUP, row->host, path, end);
		if (node)
			node->partial = true;
	}
	node = row->mentioned ? obtain(loader, NODE_CULPRIT, row->host, path, strlen(path)) : NULL;
	if (node)
		node->row = row;
	loader->tree->of_rows[row->index] = node;
}

/* A parent that the selection splits is left out, since its sum would not be the parent's. */
static void add_selected_row(struct tree_loader *loader, struct row *row)
{
	struct tree_node *node = intmap_get(&loader->tree->of_hosts, (uintptr_t)row->host);
	struct tree_node *parent = node ?: loader->root;
	const char *path = row->name;
	size_t end = 0;

	do {
		end = part_end(path, end);
		node = obtain(loader, NODE_CGROUP, row->host, path, end);
		if (!node)
			return;
		if (!node->partial || !path[end])
			adopt(parent, node);
		parent = node->partial ? parent : node;
	} while (path[end]);
	node->row = row;
	loader->tree->of_rows[row->index] = node;
}

/* Gives a parent its row, for a label and counters, and any threads of that a node of their own. */
static void finish_parent(struct tree_loader *loader, struct row *row)
{
	struct tree_node *node = find(loader, NODE_CGROUP, row->host, row->name, strlen(row->name));
	struct tree_node *own;

	if (!node || !node->children || !row->selected)
		return;
	node->row = row;
	loader->tree->of_rows[row->index] = node;
	if (!has_threads(row))
		return;
	own = obtain(loader, NODE_OWN, row->host, row->name, strlen(row->name));
	if (!own)
		return;
	own->row = row;
	adopt(node, own);
	loader->tree->of_rows[row->index] = own;
}

static void give_room(struct tree_loader *loader, struct tree_node *node)
{
	struct tree *tree = loader->tree;
	struct sql *sql = &loader->summary->sql;

	if (!node || node->index != TREE_NONE)
		return;
	give_room(loader, node->parent);
	sql_check(sql, array_reserve(&tree->nodes, &tree->capacity, tree->count + 1));
	if (sql->status)
		return;
	if (node->kind == NODE_CGROUP && node->children)
		node->kind = NODE_PARENT;
	node->index = (uint32_t)tree->count;
	tree->nodes[tree->count++] = node;
}

static void add_hosts(struct tree_loader *loader)
{
	struct summary *summary = loader->summary;
	bool merged = summary->row_count && !summary->rows[0]->host;

	for (size_t i = 0; i < summary->row_count && summary->rows[i]->selected; i++)
		for (struct row_path *path = summary->rows[i]->paths; path; path = path->next) {
			struct tree_node *node = obtain(loader, NODE_HOST, path->host, "", 0);

			if (!node)
				return;
			if (!merged)
				adopt(loader->root, node);
			give_room(loader, node);
			sql_check(&summary->sql,
				  intmap_set(&loader->tree->of_hosts, (uintptr_t)path->host, node));
		}
}

/* A culprit needs a name as much as its victim needs figures. */
static void rank_rows(struct summary *summary)
{
	for (size_t i = 0; i < summary->row_count; i++)
		summary->rows[i]->mentioned = false;
	for (size_t i = 0; i < summary->row_count; i++) {
		struct row *row = summary->rows[i];

		row->rank += (double)row->total_ns + (double)row->max_censored_ns + row->matched;
		for (size_t j = 0; j < row->culprit_count; j++) {
			row->culprits[j].row->mentioned = true;
			row->culprits[j].row->rank += (double)row->culprits[j].wait_ns;
		}
	}
	summary_sort(summary);
}

static void add_rows(struct tree_loader *loader)
{
	struct summary *summary = loader->summary;

	if (summary->hosts.count > 1)
		add_hosts(loader);
	for (size_t i = 0; i < summary->row_count; i++)
		if (!summary->rows[i]->selected)
			add_culprit_row(loader, summary->rows[i]);
	for (size_t i = 0; i < summary->row_count; i++) {
		struct row *row = summary->rows[i];

		if (row->selected && (has_threads(row) || row->matched))
			add_selected_row(loader, row);
	}
	for (size_t i = 0; i < summary->row_count; i++)
		finish_parent(loader, summary->rows[i]);
}

void tree_load(struct tree *tree, struct summary *summary, size_t limit)
{
	struct tree_loader loader = { .tree = tree, .summary = summary };

	rank_rows(summary);
	tree->of_rows = calloc(summary->row_count + 1, sizeof(struct tree_node *));
	sql_check(&summary->sql, tree->of_rows ? 0 : -ENOMEM);
	loader.root = obtain(&loader, NODE_ALL, NULL, "", 0);
	give_room(&loader, loader.root);
	if (!summary->sql.status)
		add_rows(&loader);
	for (size_t i = 0; i < summary->row_count && !summary->sql.status; i++) {
		struct tree_node *node = tree->of_rows[i];

		if (tree->count < limit)
			give_room(&loader, node);
		tree->rows_left_out += node && node->index == TREE_NONE && node->parent;
	}
	for (size_t i = 0; i < tree->count; i++) {
		struct tree_node *node = tree->nodes[i];

		if (node->kind != NODE_PARENT ||
		    (node->only_child && node->only_child->index == TREE_NONE))
			node->only_child = NULL;
	}
	buf_done(&loader.key);
}

void tree_done(struct tree *tree)
{
	HASH_CLEAR(hh, tree->by_key);
	for (struct tree_node *node = tree->made, *next; node; node = next) {
		next = node->next;
		free(node);
	}
	intmap_done(&tree->of_hosts);
	free(tree->of_rows);
	free(tree->nodes);
}

uint32_t tree_index_of(const struct tree *tree, const struct row *row)
{
	return row && tree->of_rows[row->index] ? tree->of_rows[row->index]->index : TREE_NONE;
}

static const struct tree_node *nearest_with_room(const struct tree_node *node)
{
	while (node && node->index == TREE_NONE)
		node = node->parent;
	return node;
}

const struct tree_node *tree_home_of(const struct tree *tree, const struct row *row)
{
	return row->selected ? nearest_with_room(tree->of_rows[row->index]) : NULL;
}

const struct tree_node *tree_host(const struct tree *tree, const struct host *host)
{
	return intmap_get(&tree->of_hosts, (uintptr_t)host);
}

static bool is_below(const struct tree_node *node, const struct tree_node *ancestor)
{
	while (node && node != ancestor)
		node = node->parent;
	return node;
}

static int compare_culprits(const void *left, const void *right)
{
	const struct tree_culprit *a = left, *b = right;

	if (a->wait_ns != b->wait_ns)
		return a->wait_ns > b->wait_ns ? -1 : 1;
	return (a->index > b->index) - (a->index < b->index);
}

int tree_blame(const struct tree *tree, const struct tree_node *node, const struct sums *sums,
	       struct tree_blame *blame)
{
	memcpy(blame->cause_ns, sums->cause_ns, sizeof(blame->cause_ns));
	blame->count = 0;
	if (array_reserve(&blame->culprits, &blame->capacity, sums->culprits.count) < 0)
		return -ENOMEM;
	intmap_for_each(entry, &sums->culprits) {
		const struct tree_node *culprit = tree->of_rows[intmap_key(entry)];

		if (node && node->kind == NODE_PARENT && is_below(culprit, node)) {
			blame->cause_ns[CAUSE_NEIGHBOR] -= entry->value;
			blame->cause_ns[CAUSE_SELF] += entry->value;
		} else {
			blame->culprits[blame->count++] =
				(struct tree_culprit){ culprit ? culprit->index : TREE_NONE,
						       entry->value };
		}
	}
	assert(blame->count <= blame->capacity);
	if (blame->count)
		qsort(blame->culprits, blame->count, sizeof(*blame->culprits), compare_culprits);
	return 0;
}
