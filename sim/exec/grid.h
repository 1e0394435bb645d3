/* The two ways to run a launch's grid. */
#ifndef GPUSIM_EXEC_GRID_H
#define GPUSIM_EXEC_GRID_H

#include "exec/exec.h"
#include "exec/warp.h"

/* grid.c: every instruction, on the device's memory. */
bool grid_execute(const struct grid *grid, const struct exec_options *options,
                  struct exec_outcome *outcome, struct error *err);

/* on_demand.c: a slice, for each block as a model asks for it. NULL if memory ran out. */
struct block_source *on_demand_create(const struct grid *grid);

#endif
