/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A process that forks a dat_extract() on request. Inputs are read on threads, and a child that one
 * of them forked could find a lock held for ever by another.
 */
#ifndef PERFREEL_ANALYZE_INPUT_TRACE_DAT_SPAWNER_H
#define PERFREEL_ANALYZE_INPUT_TRACE_DAT_SPAWNER_H

/* Only while the program has one thread. Call spawner_put() even after a failure, which sets errno.
 */
int spawner_get(void);
void spawner_put(void);

/*
 * Has a child write its pid_t to @out_fd, and then extract @file_fd there. That pid is not used
 * again before the last spawner_put(). Any thread may call this. A failure sets errno.
 */
int spawner_request(int file_fd, int out_fd);

#endif
