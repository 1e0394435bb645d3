/* Picks the captures to keep. Every kernel is watched, as the longest are known only at the end. */
#ifndef GPUSIM_RUN_CAPTURE_CHOICE_H
#define GPUSIM_RUN_CAPTURE_CHOICE_H

#include "stats/result.h"
#include "trace/reader.h"

/* Finds the command that a request's kernel id means. Fails if the trace has no such kernel. */
bool capture_resolve(struct capture_request *request, struct trace *trace, struct error *err);

/* Takes over the capture, which is of that row of the result, if it is among the best so far. */
void capture_offer(struct result *result, const struct capture_request *request,
                   const struct kernel_stats *row, struct capture *capture);

/* Once the kernels are in order: gives each capture its kernel's id, and its note. */
void capture_conclude(struct result *result, const struct capture_request *request);

#endif
