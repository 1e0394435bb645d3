/* Converts Accel-Sim traces, tracer versions 1.2 to 6. docs/accel-sim.md says how they are read. */
#ifndef GPUSIM_TRACE_ACCELSIM_IMPORT_H
#define GPUSIM_TRACE_ACCELSIM_IMPORT_H

#include "base/progress.h"
#include "trace/writer.h"

/* Adds the commands of a folder, a kernel list or one kernel file to `writer`. */
bool accelsim_import(const char *path, struct trace_writer *writer, const struct progress *progress,
                     struct error *err);

/* Whether the file's text starts as a kernel list or a kernel file does. */
bool accelsim_recognise(const char *path);

#endif
