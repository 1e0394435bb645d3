/* Joins the PTX of separately compiled files (nvcc -rdc=true), as nvlink joins their machine code.
 */
#ifndef GPUSIM_RUNTIME_LINKER_H
#define GPUSIM_RUNTIME_LINKER_H

#include <stddef.h>

/*
 * One module's text, for the caller to free, or NULL if memory ran out. What is wrong with a file
 * is passed on, for the parser to report.
 */
char *link_ptx(char *const files[], size_t count);

#endif
