/* Opens whatever the user named as a trace, telling its form by its content. */
#ifndef GPUSIM_RUN_INPUT_H
#define GPUSIM_RUN_INPUT_H

#include "trace/reader.h"

/* Text is converted to a scratch trace.bin first, so that every form replays the same way. */
struct trace *input_open(const char *path, const struct progress *progress, struct error *err);

/* Fails if writing a trace.bin at `path` would replace part of an Accel-Sim trace. */
bool input_check_output(const char *path, struct error *err);

#endif
