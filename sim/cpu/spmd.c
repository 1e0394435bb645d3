/* Turns one warp instruction into scalar or vector uops. docs/cpu.md explains the mapping. */
#include "cpu/team.h"

/* The gangs that have an active lane. */
static unsigned gangs_in(const struct cpu_team *team, uint32_t mask)
{
    for (unsigned shift = 1; shift < gang_lanes(team->config); shift *= 2)
        mask |= mask >> shift;
    return count_bits(mask & team->gang_starts);
}

static bool is_in_register(const struct member *member, const struct held *held)
{
    return held->turn == member->turn &&
           member->fills - held->used < member->core.config->simd_registers;
}

/* Only a reload shows that a value was still wanted, so its store is made up for then too. */
static void reload(struct cpu_team *team, struct member *member, unsigned reg, unsigned gangs)
{
    struct held *held = &member->registers[reg];
    uint8_t *shape = &member->running->shapes[reg];
    const uint64_t made = held->turn == member->turn ? held->ready : 0;
    *held = (struct held){.turn = member->turn, .used = ++member->fills};
    for (unsigned i = 0; i < gangs; i++) {
        if (*shape & UNSAVED)
            core_store(&member->core, made, ON_STACK, 0);
        held->ready = core_load(&member->core, made, ON_STACK, 0);
        team->tally->cpu.spill_uops += *shape & UNSAVED ? 2 : 1;
    }
    *shape &= (uint8_t)~UNSAVED;
}

/* Gives when the sources are ready, and all that is true of any of them. */
static uint64_t read_sources(struct cpu_team *team, struct member *member, const struct cpu_op *op,
                             unsigned gangs, uint8_t *shape)
{
    uint64_t ready = 0;
    for (unsigned i = 0; i < op->read_count; i++) {
        const unsigned reg = op->reads[i];
        struct held *held = &member->registers[reg];
        const uint8_t own = member->running->shapes[reg];
        /* A matrix product is taken to be blocked for the registers. */
        if (own & IN_VECTOR && op->form != FORM_MATRIX) {
            if (!is_in_register(member, held))
                reload(team, member, reg, gangs);
            held->used = member->fills;
        }
        ready = max_u64(ready, held->turn == member->turn ? held->ready : 0);
        *shape |= own;
    }
    *shape &= FROM_IDS | VARYING;
    return ready;
}

static void write_results(struct member *member, const struct cpu_op *op, uint64_t done,
                          uint8_t shape)
{
    for (unsigned i = 0; i < op->write_count; i++) {
        const unsigned reg = op->writes[i];
        struct held *held = &member->registers[reg];
        const bool takes_vector = shape & IN_VECTOR && reg < REG_UNIFORM;
        member->fills += takes_vector && !is_in_register(member, held);
        *held = (struct held){done, member->turn, member->fills};
        member->running->shapes[reg] = takes_vector ? shape | UNSAVED : shape & (uint8_t)~IN_VECTOR;
    }
}

/*
 * Gives when the first vector is done. The others follow it through the units, and so will those
 * of whatever uses them.
 */
static uint64_t compute_vectors(struct cpu_team *team, struct core *core, const struct cpu_op *op,
                                unsigned vectors, uint64_t ready)
{
    for (unsigned step = 0; step < op->steps; step++) {
        const uint64_t first = core_compute(core, UNIT_SIMD, ready, op->vector_latency);
        for (unsigned i = 1; i < vectors; i++)
            core_compute(core, UNIT_SIMD, ready, op->vector_latency);
        ready = first;
    }
    team->tally->cpu.arithmetic_lanes += (uint64_t)vectors * op->steps * gang_lanes(team->config);
    return ready;
}

static uint64_t compute_scalar(struct cpu_team *team, struct core *core, const struct cpu_op *op,
                               uint64_t ready)
{
    if (op->is_carry)
        return ready;
    const bool is_real = op->form == FORM_REAL;
    /* Without SIMD, a pair of halves is still two operations. */
    const unsigned uops = op->steps * (op->op->kind == OP_FP16 ? 2U : 1U);
    for (unsigned step = 0; step < uops; step++)
        ready = core_compute(core, is_real ? UNIT_SIMD : UNIT_ALU, ready, op->scalar_latency);
    team->tally->cpu.arithmetic_lanes += uops;
    return ready;
}

/* FLOPs are always done for each lane, so that no rate can pass the machine's peak. */
static bool needs_lanes(const struct cpu_op *op, uint8_t shape)
{
    return op->op->kind != OP_UNIFORM &&
           (shape & VARYING || op->op->flops || (shape & FROM_IDS && op->is_data));
}

static uint64_t compute(struct cpu_team *team, struct core *core, const struct cpu_op *op,
                        uint32_t mask, unsigned gangs, uint64_t ready, uint8_t *shape)
{
    const bool is_vector = (mask & (mask - 1)) && needs_lanes(op, *shape);
    *shape = op->op->kind == OP_UNIFORM ? 0 : *shape | (is_vector ? IN_VECTOR : 0);
    if (op->form == FORM_MOVE)
        return core_rename(core, ready);
    if (!is_vector)
        return compute_scalar(team, core, op, ready);
    *shape |= op->op->flops ? VARYING : 0;
    const bool is_double = op->op->kind == OP_FP64;
    const unsigned vectors = gangs * (is_double && gang_lanes(team->config) == 1 ? 1 : op->pieces);
    return compute_vectors(team, core, op, vectors, ready);
}

void spmd_run(struct cpu_team *team, struct member *member, const struct cpu_op *op, uint32_t mask)
{
    struct core *core = &member->core;
    if (op->form == FORM_NOTHING)
        return;
    const unsigned gangs = gangs_in(team, mask);
    uint8_t shape = op->makes_id ? FROM_IDS : 0;
    uint64_t cycle = read_sources(team, member, op, gangs, &shape);
    if (op->form >= FORM_JUMP && op->form <= FORM_INDIRECT) {
        member->running->resolved = core_compute(core, UNIT_ALU, cycle, 1);
        return;
    }
    if (!mask) { /* no lane passed its guard, so it only takes a slot */
        core_rename(core, cycle);
        return;
    }
    switch (op->form) {
    case FORM_MATRIX:
        cycle = core_multiply(core, cycle, op->fmas);
        team->tally->cpu.arithmetic_lanes += op->fmas * gang_lanes(team->config);
        team->work += work_of(0, (uint64_t)op->op->m * op->op->n * op->op->k);
        shape = VARYING | IN_VECTOR;
        break;
    case FORM_ACCESS:
        cycle = access_run(team, member, op->op, mask, cycle, &shape);
        break;
    case FORM_BULK:
        access_copy(team, member, op->op, mask, cycle);
        break;
    case FORM_SYNC:
        cycle = core_compute(core, UNIT_ALU, 0, 1);
        sync_run(team, member, op->op, mask);
        shape = 0;
        break;
    default:
        cycle = compute(team, core, op, mask, gangs, cycle, &shape);
    }
    write_results(member, op, cycle, shape);
}
