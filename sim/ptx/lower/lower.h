/* Turns PTX into the ops that a GPU would run, as ptxas does. See docs/lowering.md. */
#ifndef GPUSIM_PTX_LOWER_LOWER_H
#define GPUSIM_PTX_LOWER_LOWER_H

#include "ptx/program.h"

/*
 * Rewrites the routines' code without changing any value that it computes, and then gives each
 * instruction its ops: `op_count` of them from `first_op`, in the order of the code. An instruction
 * that the hardware folds into another has none, and an op with no address space may be given to
 * any instruction that the same lanes run, such as an added PTX_NOP. The executor runs this
 * rewritten code, so the path and the accesses that it reports are those of the ops.
 *
 * An op with an address space is reported only when the executor makes an access of that kind in
 * that space. So a generic load has a global, a shared and a local op, and usually reports one.
 *
 * Without `optimise` the code is left as written, for the tests to compare against.
 */
bool ptx_lower(struct ptx_program *program, bool optimise, struct error *err);

#endif
