/* The foot of the summary: the few lines, instructions or kernels that took the most time. */
#ifndef GPUSIM_REPORT_HEAVIEST_H
#define GPUSIM_REPORT_HEAVIEST_H

#include "stats/result.h"

enum { KERNEL_ROWS = 4, PLACE_ROWS = 3 };

/* Prints a blank line, a heading and those rows. */
bool print_heaviest(FILE *out, const struct result *result, struct error *err);

#endif
