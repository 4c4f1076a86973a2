// SPDX-License-Identifier: Apache-2.0
#include "analyze/input/trace_dat/child.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "analyze/input/trace_dat/spawner.h"

int dat_child_start(struct dat_child *child, int file_fd, struct error *err)
{
	int ends[2], ret = 0;

	*child = (struct dat_child){ 0 };
	if (pipe2(ends, O_CLOEXEC) < 0)
		return error_from_errno(err, "cannot make a pipe");
	child->pipe = fdopen(ends[0], "r");
	if (!child->pipe || spawner_request(file_fd, ends[1]) < 0)
		ret = error_from_errno(err, DAT_CANNOT_START);
	if (!child->pipe)
		close(ends[0]);
	close(ends[1]);
	if (!ret && fread(&child->pid, sizeof(child->pid), 1, child->pipe) != 1)
		ret = error_from_code(err, -EAGAIN, DAT_CANNOT_START);
	return ret;
}

bool dat_child_next(struct dat_child *child)
{
	struct dat_message *message = &child->message;

	if (fread_unlocked(message, sizeof(*message), 1, child->pipe) != 1 ||
	    message->size > DAT_PAYLOAD_BYTES ||
	    fread_unlocked(child->payload, 1, message->size, child->pipe) != message->size)
		return false;
	child->payload[message->size] = '\0';
	child->bytes_read += sizeof(*message) + message->size;
	return true;
}

/* It may share the file's offset with the next child, so it must be gone, as the pipe's end tells.
 */
void dat_child_stop(struct dat_child *child)
{
	if (!child->pipe)
		return;
	if (child->pid > 0)
		kill(child->pid, SIGKILL);
	while (fread_unlocked(child->payload, 1, sizeof(child->payload), child->pipe))
		;
	fclose(child->pipe);
}
