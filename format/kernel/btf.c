// SPDX-License-Identifier: Apache-2.0
#include "format/kernel/btf.h"

#include <linux/btf.h>

#include "format/base/buf.h"

/* What follows a type of each kind: so many bytes once, and so many for each member. */
static const struct {
	uint8_t once;
	uint8_t each;
} tails[] = {
	[BTF_KIND_INT] = { sizeof(uint32_t), 0 },
	[BTF_KIND_ARRAY] = { sizeof(struct btf_array), 0 },
	[BTF_KIND_STRUCT] = { 0, sizeof(struct btf_member) },
	[BTF_KIND_UNION] = { 0, sizeof(struct btf_member) },
	[BTF_KIND_ENUM] = { 0, sizeof(struct btf_enum) },
	[BTF_KIND_FUNC_PROTO] = { 0, sizeof(struct btf_param) },
	[BTF_KIND_VAR] = { sizeof(struct btf_var), 0 },
	[BTF_KIND_DATASEC] = { 0, sizeof(struct btf_var_secinfo) },
	[BTF_KIND_DECL_TAG] = { sizeof(struct btf_decl_tag), 0 },
	[BTF_KIND_ENUM64] = { 0, sizeof(struct btf_enum64) },
};

struct btf_sections {
	struct cursor types;
	struct cursor names;
};

static bool is_named(const struct btf_sections *btf, const struct btf_type *type, const char *name)
{
	size_t size = strlen(name) + 1;

	return (uint64_t)type->name_off + size <= cursor_left(&btf->names) &&
	       !memcmp(btf->names.at + type->name_off, name, size);
}

/* Returns the first type of @kind called @name and sets *@id, or NULL. */
static const struct btf_type *find_type(const struct btf_sections *btf, unsigned int kind,
					const char *name, uint32_t *id)
{
	struct cursor in = btf->types;
	const struct btf_type *type;

	for (*id = 1; (type = cursor_take(&in, sizeof(*type))); ++*id) {
		unsigned int its_kind = BTF_INFO_KIND(type->info);

		if (its_kind >= ARRAY_SIZE(tails) ||
		    !cursor_take(&in, tails[its_kind].once + (size_t)tails[its_kind].each *
								     BTF_INFO_VLEN(type->info)))
			break;
		if (its_kind == kind && is_named(btf, type, name))
			return type;
	}
	return NULL;
}

int btf_find_percpu(const void *data, size_t size, struct btf_variable *variables, size_t count)
{
	const struct btf_header *header = data;
	const struct btf_var_secinfo *places;
	const struct btf_type *section;
	struct btf_sections btf;
	uint32_t id;

	if (size < sizeof(*header) || header->magic != BTF_MAGIC ||
	    (header->hdr_len | header->type_off) % sizeof(uint32_t) ||
	    (uint64_t)header->hdr_len + header->type_off + header->type_len > size ||
	    (uint64_t)header->hdr_len + header->str_off + header->str_len > size)
		return -EBADMSG;
	data = (const char *)data + header->hdr_len;
	btf.types = cursor_over((const char *)data + header->type_off, header->type_len);
	btf.names = cursor_over((const char *)data + header->str_off, header->str_len);
	section = find_type(&btf, BTF_KIND_DATASEC, ".data..percpu", &id);
	if (!section)
		return -EBADMSG;
	places = (const void *)(section + 1);
	array_for_each(variable, variables, count) {
		if (!find_type(&btf, BTF_KIND_VAR, variable->name, &id))
			continue;
		for (size_t i = 0; i < BTF_INFO_VLEN(section->info); i++)
			if (places[i].type == id)
				*variable = (struct btf_variable){ variable->name, true,
								   places[i].offset };
	}
	return 0;
}
