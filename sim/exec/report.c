/* Matches what an instruction does to the ops that lowering gave it, and logs those. */
#include "exec/warp.h"

static void report_ops(struct warp_state *warp, uint32_t first, uint32_t count, uint32_t mask)
{
    warp->executed += count;
    if (warp->runner->patterns)
        log_ops(&warp->log, warp->code->program->ops.items, first, count, mask);
}

/* Passes over ops that wanted an access. If no lane is active, one of them stands for them all. */
static void report_up_to(struct warp_state *warp, uint32_t end, uint32_t mask)
{
    const struct op *ops = warp->code->program->ops.items;
    for (; warp->next_op < end; warp->next_op++) {
        const struct op *op = &ops[warp->next_op];
        if (!op->space || (!mask && (!warp->next_op || op[-1].pc != op->pc)))
            report_ops(warp, warp->next_op, 1, mask);
    }
}

void report_rest(struct warp_state *warp, const struct node *node, uint32_t mask)
{
    report_up_to(warp, node->first_op + node->op_count, mask);
}

/* Reports the next op of this kind and space, or else the last again. True if it was logged. */
static bool report_match(struct warp_state *warp, const struct node *node, enum op_kind kind,
                         enum space space, uint32_t mask)
{
    const struct op *ops = warp->code->program->ops.items;
    uint32_t match = UINT32_MAX;
    for (uint32_t i = node->first_op; mask && i < node->first_op + node->op_count; i++) {
        if (ops[i].kind == kind && ops[i].space == space) {
            match = i;
            if (i >= warp->next_op)
                break;
        }
    }
    if (match == UINT32_MAX)
        return false;
    if (match >= warp->next_op) {
        report_up_to(warp, match, mask);
        warp->next_op = match + 1;
    }
    report_ops(warp, match, 1, mask);
    return warp->runner->patterns != NULL;
}

void report_access(struct warp_state *warp, const struct node *node, enum op_kind kind,
                   enum space space, uint32_t mask, const uint64_t *addresses, uint32_t value)
{
    if (space != SPACE_NONE && report_match(warp, node, kind, space, mask))
        log_addresses(&warp->log, warp->runner->patterns, addresses, value);
}

void report_word(struct warp_state *warp, const struct node *node, enum op_kind kind,
                 enum space space, uint32_t mask, uint64_t address, uint32_t value)
{
    row addresses;
    fill_row(addresses, address);
    report_access(warp, node, kind, space, mask, addresses, value);
}

void report_bulk(struct warp_state *warp, const struct node *node, unsigned lane,
                 const struct bulk *bulk)
{
    if (report_match(warp, node, OP_COPY_BULK, SPACE_GLOBAL, (uint32_t)bit(lane)))
        log_bulk(&warp->log, bulk);
}
