#ifndef GPUSIM_REPORT_WRAP_H
#define GPUSIM_REPORT_WRAP_H

#include <stdio.h>

/* Writes a paragraph, broken at spaces to fit 80 columns. */
void print_wrapped(FILE *out, const char *text, int indent);

#endif
