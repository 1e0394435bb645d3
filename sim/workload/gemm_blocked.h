/* The GEMM for CPUs: workloads/gemm_blocked.cu, sized for their registers, caches and cores. */
#ifndef GPUSIM_WORKLOAD_GEMM_BLOCKED_H
#define GPUSIM_WORKLOAD_GEMM_BLOCKED_H

#include "workload/gemm_operands.h"

void gemm_launch_blocked(struct setup *setup, struct product *p, const struct gemm_request *want);

#endif
