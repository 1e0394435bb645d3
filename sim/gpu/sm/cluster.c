/*
 * What passes between the blocks of a cluster: shared-memory accesses, mbarrier updates, copied
 * data and the cluster barrier. A cluster's blocks all start in one cycle, so no message comes too
 * early. One for a block that has left changes nothing, though a load still gets its answer.
 */
#include <string.h>

#include "gpu/sm/sm.h"

/* A block that has no warp left has arrived at every barrier to come. */
#define ALL_BARRIERS UINT32_MAX

void cluster_join(struct sm *sm, struct resident_block *block, const struct message *start)
{
    const struct job *job = &sm->chip->jobs[start->job];
    struct cluster *cluster = &block->cluster;
    cluster->size = start->cluster_size;
    cluster->rank = start->rank;
    cluster->key = job->serial << 32 | (start->line - start->rank);
    cluster->has_barrier = job->program.has_cluster_barrier;
    if (cluster->size == 1 && !cluster->has_barrier)
        return;
    cluster->announced = cluster->waiting = 0;
    cluster->released_at = 0;
    memset(cluster->heard, 0, sizeof cluster->heard);
    memcpy(cluster->sms, sm->neighbours, sizeof cluster->sms);
    cluster->sms[cluster->rank] = sm->unit.number;
}

static void post(struct sm *sm, unsigned to, struct message *message, uint64_t cycle)
{
    message->time = clock_time(&sm->chip->sm_clock, cycle + sm->config->cluster_latency);
    message->source = sm->unit.number;
    outbox_post(sm->worker->outbox, to, LANE_PEER, message);
}

void cluster_send(struct sm *sm, const struct resident_block *from, unsigned rank,
                  struct message *message, uint64_t cycle)
{
    message->line = from->cluster.key + rank;
    post(sm, from->cluster.sms[rank], message, cycle);
}

uint64_t cluster_access(struct sm *sm, struct warp *warp, unsigned rank, unsigned passes)
{
    const struct op *op = warp->op->op;
    const unsigned bytes = warp->lanes * op->width;
    const bool has_result = op->kind != OP_STORE && op->write_count;
    const unsigned out = op->kind == OP_LOAD ? 0 : bytes, back = has_result ? bytes : 0;
    struct message request = {.kind = MSG_SHARED,
                              .id = (uint16_t)(warp - sm->warps),
                              .value = warp->op->index,
                              .passes = (uint16_t)passes,
                              .bytes_back = (uint16_t)back};
    uint64_t sent = take_request_port(sm, out);
    cluster_send(sm, warp->block, rank, &request, sent);
    tally_of(sm, warp)->counters.cluster_bytes += out + back;
    warp->busy_until = max_u64(warp->busy_until, sent);
    if (has_result) {
        set_result(warp, warp->op, RESULT_PENDING);
        warp->accesses++;
    }
    return sent;
}

static void serve_access(struct sm *sm, struct resident_block *block, struct message request)
{
    uint64_t done = sm->now;
    if (block) {
        done = take_banks(&sm->lsu, sm->now, request.passes) + request.passes;
        sm->worker->tallies[block->job]->ops[request.value].shared_wavefronts += request.passes;
        block->end = max_u64(block->end, done);
    }
    if (request.bytes_back) {
        request.kind = MSG_SHARED_DATA;
        post(sm, request.source, &request,
             max_u64(done, take_request_port(sm, request.bytes_back)));
    }
}

static void take_data(struct sm *sm, const struct message *reply)
{
    struct warp *warp = &sm->warps[reply->id];
    const struct timed_op *op = &sm->chip->jobs[warp->job].program.ops[reply->value];
    const uint64_t done = sm->now + op->latency - IN_LATENCY;
    set_result_at(warp, op, done);
    warp->busy_until = max_u64(warp->busy_until, done);
    warp->accesses--;
    sync_check_wait(sm, warp);
}

/* How many barriers the whole cluster is known to have reached. */
static uint32_t barriers_passed(const struct cluster *cluster)
{
    uint32_t least = ALL_BARRIERS;
    for (unsigned rank = 0; rank < cluster->size; rank++)
        least = (uint32_t)min_u64(least, cluster->heard[rank]);
    return least;
}

/* A block speaks for its warps: it tells the whole cluster when the last of them has arrived. */
void cluster_announce(struct sm *sm, struct resident_block *block, uint64_t cycle)
{
    struct cluster *cluster = &block->cluster;
    uint32_t reached = ALL_BARRIERS;
    for (uint32_t rest = block->alive; rest; rest &= rest - 1)
        reached = (uint32_t)min_u64(reached, block->waits.items[lowest_bit(rest)].cluster_arrivals);
    if (reached == cluster->announced)
        return;
    cluster->announced = reached;
    struct message news = {.kind = MSG_ARRIVED, .id = cluster->rank, .value = reached};
    for (unsigned rank = 0; rank < cluster->size; rank++)
        cluster_send(sm, block, rank, &news, cycle);
}

void cluster_arrive(struct sm *sm, struct warp *warp)
{
    if (!is_another_path(&warp->waits->cluster_lanes, warp->mask)) {
        warp->waits->cluster_arrivals++;
        cluster_announce(sm, warp->block, sm->now + 1);
    }
    warp_delay(sm, warp, STATE_barrier, 0);
}

void cluster_wait(struct sm *sm, struct warp *warp)
{
    struct cluster *cluster = &warp->block->cluster;
    if (barriers_passed(cluster) >= warp->waits->cluster_arrivals) {
        warp_delay(sm, warp, STATE_barrier, cluster->released_at);
        return;
    }
    cluster->waiting |= (uint32_t)bit(warp->index_in_block);
    warp_wait(warp, WAIT_CLUSTER, sm->now + 1);
}

static void hear_arrival(struct sm *sm, struct resident_block *block, const struct message *news)
{
    struct cluster *cluster = &block->cluster;
    const uint32_t before = barriers_passed(cluster);
    cluster->heard[news->id] = (uint32_t)max_u64(cluster->heard[news->id], news->value);
    const uint32_t passed = barriers_passed(cluster);
    if (passed == before)
        return;
    cluster->released_at = sm->now + sm->config->cluster_barrier_latency;
    uint32_t released = 0;
    for (uint32_t rest = cluster->waiting; rest; rest &= rest - 1)
        if (block->waits.items[lowest_bit(rest)].cluster_arrivals <= passed)
            released |= (uint32_t)bit(lowest_bit(rest));
    cluster->waiting &= ~released;
    resume_all(sm, block, released, cluster->released_at);
}

static struct resident_block *find_block(struct sm *sm, uint64_t key)
{
    for (unsigned i = 0; i < sm->config->sm_max_blocks; i++) {
        struct resident_block *block = &sm->blocks[i];
        if (block->streams && block->cluster.key + block->cluster.rank == key)
            return block;
    }
    return NULL;
}

void cluster_take_message(struct sm *sm, const struct message *message)
{
    if (message->kind == MSG_SHARED_DATA) {
        take_data(sm, message);
        return;
    }
    struct resident_block *block = find_block(sm, message->line);
    if (message->kind == MSG_SHARED)
        serve_access(sm, block, *message);
    else if (block && message->kind == MSG_ARRIVED)
        hear_arrival(sm, block, message);
    else if (block && message->kind == MSG_DELIVER)
        tma_take_delivery(sm, block, message);
    else if (block)
        mbarrier_update(sm, block, message->address, message->id % 256, message->id / 256,
                        message->value, sm->now);
}
