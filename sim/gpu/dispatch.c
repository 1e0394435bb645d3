#include "gpu/dispatch.h"

#include <inttypes.h>
#include <string.h>

#include "gpu/watch.h"

bool dispatcher_init(struct dispatcher *dispatcher, const struct chip *chip)
{
    const unsigned sms = chip->config->sm_count;
    *dispatcher = (struct dispatcher){.loads = calloc(sms, sizeof *dispatcher->loads),
                                      .interval = time_for(1, chip->config->dispatch_rate),
                                      .config = chip->config,
                                      .has_room = calloc(sms, sizeof *dispatcher->has_room),
                                      .blocks = calloc(sms, sizeof *dispatcher->blocks),
                                      .warps = calloc(sms, sizeof *dispatcher->warps),
                                      .last_sm = sms - 1};
    return dispatcher->loads && dispatcher->has_room && dispatcher->blocks && dispatcher->warps &&
           instance_start(&dispatcher->policy, &chip->block_scheduler);
}

void dispatcher_free(struct dispatcher *dispatcher)
{
    instance_stop(&dispatcher->policy);
    free(dispatcher->loads);
    free(dispatcher->has_room);
    free(dispatcher->blocks);
    free(dispatcher->warps);
}

void dispatcher_enqueue(struct dispatcher *dispatcher, unsigned job, sim_time now)
{
    dispatcher->queue[dispatcher->queued++] = (uint8_t)job;
    dispatcher->free_at = max_u64(dispatcher->free_at, now);
}

/* An SM can change its carve-out only while it is empty. */
static bool fits(const struct config *config, const struct sm_load *load, const struct job *job,
                 unsigned sm)
{
    const struct demand *demand = &job->demand;
    return !load->is_held && job->resident[sm] < job->occupancy.blocks &&
           load->blocks < config->sm_max_blocks &&
           load->warps + demand->warps <= config->sm_max_warps &&
           load->registers + demand->registers <= config->sm_registers &&
           (!load->blocks || load->shared + demand->shared <= load->carveout);
}

static void show(struct dispatcher *dispatcher, unsigned sm)
{
    const struct sm_load *load = &dispatcher->loads[sm];
    dispatcher->with_room -= dispatcher->has_room[sm];
    dispatcher->has_room[sm] =
        dispatcher->placing && fits(dispatcher->config, load, dispatcher->placing, sm);
    dispatcher->with_room += dispatcher->has_room[sm];
    dispatcher->blocks[sm] = load->blocks;
    dispatcher->warps[sm] = load->warps;
}

static void occupy(struct dispatcher *dispatcher, struct job *job, unsigned sm)
{
    struct sm_load *load = &dispatcher->loads[sm];
    if (load->blocks++ == 0)
        load->carveout = job->demand.carveout;
    load->warps += job->demand.warps;
    load->registers += job->demand.registers;
    load->shared += job->demand.shared;
    job->resident[sm]++;
    show(dispatcher, sm);
}

static void vacate(struct dispatcher *dispatcher, struct job *job, unsigned sm)
{
    struct sm_load *load = &dispatcher->loads[sm];
    load->blocks--;
    load->warps -= job->demand.warps;
    load->registers -= job->demand.registers;
    load->shared -= job->demand.shared;
    job->resident[sm]--;
    show(dispatcher, sm);
}

void dispatcher_release(struct dispatcher *dispatcher, struct job *job, unsigned sm, sim_time now)
{
    vacate(dispatcher, job, sm);
    dispatcher->full = false;
    dispatcher->free_at = max_u64(dispatcher->free_at, now);
}

void dispatcher_hold(struct dispatcher *dispatcher, unsigned count, sim_time now)
{
    const struct config *config = dispatcher->config;
    while (dispatcher->held != count) {
        const bool holds = dispatcher->held < count;
        struct sm_load *chosen = NULL;
        for (struct sm_load *load = dispatcher->loads; load < dispatcher->loads + config->sm_count;
             load++)
            if (load->is_held != holds &&
                (!chosen || (holds ? load->warps <= chosen->warps : load->warps > chosen->warps)))
                chosen = load;
        if (!chosen)
            return;
        chosen->is_held = holds;
        show(dispatcher, (unsigned)(chosen - dispatcher->loads));
        dispatcher->held += holds ? 1 : -1U;
        dispatcher->full = false;
        dispatcher->free_at = max_u64(dispatcher->free_at, now);
    }
}

/* Whether anything will make the dispatcher ask again. */
static bool will_change(const struct dispatcher *dispatcher)
{
    for (unsigned sm = 0; sm < dispatcher->config->sm_count; sm++)
        if (dispatcher->loads[sm].blocks || dispatcher->loads[sm].is_held)
            return true;
    return false;
}

/* Finds SMs for all `count` blocks, or else for none and is then full. */
static bool place(struct dispatcher *dispatcher, struct job *job, unsigned count, unsigned *sms,
                  struct error *err)
{
    const struct gpusim_plugin *policy = dispatcher->policy.policy.is;
    struct gpusim_placement next = {
        job->parts_started,  job->parts,           dispatcher->config->sm_count,
        dispatcher->last_sm, dispatcher->has_room, dispatcher->blocks,
        dispatcher->warps};
    unsigned placed = 0, sm = 0;
    for (; placed < count && dispatcher->with_room; next.block++) {
        sm = policy->pick_sm(&dispatcher->policy.self, &next);
        if (sm == GPUSIM_NONE)
            break;
        if (sm >= next.sm_count)
            return fail(err,
                        "the block scheduler %s picked SM %u; expected 0 to %u, or GPUSIM_NONE",
                        policy->name, sm, next.sm_count - 1);
        if (!next.has_room[sm])
            return fail(err,
                        "the block scheduler %s picked SM %u, which has no room for block %" PRIu64,
                        policy->name, sm, next.block);
        occupy(dispatcher, job, sm);
        sms[placed++] = next.last_sm = sm;
    }
    dispatcher->full = placed < count;
    if (!dispatcher->full) {
        dispatcher->last_sm = sm;
        return true;
    }
    while (placed--)
        vacate(dispatcher, job, sms[placed]);
    if (sm != GPUSIM_NONE || will_change(dispatcher))
        return true;
    error_set(err, ST_DEADLOCK,
              "deadlock: the block scheduler %s holds block %" PRIu64
              " back, but no block is running",
              policy->name, next.block);
    return false;
}

static void dequeue_if_placed(struct dispatcher *dispatcher, const struct job *job)
{
    if (job->parts_started != job->parts)
        return;
    memmove(dispatcher->queue, dispatcher->queue + 1, --dispatcher->queued);
    dispatcher->placing = NULL;
}

void dispatcher_skip(struct dispatcher *dispatcher, struct job *job, uint64_t blocks)
{
    job->parts_started += blocks;
    job->parts_done += blocks;
    dequeue_if_placed(dispatcher, job);
}

bool dispatcher_step(struct dispatcher *dispatcher, struct chip *chip, struct worker *worker,
                     struct outbox *outbox, struct error *err)
{
    struct job *job = &chip->jobs[dispatcher->queue[0]];
    unsigned sms[MAX_CLUSTER_BLOCKS];
    unsigned count =
        (unsigned)min_u64(volume(job->kernel->launch.cluster), job->parts - job->parts_started);
    if (dispatcher->placing != job) {
        dispatcher->placing = job;
        for (unsigned sm = 0; sm < chip->config->sm_count; sm++)
            show(dispatcher, sm);
    }
    instance_at(&dispatcher->policy, clock_cycle(&chip->sm_clock, dispatcher->free_at),
                worker->tallies[dispatcher->queue[0]]->counters.plugins);
    if (!place(dispatcher, job, count, sms, err))
        return false;
    if (dispatcher->full)
        return true;
    for (unsigned i = 0; i < count; i++) {
        if (job->watch && job->watch->sm == FIRST_BLOCKS_SM)
            job->watch->sm = (int32_t)sms[i];
        for (unsigned rank = 0; count > 1 && rank < count; rank++) {
            struct message neighbour = {.time = dispatcher->free_at,
                                        .source = chip->dispatcher,
                                        .id = (uint16_t)sms[rank],
                                        .rank = (uint8_t)rank,
                                        .kind = MSG_NEIGHBOUR};
            outbox_post(outbox, sms[i], LANE_REQUEST, &neighbour);
        }
        struct message start = {.time = dispatcher->free_at,
                                .line = job->parts_started++,
                                .value = (uint32_t)dispatcher->loads[sms[i]].carveout,
                                .source = chip->dispatcher,
                                .rank = (uint8_t)i,
                                .cluster_size = (uint8_t)count,
                                .kind = MSG_START,
                                .job = dispatcher->queue[0]};
        outbox_post(outbox, sms[i], LANE_REQUEST, &start);
    }
    dispatcher->free_at += count * dispatcher->interval;
    dequeue_if_placed(dispatcher, job);
    return true;
}
