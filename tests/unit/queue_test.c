// SPDX-License-Identifier: Apache-2.0
#include <stdlib.h>

#include "format/base/queue.h"
#include "tests/support/suite.h"

#define BUDGET_BLOCKS 4
#define BLOCK_BYTES ((size_t)100)

struct numbered {
	struct queue_link link;
	int number;
};

struct taker {
	struct queue queue;
	int taken;
	int most_at_once;
	bool out_of_order;
};

static void put(struct queue *queue, int number)
{
	struct numbered *block = malloc(sizeof(*block));

	ck_assert_ptr_nonnull(block);
	*block = (struct numbered){ .link.size_bytes = BLOCK_BYTES, .number = number };
	ck_assert_int_eq(queue_put(queue, &block->link), 0);
}

static void *take_all(void *arg)
{
	struct taker *taker = arg;
	struct queue_link *list;

	while ((list = queue_take(&taker->queue))) {
		int before = taker->taken;

		for (; list; list = queue_free_first(list))
			taker->out_of_order |=
				container_of(list, struct numbered, link)->number != taker->taken++;
		taker->most_at_once = (int)max_u64(taker->most_at_once, taker->taken - before);
	}
	return NULL;
}

START_TEST(a_loan_is_used_and_given_back)
{
	struct taker taker = { 0 };
	pthread_t thread;
	int count = 0;

	queue_init(&taker.queue, BUDGET_BLOCKS * BLOCK_BYTES);
	queue_lend(&taker.queue, 1000 * BLOCK_BYTES);
	while (count < 1000 + BUDGET_BLOCKS)
		put(&taker.queue, count++);

	ck_assert_int_eq(pthread_create(&thread, NULL, take_all, &taker), 0);
	queue_lend(&taker.queue, 0);
	pthread_mutex_lock(&taker.queue.lock);
	ck_assert_uint_lt(taker.queue.size_bytes, BUDGET_BLOCKS * BLOCK_BYTES);
	pthread_mutex_unlock(&taker.queue.lock);
	put(&taker.queue, count++);
	queue_close(&taker.queue);
	pthread_join(thread, NULL);

	ck_assert_int_eq(taker.taken, count);
	ck_assert_int_eq(taker.most_at_once, BUDGET_BLOCKS);
	ck_assert(!taker.out_of_order);
	queue_done(&taker.queue);
}
END_TEST

TEST_MAIN(a_loan_is_used_and_given_back)
