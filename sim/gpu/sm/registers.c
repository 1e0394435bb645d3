/*
 * setmaxnreg: the warps of a block hand registers to one another. Their first share is the
 * launch's, which may be only an estimate, so a request is also granted when none can be met.
 */
#include "gpu/sm/sm.h"

/* What the warp has for each thread, beyond its first share. */
static int32_t surplus(const struct sm *sm, const struct warp *warp, uint32_t registers)
{
    return (int32_t)registers - (int32_t)sm->chip->jobs[warp->job].kernel->launch.registers;
}

/* For each thread of one warp: what exited warps and decreases have freed, less the increases. */
static int32_t spare_registers(const struct sm *sm, const struct resident_block *block)
{
    const struct job *job = &sm->chip->jobs[block->job];
    int32_t spare = 0;
    for (unsigned i = 0; i < job->demand.warps; i++)
        spare += block->alive & bit(i) ? -block->waits.items[i].extra_registers
                                       : (int32_t)job->kernel->launch.registers;
    return spare;
}

/* Whether some warp has yet to say how many it needs, and does not depend on others to get there.
 */
static bool more_may_come(const struct resident_block *block)
{
    for (uint32_t rest = block->alive & ~block->have_set_registers; rest; rest &= rest - 1)
        if (block->warps[lowest_bit(rest)]->wait < FIRST_WAIT_FOR_WARPS)
            return true;
    return false;
}

void registers_grant(struct sm *sm, struct resident_block *block, uint64_t cycle)
{
    /* A warp that goes on may exit, and so grant the requests of others. */
    for (uint32_t rest = block->want_registers; rest; rest &= (rest - 1) & block->want_registers) {
        struct warp *warp = block->warps[lowest_bit(rest)];
        const int32_t wanted = surplus(sm, warp, warp->op->op->arg[0]);
        const int32_t more = wanted - warp->waits->extra_registers;
        if (more > 0 && more > spare_registers(sm, block) && more_may_come(block))
            continue;
        warp->waits->extra_registers = wanted;
        block->want_registers &= ~(uint32_t)bit(warp->index_in_block);
        warp_resume(sm, warp, cycle);
    }
}

void registers_set(struct sm *sm, struct warp *warp)
{
    const int32_t wanted = surplus(sm, warp, warp->op->op->arg[0]);
    if (wanted < warp->waits->extra_registers)
        warp->waits->extra_registers = wanted;
    warp->block->have_set_registers |= (uint32_t)bit(warp->index_in_block);
    warp->block->want_registers |= (uint32_t)bit(warp->index_in_block);
    warp_wait(warp, WAIT_MORE_REGISTERS, sm->now + 1);
}
