/* The block source that decodes recorded streams. */
#ifndef GPUSIM_TRACE_PLAYBACK_H
#define GPUSIM_TRACE_PLAYBACK_H

#include "trace/reader.h"

/*
 * Reads the patterns and the block index that end a kernel chunk, and gives the kernel its block
 * source. Malformed input shows in `in->failed`.
 */
bool playback_attach(struct kernel *kernel, struct trace *trace, struct scanner *in,
                     struct error *err);

#endif
