/* Records one kernel into a trace. Blocks may be recorded in any order, and several at once. */
#ifndef GPUSIM_TRACE_RECORDER_H
#define GPUSIM_TRACE_RECORDER_H

#include "trace/writer.h"

struct recorder;
struct block_recording;
struct passed;

/* One executed instruction. Addresses matter for the active lanes of ops with an address space. */
struct execution {
    uint32_t op, mask, value;
    uint64_t addresses[WARP_LANES];
    struct bulk bulk; /* for an OP_COPY_BULK, in place of the addresses */
};

struct recorder *recorder_create(struct trace_writer *writer, const struct launch *launch,
                                 struct error *err);
void recorder_destroy(struct recorder *recorder);

/* One with a kernel's shape, ops, source and useful work. The kernel must outlive it. */
struct recorder *recorder_for_kernel(struct trace_writer *writer, const struct kernel *kernel,
                                     struct error *err);

/* Streams are smallest when ops are added in the order that they run. */
bool recorder_add_op(struct recorder *recorder, const struct op *op, uint32_t *index,
                     struct error *err);

struct block_recording *recorder_begin_block(struct recorder *recorder, uint64_t id,
                                             struct error *err);
void recorder_add(struct recorder *recorder, struct block_recording *block, unsigned warp,
                  const struct execution *execution);

/* Writes the block out and frees it, even on failure. */
bool recorder_end_block(struct recorder *recorder, struct block_recording *block,
                        struct error *err);
void block_recording_free(struct block_recording *block);
uint64_t block_recording_id(const struct block_recording *block);

/* Records a whole block from its cursors, and adds its ops and products to `sum`. */
bool recorder_copy_block(struct recorder *recorder, struct block *block, struct passed *sum,
                         struct error *err);

/* Some inputs reveal these only as their blocks go by. An op's space must not be changed. */
struct launch *recorder_launch(struct recorder *recorder);
struct op *recorder_ops(struct recorder *recorder, size_t *count);

uint64_t recorder_block_count(const struct recorder *recorder);

/* Writes the kernel's tables, and gives the command that launches it on stream 0. */
bool recorder_finish(struct recorder *recorder, const char *name, struct command *command,
                     struct error *err);

#endif
