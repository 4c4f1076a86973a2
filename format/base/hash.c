// SPDX-License-Identifier: Apache-2.0
#include "format/base/hash.h"

#include <sys/auxv.h>

#include "format/base/buf.h"

static inline uint64_t rotate(uint64_t word, unsigned int bits)
{
	return word << bits | word >> (64 - bits);
}

static inline void stir(uint64_t v[4], int rounds)
{
	while (rounds--) {
		v[0] += v[1];
		v[2] += v[3];
		v[1] = rotate(v[1], 13) ^ v[0];
		v[3] = rotate(v[3], 16) ^ v[2];
		v[0] = rotate(v[0], 32) + v[3];
		v[2] += v[1];
		v[1] = rotate(v[1], 17) ^ v[2];
		v[3] = rotate(v[3], 21) ^ v[0];
		v[2] = rotate(v[2], 32);
	}
}

static inline void absorb(uint64_t v[4], uint64_t word)
{
	v[3] ^= word;
	stir(v, 2);
	v[0] ^= word;
}

uint64_t hash_keyed(const uint8_t key[HASH_KEY_BYTES], const void *data, size_t size)
{
	uint64_t k0 = load_uint(key, 8, false), k1 = load_uint(key + 8, 8, false);
	uint64_t v[4] = { k0 ^ 0x736f6d6570736575, k1 ^ 0x646f72616e646f6d, k0 ^ 0x6c7967656e657261,
			  k1 ^ 0x7465646279746573 };
	const uint8_t *at = data;

	for (size_t words = size / 8; words--; at += 8)
		absorb(v, load_uint(at, 8, false));
	absorb(v, load_uint(at, size % 8, false) | (uint64_t)size << 56);
	v[2] ^= 0xff;
	stir(v, 4);
	return v[0] ^ v[1] ^ v[2] ^ v[3];
}

uint64_t hash_secretly(const void *data, size_t size)
{
	static const uint8_t no_key[HASH_KEY_BYTES];
	const uint8_t *key = (const uint8_t *)getauxval(AT_RANDOM); /* NOLINT: since Linux 2.6.29 */

	return hash_keyed(key ? key : no_key, data, size);
}
