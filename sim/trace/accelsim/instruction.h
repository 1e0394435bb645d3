/* Turns instruction lines into executions, adding each distinct instruction to the kernel once. */
#ifndef GPUSIM_TRACE_ACCELSIM_INSTRUCTION_H
#define GPUSIM_TRACE_ACCELSIM_INSTRUCTION_H

#include "base/table.h"
#include "trace/accelsim/census.h"
#include "trace/accelsim/header.h"
#include "trace/recorder.h"

/* The part of a line that is the same on every execution: from its registers to its width. */
struct form {
    struct op op;
    unsigned traits;
    bool has_addresses, has_destination;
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
    bool barriers_unclear;
};

/* `at` is in a line, past any block and warp numbers. Returns the line's form, or NULL. */
const struct form *decoder_read(struct decoder *decoder, const char *at,
                                struct execution *execution, struct error *err);

/* Settles what needed the whole kernel to be seen, and counts what deserves a warning. */
void decoder_finish(const struct decoder *decoder, struct census *census);
void decoder_free(struct decoder *decoder);

#endif
