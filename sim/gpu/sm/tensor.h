/* Tensor Cores: a matrix op's time follows from its shape, its type and the configured rate. */
#ifndef GPUSIM_GPU_SM_TENSOR_H
#define GPUSIM_GPU_SM_TENSOR_H

#include "config/config.h"
#include "kernel/op.h"

/* How long the op holds its sub-core's share of the Tensor Cores. Fails if they cannot run it. */
bool tensor_ticks(const struct config *config, const struct op *op, uint64_t *ticks,
                  struct error *err);

#endif
