/* SPDX-License-Identifier: Apache-2.0 */
/*
 * uthash, with a hash that no input can aim at: keys that are made to collide would turn a table
 * into a list. Its order of iteration is that of insertion, so no output depends on the hash.
 */
#ifndef PERFREEL_FORMAT_BASE_HASH_H
#define PERFREEL_FORMAT_BASE_HASH_H

#include "format/base/util.h"

#define HASH_KEY_BYTES 16

/* SipHash-2-4. */
uint64_t hash_keyed(const uint8_t key[HASH_KEY_BYTES], const void *data, size_t size);

/* The same, keyed with the random bytes that the kernel gave this process. */
uint64_t hash_secretly(const void *data, size_t size);

#define HASH_FUNCTION(data, size, out) ((out) = (unsigned int)hash_secretly(data, size))
#include <uthash.h>

#endif
