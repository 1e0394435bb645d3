/* The `-key = value` lines that open a kernel file. */
#ifndef GPUSIM_TRACE_ACCELSIM_HEADER_H
#define GPUSIM_TRACE_ACCELSIM_HEADER_H

#include "kernel/kernel.h"

struct header {
    char name[KERNEL_NAME];
    struct launch launch;
    uint64_t stream, shared_base, local_base;
    uint64_t version; /* the tracer's; 1.2 counts as 1, and none as 0 */
    bool has_line_numbers;
};

bool header_read_line(struct header *header, char *line, struct error *err);

/* Checks that nothing essential was missing. */
bool header_finish(struct header *header, struct error *err);

/* Splits `key = value` in place. NULL if there is no equals sign. */
char *split_at_equals(char *line);

/* Reads "1,2,3" or "(1, 2, 3)". */
bool parse_triple(const char *text, uint32_t out[3], struct error *err);

#endif
