/* Kernels that are recorded op by op, for what Accel-Sim's text cannot say. */
#ifndef GPUSIM_TESTS_SCRIPT_H
#define GPUSIM_TESTS_SCRIPT_H

#include "support/support.h"

/* Each warp gets a sub-core to itself, so only the waits connect them. */
#define APART "toy sm.subcores=4 fp32.lanes=128 lsu.lanes=128"

/* Threads start with this many registers. */
enum { SCRIPT_REGISTERS = 64 };

struct script *script_begin(unsigned blocks, unsigned block_warps, unsigned cluster);

/*
 * Each adds an op to a warp, counting warps through the whole grid. One lane executes it, or if
 * the op has a width all 32, on consecutive addresses. The nth op is on source line n.
 */
void say(struct script *script, unsigned warp, struct op op, uint64_t address, uint32_t value);
void say_bulk(struct script *script, unsigned warp, enum bulk_kind kind, struct bulk bulk);
void say_sleep(struct script *script, unsigned warp, unsigned nanoseconds);

/* Each of these frees the script. */
struct trace *script_end(struct script *script);
struct outcome *script_run(struct script *script, const char *settings); /* in all ways */
double script_measure(struct script *script, const char *settings, const char *name);
void script_must_fail(struct script *script, const char *settings, enum status status,
                      const char *message);

#endif
