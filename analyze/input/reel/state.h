/* SPDX-License-Identifier: Apache-2.0 */
/* The state lane, read twice: decoding it again costs less than keeping all that lies ahead. */
#ifndef PERFREEL_ANALYZE_INPUT_REEL_STATE_H
#define PERFREEL_ANALYZE_INPUT_REEL_STATE_H

#include "analyze/input/reel/stream.h"

/* The next time at which each has work, or UINT64_MAX. They load what that takes. */
int reel_lookahead_due(struct reel_stream *stream, uint64_t *due_ns);
int reel_player_due(struct reel_stream *stream, uint64_t *due_ns);
/* These take one record. */
int reel_lookahead_step(struct reel_stream *stream);
int reel_player_step(struct reel_stream *stream);
/* Takes the lookahead to the end of the next keyframe at once. */
int reel_lookahead_to_keyframe(struct reel_stream *stream);
/* Opens or closes a window now, unless that has been done. */
int reel_player_open(struct reel_stream *stream, uint64_t start_ns);
int reel_player_close(struct reel_stream *stream, struct record_window window);
void state_cursor_done(struct state_cursor *cursor);

#endif
