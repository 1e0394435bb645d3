/* Tensor Cores: a matrix op's time follows from its shape, its type and the configured rate. */
#ifndef GPUSIM_GPU_SM_TENSOR_H
#define GPUSIM_GPU_SM_TENSOR_H

#include "gpu/sm/program.h"

/* Sets how long the op holds its sub-core's share of the Tensor Cores. Fails if they cannot run it.
 */
bool tensor_set_ticks(struct timed_op *timed, const struct config *config, struct error *err);

#endif
