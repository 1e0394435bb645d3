/* Turns instruction lines into executions, adding each distinct instruction to the kernel once. */
#ifndef GPUSIM_TRACE_ACCELSIM_INSTRUCTION_H
#define GPUSIM_TRACE_ACCELSIM_INSTRUCTION_H

#include "base/table.h"
#include "trace/accelsim/census.h"
#include "trace/accelsim/header.h"
#include "trace/accelsim/rehearsal.h"

/* The part of a line that is the same on every execution: from its registers to its width. */
struct form {
    struct op op;
    unsigned traits;
    bool has_addresses, has_destination;
    uint32_t transfer_bytes;     /* of a bulk copy */
    size_t text_at, text_length; /* in the decoder's `texts` */
    uint32_t next;               /* the next form in the same bucket, plus 1 */
    uint32_t index;              /* in the kernel, plus 1; 0 if that depends on the line */
    uint64_t count;
};

/* Set the first two fields, and zero the rest. */
struct decoder {
    const struct header *header;
    struct recorder *recorder;
    ARRAY(struct form) forms;
    struct bytes texts;
    struct table buckets;  /* a hash of the pc -> a form, plus 1 */
    struct table variants; /* a form and what its line decided -> an op's index, plus 1 */
    bool barriers_unclear, waits_unclear; /* named barriers; mbarriers */
    ARRAY(struct execution) earlier;      /* what the last line stood for before its last op */
    ARRAY(uint64_t) transfers;            /* the addresses of a bulk copy */
    struct rehearsal rehearsal;
};

/* Only version 6 says enough about barriers for the waits between them to be checked. */
static inline bool can_rehearse(const struct decoder *decoder)
{
    return decoder->header->version >= 6;
}

/* `at` is in a line, past any block and warp numbers. Returns the line's form, or NULL. */
const struct form *decoder_read(struct decoder *decoder, const char *at,
                                struct execution *execution, struct error *err);

/* Adds what decoder_read last gave to a warp's stream. */
bool decoder_record(struct decoder *decoder, struct block_recording *block, unsigned warp,
                    const struct execution *execution, struct error *err);

/* Gives the index of a form's op, with the kind, space and args that one line has given it. */
bool decoder_find_op(struct decoder *decoder, const struct form *form, const struct op *op,
                     uint32_t *index, struct error *err);

/* Settles what needed the whole kernel to be seen, and counts what deserves a warning. */
void decoder_finish(struct decoder *decoder, struct census *census);
void decoder_free(struct decoder *decoder);

#endif
