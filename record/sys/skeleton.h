/* SPDX-License-Identifier: Apache-2.0 */
/*
 * What bpftool's light skeletons build on. The Makefile turns each PATH.bpf.c into PATH.skel.h,
 * which starts by including this and defining HAVE_BPF, and is empty in a build without clang.
 */
#ifndef PERFREEL_RECORD_SYS_SKELETON_H
#define PERFREEL_RECORD_SYS_SKELETON_H

#include <bpf/skel_internal.h>
#include <errno.h>
#include <string.h>

/*
 * Debian 12's bpftool calls these with more arguments than its libbpf declares. They map a
 * program's global data, and ours have only constants, which the loader can take where they lie.
 */
#define skel_prep_map_data(value, ...) ((void *)(value))
#define skel_finalize_map_data(address, ...) ((void *)(unsigned long)*(address))
#define skel_free_map_data(...) ((void)0)

/* Takes a descriptor from a skeleton, which then does not close it. */
static inline int skeleton_take(int *fd)
{
	int taken = *fd;

	*fd = -1;
	return taken;
}

#endif
