// SPDX-License-Identifier: Apache-2.0
#include "format/base/util.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int array_grow(void *array, size_t *capacity, size_t count, size_t element_size)
{
	size_t wanted = max_u64(max_u64(count, 8), *capacity + *capacity / 2);
	size_t bytes;
	char *elements;

	if (__builtin_mul_overflow(wanted, element_size, &bytes))
		return -ENOMEM;
	memcpy(&elements, array, sizeof(elements));
	elements = realloc(elements, bytes);
	if (!elements)
		return -ENOMEM;
	memset(elements + *capacity * element_size, 0, bytes - *capacity * element_size);
	memcpy(array, &elements, sizeof(elements));
	*capacity = wanted;
	return 0;
}

int write_all(int fd, const void *data, size_t size)
{
	const char *at = data;

	while (size) {
		ssize_t written = write(fd, at, size);

		if (written >= 0) {
			at += written;
			size -= (size_t)written;
		} else if (errno == EAGAIN) {
			/* A parent such as ssh may hand down a descriptor that does not block. */
			poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, -1);
		} else if (errno != EINTR) {
			return -errno;
		}
	}
	return 0;
}
