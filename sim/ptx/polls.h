/* Finds the loops that wait for another thread to write to memory. */
#ifndef GPUSIM_PTX_POLLS_H
#define GPUSIM_PTX_POLLS_H

#include "ptx/program.h"

/* Sets MOD_POLLS, MOD_SIGNALS, MOD_SPINS, MOD_YIELDS and MOD_MAY_WAIT. Call it before lowering. */
bool ptx_mark_polls(struct ptx_program *program, struct error *err);

#endif
