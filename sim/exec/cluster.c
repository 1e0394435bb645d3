#include "exec/cluster.h"

#include <inttypes.h>
#include <stdlib.h>

#include "exec/races/hooks.h"

enum { TURN_OPS = 1 << 14, ROUNDS = 16, WARPS_SHOWN = 4 };

/*
 * Warps that loop together reach their limit together, which would take too long, so a cluster has
 * a limit of its own. Its streams are held until it ends, so they are bounded too.
 */
enum { WARPS_AT_LIMIT = 8, LOG_WORDS_PER_INSTRUCTION = 6, LEAST_LOG_WORDS = 1 << 20 };

void block_locate(struct block_state *block, const struct launch *launch, uint64_t index)
{
    uint64_t cluster = index / volume(launch->cluster), rank = index % volume(launch->cluster);
    block->rank = (uint32_t)rank;
    for (unsigned axis = 0; axis < 3; axis++) {
        const uint32_t side = launch->cluster[axis], across = launch->grid[axis] / side;
        block->position[axis] = (uint32_t)(cluster % across * side + rank % side);
        cluster /= across;
        rank /= side;
    }
    block->id =
        ((uint64_t)block->position[2] * launch->grid[1] + block->position[1]) * launch->grid[0] +
        block->position[0];
}

static size_t warp_bytes(const struct code *code)
{
    return code->row_count * sizeof(row) +
           round_up((size_t)code->local_bytes * WARP_LANES, HOST_LINE);
}

size_t cluster_bytes(const struct grid *grid)
{
    const size_t warp = sizeof(struct warp_state) + warp_bytes(grid->code);
    return volume(grid->launch.cluster) *
           (launch_warps(&grid->launch) * warp + SHARED_START + grid->launch.shared_bytes);
}

struct cluster_state *cluster_create(const struct grid *grid)
{
    const size_t blocks = volume(grid->launch.cluster), warps = launch_warps(&grid->launch);
    struct cluster_state *cluster = calloc(1, sizeof *cluster + blocks * sizeof *cluster->blocks);
    bool ok = cluster != NULL;
    for (size_t b = 0; ok && b < blocks; b++) {
        struct block_state *block = &cluster->blocks[cluster->block_count++];
        block->cluster = cluster;
        block->shared = malloc(SHARED_START + grid->launch.shared_bytes);
        block->warps = calloc_aligned(warps, sizeof *block->warps);
        ok = block->shared && block->warps;
        for (size_t w = 0; ok && w < warps; w++) {
            block->warps[w].rows = aligned_alloc(HOST_LINE, warp_bytes(grid->code));
            ok = block->warps[w].rows != NULL;
        }
    }
    if (ok)
        return cluster;
    cluster_destroy(cluster, grid);
    return NULL;
}

void cluster_destroy(struct cluster_state *cluster, const struct grid *grid)
{
    if (!cluster)
        return;
    for (struct block_state *block = cluster->blocks;
         block < cluster->blocks + cluster->block_count; block++) {
        for (unsigned w = 0; block->warps && w < launch_warps(&grid->launch); w++) {
            free(block->warps[w].rows);
            free(block->warps[w].log.words.items);
            call_stacks_free(block->warps[w].calls);
        }
        free(block->warps);
        free(block->shared);
    }
    bytes_free(&cluster->printed);
    checker_free(cluster->checker);
    free(cluster);
}

/* Memory that a kernel reads before writing holds zeros, whichever block had it before. */
static void begin_warp(struct warp_state *warp, struct runner *runner, struct block_state *block)
{
    const struct code *code = runner->grid->code;
    row *rows = warp->rows;
    struct log log = {.words = warp->log.words};
    log.words.count = 0;
    call_stacks_free(warp->calls);
    memset(warp, 0, offsetof(struct warp_state, paths));
    warp->rows = rows;
    warp->log = log;
    warp->code = code;
    warp->runner = runner;
    warp->block = block;
    warp->index = (uint32_t)(warp - block->warps);
    warp->local = (uint8_t *)&rows[code->row_count];
    for (size_t lane = 0; code->local_bytes && lane < WARP_LANES; lane++)
        memset(warp->local + lane * code->local_bytes, 0, code->routines->function->frame_bytes);
    warp_begin(warp);
}

void cluster_begin(struct cluster_state *cluster, struct runner *runner, uint64_t index)
{
    const struct launch *launch = &runner->grid->launch;
    const unsigned warps = launch_warps(launch);
    cluster->index = index;
    cluster->alive = cluster->block_count * warps;
    cluster->arrived = cluster->phases = cluster->vain_rounds = 0;
    cluster->instructions = cluster->log_words = 0;
    cluster->busiest = NULL;
    if (runner->grid->code->watches)
        memset(cluster->sights, 0, sizeof cluster->sights);
    cluster->printed.count = 0;
    for (uint32_t b = 0; b < cluster->block_count; b++) {
        struct block_state *block = &cluster->blocks[b];
        block_locate(block, launch, index * cluster->block_count + b);
        block->alive = warps;
        block->has_departures = false;
        memset(block->shared, 0, SHARED_START + launch->shared_bytes);
        memset(block->barriers, 0, sizeof block->barriers);
        for (unsigned w = 0; w < warps; w++)
            begin_warp(&block->warps[w], runner, block);
    }
    if (runner->races)
        checker_begin(cluster);
}

struct round {
    bool ran, yielded, was_short;
    uint8_t idled;
};

void cluster_check_limits(struct cluster_state *cluster, uint64_t instructions, uint64_t log_words)
{
    struct warp_state *warp = cluster->busiest;
    const uint64_t limit = cluster->blocks->warps->runner->grid->instruction_limit;
    const uint64_t most_words = max_u64(LOG_WORDS_PER_INSTRUCTION * limit, LEAST_LOG_WORDS);
    if (warp && warp->alive && (instructions > WARPS_AT_LIMIT * limit || log_words > most_words))
        warp_fault_as(
            FAULT_LIMIT, warp, &warp->code->nodes.items[warp->paths->node], lowest_bit(warp->alive),
            "it and other warps have together %s than the limit of %" PRIu64
            " instructions for each allows. Is this loop endless? If not, raise the limit "
            "with --max-instructions",
            log_words > most_words ? "recorded more" : "run longer", limit);
}

static struct round run_round(struct cluster_state *cluster, struct runner *runner, bool desperate)
{
    const unsigned warps = launch_warps(&runner->grid->launch);
    struct round round = {0};
    uint64_t longest_turn = 0;
    cluster->instructions = cluster->log_words = 0;
    for (uint32_t i = 0; i < cluster->block_count * warps && !runner->failed; i++) {
        struct warp_state *warp = &cluster->blocks[i / warps].warps[i % warps];
        const uint64_t before = warp->executed;
        if (warp->alive && desperate)
            round.ran |= warp_run_desperately(warp, TURN_OPS);
        else if (warp->alive)
            warp_run(warp, TURN_OPS);
        cluster->log_words += warp->log.words.count;
        cluster->instructions += warp->executed + warp->toil;
        if (!warp->alive)
            continue;
        if (warp->executed - before > longest_turn) {
            longest_turn = warp->executed - before;
            cluster->busiest = warp;
        }
        round.idled = (uint8_t)max_u64(round.idled, warp->idled);
        for (uint32_t p = 0; p < warp->path_count; p++)
            round.yielded |= warp->paths[p].state == PATH_YIELDED;
    }
    round.was_short = longest_turn < TURN_OPS;
    cluster_check_limits(cluster, cluster->instructions, cluster->log_words);
    return round;
}

/* Vain rounds before later clusters start. A bounded loop may end by itself, so it gets many. */
static uint32_t patience(const struct runner *runner, enum watching watching)
{
    return watching == WATCHING_CLOSELY || runner->has_residents ? 2 : 4096;
}

enum cluster_end cluster_run(struct cluster_state *cluster)
{
    struct runner *runner = cluster->blocks->warps->runner;
    for (unsigned rounds = 0; rounds < ROUNDS; rounds++) {
        const uint64_t changes = runner->changes;
        const struct round round = run_round(cluster, runner, false);
        if (runner->failed || !cluster->alive)
            return runner->failed ? CLUSTER_FAILED : CLUSTER_DONE;
        const bool moved = runner->changes != changes || run_round(cluster, runner, true).ran;
        if (runner->failed || (!moved && !round.yielded))
            return runner->failed ? CLUSTER_FAILED : CLUSTER_STUCK;
        if (round.idled && round.was_short &&
            ++cluster->vain_rounds >= patience(runner, round.idled))
            return CLUSTER_POLLING;
    }
    return CLUSTER_BUSY;
}

/* BARRIER_COUNT if it waits at none. */
static unsigned barrier_awaited(const struct warp_state *warp)
{
    unsigned number = 0;
    while (number < BARRIER_COUNT && !(warp->block->barriers[number].waiting >> warp->index & 1))
        number++;
    return number;
}

static void describe_wait(const struct warp_state *warp, struct error *err)
{
    const struct path *path = warp->paths;
    for (uint32_t i = 1; i < warp->path_count; i++)
        path = warp->paths[i].state > path->state ? &warp->paths[i] : path;
    const struct node *node = &warp->code->nodes.items[path->node];
    const struct block_state *block = warp->block;
    uint32_t thread[3];
    thread_position(warp, lowest_bit(path->mask | bit(WARP_LANES - 1)), thread);
    error_append(err, "\n  block (%s), thread (%s), at %s, waits for ",
                 shape_text(block->position).text, shape_text(thread).text,
                 place_of(warp->code, node).text);
    const unsigned number = barrier_awaited(warp);
    if (number < BARRIER_COUNT) {
        const struct block_barrier *barrier = &block->barriers[number];
        error_append(err, "barrier %u, which only %u of %u warps reach", number, barrier->arrived,
                     barrier->expected ? barrier->expected : block->alive);
        return;
    }
    error_append(
        err, "%s",
        path->state == PATH_ASLEEP ? "a write that no thread makes (later launches have not begun)"
        : path->state == PATH_AT_MBARRIER ? "an mbarrier's phase that never ends"
                                          : "the cluster's barrier, which some warps never reach");
}

void cluster_report_deadlock(struct cluster_state *cluster)
{
    struct runner *runner = cluster->blocks->warps->runner;
    const unsigned warps = launch_warps(&runner->grid->launch);
    error_set(&runner->error, ST_DEADLOCK, "kernel %s: deadlock: no warp can go on",
              kernel_short_name(runner->grid->code->routines->function->name).text);
    runner->failed = true;
    /* One warp stands for its neighbours at the same place. */
    unsigned shown = 0;
    for (uint32_t i = 0, last = UINT32_MAX; i < cluster->block_count * warps && shown < WARPS_SHOWN;
         i++) {
        const struct warp_state *warp = &cluster->blocks[i / warps].warps[i % warps];
        const uint32_t place = warp->paths->node * (BARRIER_COUNT + 1) + barrier_awaited(warp);
        if (warp->alive && place != last) {
            describe_wait(warp, &runner->error);
            last = place;
            shown++;
        }
    }
}
