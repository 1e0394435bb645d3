/* Buffer and chunk sizes are NCCL 2.30's defaults, for each channel. */
#include "cluster/planner.h"

#include <string.h>

#include "base/units.h"
#include "cluster/links.h"
#include "cluster/tuning.h"

#define KIB 1024.0

/* A connection's buffer has this many slots. */
enum { SLOTS = 8 };

/* The payload that fits a slot, and that a channel's threads hold at once. */
static const double slot_bytes[PROTOCOL_COUNT] = {32 * KIB, 576000, 512 * KIB};
static const double grain_bytes[PROTOCOL_COUNT] = {KIB, 38400, 512 * KIB};

static void add_stage(struct schedule *s, enum stage stage, bool wanted)
{
    if (wanted)
        s->stages[s->stage_count++] = stage;
}

/* Takes NCCL's costs for the method, which the caller may then change. */
static void use_method(struct schedule *s, const struct config *config,
                       struct collective_method method)
{
    const double widths[] = {config->nccl_ll_width, config->nccl_ll128_width,
                             config->nccl_send_width};
    const sim_time hops[] = {0, config->nccl_ll128_latency, config->nccl_simple_latency};
    s->method = method;
    s->width = widths[method.protocol];
    s->copy_width = config->nccl_copy_width;
    s->hop_latency = hops[method.protocol];
    s->setup =
        config->nccl_launch + (method.protocol == PROTOCOL_SIMPLE ? config->nccl_simple_setup : 0);
    s->lane_channels = s->remote_channels = method.channels;
}

static void use_lanes(struct schedule *s, uint32_t routes)
{
    s->lanes = s->splits = (uint32_t)min_u64(routes, s->method.channels);
    s->lane_channels = s->remote_channels = (double)s->method.channels / s->lanes;
}

/* So many pieces, of at most `most` bytes for each of a lane's channels, make one split. */
static double pieces(const struct schedule *s, double bytes, double most)
{
    return fmax(1, ceil(bytes / s->parts / s->splits / s->lane_channels / most));
}

/* Except under LL128, a ring takes two slices in turn, so sending one hides the other's hop. */
static void plan_ring(struct schedule *s, enum collective collective, double bytes)
{
    const enum protocol protocol = s->method.protocol;
    use_lanes(s, s->shape.nodes > 1 || s->zigzag ? s->shape.fewest : 1);
    if (collective == COLLECTIVE_BROADCAST) {
        add_stage(s, STAGE_RING_RELAY, true);
        s->chunks = (uint64_t)pieces(s, bytes, grain_bytes[protocol]);
        s->posts = pieces(s, bytes, slot_bytes[protocol]) / (double)s->chunks;
        return;
    }
    add_stage(s, STAGE_RING_REDUCE, collective != COLLECTIVE_ALL_GATHER);
    add_stage(s, STAGE_RING_GATHER, collective != COLLECTIVE_REDUCE_SCATTER);
    add_stage(s, STAGE_BUFFER, true);
    s->parts = schedule_ranks(s);
    s->one_crew = true;
    s->window = protocol == PROTOCOL_LL128 ? 1 : 2;
    const bool is_simple = protocol == PROTOCOL_SIMPLE;
    s->chunks = s->window * (uint64_t)pieces(s, bytes, slot_bytes[protocol] * (is_simple ? 4 : 1));
    s->posts = 1;
}

static void plan_tree(struct schedule *s, enum collective collective, double bytes)
{
    const enum protocol protocol = s->method.protocol;
    const bool reduces = collective == COLLECTIVE_ALL_REDUCE;
    const uint32_t depth = tree_depth(s->shape.nodes);
    use_lanes(s, reduces && depth ? 2 * s->shape.fewest : 1);
    add_stage(s, STAGE_CHAIN_UP, reduces);
    add_stage(s, STAGE_TREE_UP, reduces && depth);
    add_stage(s, STAGE_TREE_DOWN, depth);
    add_stage(s, STAGE_CHAIN_DOWN, true);
    s->level_window = 4; /* two chunks on each hop, up and down */
    s->window = s->level_window * (s->shape.local + depth);

    /* A deep tree wants more messages, and so smaller ones, to fill it. */
    double message = slot_bytes[protocol];
    const double wanted = (1 + depth + 0.1 * s->shape.local) / s->shape.local;
    while (protocol == PROTOCOL_LL128 && message > 32 * KIB &&
           pieces(s, bytes, message) < wanted * (message > 128 * KIB ? 64 : 16))
        message /= 2;
    s->chunks = (uint64_t)pieces(s, bytes, fmin(message, grain_bytes[protocol]));
    s->posts = pieces(s, bytes, message) / (double)s->chunks;
}

/* The largest message has half of the parts, and two chunks' must fit a connection's buffer. */
static void plan_pat(struct schedule *s, enum collective collective, double bytes)
{
    add_stage(s, collective == COLLECTIVE_ALL_GATHER ? STAGE_PAT_GATHER : STAGE_PAT_REDUCE, true);
    add_stage(s, STAGE_BUFFER, true);
    s->parts = schedule_ranks(s);
    s->one_crew = true;
    s->window = 2;
    s->chunks = (uint64_t)pieces(s, bytes, SLOTS * slot_bytes[PROTOCOL_SIMPLE] / s->parts);
    s->posts = 1;
}

/* Every channel serves every head. */
static void plan_nvls(struct schedule *s, enum collective collective, double bytes)
{
    const bool reduces =
        collective == COLLECTIVE_ALL_REDUCE || collective == COLLECTIVE_REDUCE_SCATTER;
    const bool spreads = collective != COLLECTIVE_REDUCE_SCATTER, remote = s->shape.nodes > 1;
    add_stage(s, STAGE_BUFFER, reduces);
    add_stage(s, STAGE_SWITCH_REDUCE, reduces);
    add_stage(s, STAGE_TREE_UP, remote && reduces);
    add_stage(s, STAGE_TREE_DOWN, remote);
    add_stage(s, STAGE_SWITCH_MULTICAST, spreads);
    add_stage(s, STAGE_BUFFER, spreads);
    if (collective != COLLECTIVE_BROADCAST) {
        s->parts = s->shape.fewest;
        s->splits = remote ? 2 : 1;
        s->lanes = s->parts * s->splits;
    }
    s->level_window = 4;
    s->window = SLOTS + s->level_window * tree_depth(s->shape.nodes);

    /* Chunks shrink until there are enough to keep the stages busy. */
    static const double enough[2][3] = {{64, 8, 2}, {16, 4, 1}};
    double most = 128 * KIB;
    for (unsigned i = 0; i < 3; i++)
        if (bytes < enough[remote][i] * s->parts * s->method.channels * most)
            most /= 2;
    s->chunks = (uint64_t)pieces(s, bytes, most / s->splits);
    s->lane_channels /= s->lanes;
    s->posts = 1;
}

/* Each rank adds up everything itself if that is little, and otherwise one part, which it shares.
 */
static void plan_direct(struct schedule *s, const struct config *config, double bytes)
{
    const uint32_t ranks = s->shape.local;
    const bool two_shots = ranks > 2 && bytes * ranks >= 2048 * KIB;
    use_method(s, config,
               (struct collective_method){ALGO_DIRECT, PROTOCOL_SIMPLE,
                                          tuning_channels(config, s->shape)});
    s->setup =
        strcmp(config->run_launch, "graph") == 0 ? config->launch_graph : config->launch_stream;
    s->hop_latency = config->nccl_direct_latency;
    add_stage(s, STAGE_ALL_ADD, true);
    add_stage(s, STAGE_ALL_COPY, two_shots);
    s->parts = two_shots ? ranks : 1;
    s->one_crew = true;
    s->chunks = (uint64_t)pieces(s, bytes, slot_bytes[PROTOCOL_SIMPLE]);
}

/*
 * In one node, NCCL leaves room for a send to every rank, however few there are. It doubles a
 * send's share of `all` channels only while each would carry over 32 slots.
 */
static double channels_for_send(double all, uint32_t ranks, double bytes)
{
    double channels = all;
    while (channels * ranks > all && channels >= 2)
        channels /= 2;
    while (bytes / channels > 32 * slot_bytes[PROTOCOL_SIMPLE] && 2 * channels <= all)
        channels *= 2;
    return channels;
}

/* All-to-all and send_recv are NCCL's sends, for which there is no algorithm to choose. */
static void plan_sends(struct schedule *s, const struct config *config, bool to_all, double bytes)
{
    const uint32_t ranks = schedule_ranks(s), local = s->shape.local;
    const double each = to_all ? bytes / ranks : bytes;
    const uint32_t opened = tuning_channels(config, s->shape);
    const double all = tuning_limit_channels(
        config, exp2(ceil(log2(tuning_channels(config, even_shape(1, local))))));
    const enum protocol protocol =
        tuning_protocol(config, each <= 16 * KIB ? PROTOCOL_LL : PROTOCOL_SIMPLE);

    /* A peer in another node gets two channels, or one in a large communicator. */
    const double for_remote = ceil(config->network_bandwidth / 50e9) * (ranks > 2 * opened ? 1 : 2);
    const double useful = ceil(fmax(each, 1) / (64 * KIB));
    const double between = fmin(all, fmin(useful, for_remote) * (to_all ? ranks - local : 1));
    const double share = to_all           ? all / local
                         : ranks == local ? channels_for_send(all, ranks, bytes)
                                          : all;
    const double inside = local == 1 ? between : fmin(useful, share);
    const double held = to_all ? fmin(all, inside * local + between) : inside;
    use_method(s, config,
               (struct collective_method){ALGO_DIRECT, protocol, (uint32_t)ceil(fmax(held, 1))});
    s->lane_channels = inside;
    s->remote_channels = between;
    s->width = fmin(s->width, config->nccl_peer_width);
    s->setup = config->nccl_launch +
               config->nccl_peer_setup * (to_all ? min_u64(ranks, s->method.channels) : 2);
    /* Under Simple, the flag waits for NVLink to acknowledge the data. PCIe keeps them in order. */
    const bool fences = protocol == PROTOCOL_SIMPLE && links_topology(config) != TOPOLOGY_NONE;
    s->hop_latency = fences ? 2 * config->nvlink_latency : 0;
    add_stage(s, to_all ? STAGE_EXCHANGE : STAGE_SHIFT, true);
    add_stage(s, STAGE_BUFFER, true);
    if (to_all) {
        s->parts = ranks;
        s->lanes = local + (s->shape.nodes > 1);
    }
    s->chunks = (uint64_t)pieces(s, bytes, slot_bytes[PROTOCOL_SIMPLE]);
    s->posts = to_all ? 1 / between : 0;
}

static bool begin(struct schedule *s, const struct config *config, uint64_t bytes,
                  struct shape shape, struct error *err)
{
    *s = (struct schedule){.shape = shape,
                           .zigzag = links_topology(config) == TOPOLOGY_MESH,
                           .parts = 1,
                           .splits = 1,
                           .lanes = 1,
                           .chunks = 1,
                           .window = SLOTS};
    const double rate = shape.nodes > 1                           ? config->network_bandwidth
                        : links_topology(config) == TOPOLOGY_NONE ? config->pcie_bandwidth
                                                                  : config->nvlink_bandwidth;
    s->expected_seconds = (double)config->nccl_launch / FS_PER_SECOND + (double)bytes / rate;
    return bytes <= MAX_COLLECTIVE_BYTES ||
           fail(err, "%s is too much to send between GPUs; the most is %s",
                quantity_rounded((double)bytes, DIM_BYTES).text,
                quantity_rounded((double)MAX_COLLECTIVE_BYTES, DIM_BYTES).text);
}

static bool plan_chosen(struct schedule *s, const struct config *config,
                        const struct collective_call *call, struct error *err)
{
    struct choice choice;
    if (!tuning_choose(config, call, s->shape, &choice, err))
        return false;
    use_method(s, config, choice.method);
    s->expected_seconds = choice.seconds;
    if (choice.method.algorithm == ALGO_RING) {
        plan_ring(s, call->collective, (double)call->bytes);
    } else if (choice.method.algorithm == ALGO_TREE) {
        plan_tree(s, call->collective, (double)call->bytes);
    } else if (choice.method.algorithm == ALGO_PAT) {
        plan_pat(s, call->collective, (double)call->bytes);
    } else {
        plan_nvls(s, call->collective, (double)call->bytes);
        if (s->shape.nodes == 1) /* there are no peers to trade buffers with */
            s->setup = config->nccl_launch;
        s->width = config->nccl_nvls_width;
        s->sum_interval = config->nccl_nvls_interval;
        s->copy_width = config->nccl_nvls_copy_width;
    }
    if (choice.method.protocol == PROTOCOL_LL) /* the host passes it on with no fence */
        s->posts = 0;
    return true;
}

bool plan_collective(const struct config *config, const struct collective_call *call,
                     struct shape shape, struct schedule *s, struct error *err)
{
    const enum collective collective = call->collective;
    const double bytes = (double)call->bytes;
    if (!begin(s, config, call->bytes, shape, err))
        return false;
    if (collective == COLLECTIVE_BROADCAST && (s->root = call->root) >= schedule_ranks(s))
        return fail(err, "the broadcast's root is rank %u; expected 0 to %u", call->root,
                    schedule_ranks(s) - 1);

    if (schedule_ranks(s) == 1) { /* NCCL makes a plain copy, with no channels */
        s->method = (struct collective_method){ALGO_DIRECT, PROTOCOL_SIMPLE, 0};
        s->setup = config->nccl_launch;
        add_stage(s, STAGE_BUFFER, true);
    } else if (collective == COLLECTIVE_ALL_TO_ALL || collective == COLLECTIVE_SEND_RECV) {
        if (call->algorithm == ALGO_TREE || call->algorithm == ALGO_NVLS ||
            call->algorithm == ALGO_PAT)
            return fail(err,
                        "%s cannot use algo=%s: each piece goes straight to its rank; use auto",
                        collective_names[collective], algorithm_names[call->algorithm]);
        plan_sends(s, config, collective == COLLECTIVE_ALL_TO_ALL, bytes);
    } else if (call->algorithm == ALGO_DIRECT && collective == COLLECTIVE_ALL_REDUCE &&
               shape.nodes == 1 && links_topology(config) == TOPOLOGY_SWITCH) {
        plan_direct(s, config, bytes);
    } else if (!plan_chosen(s, config, call, err)) {
        return false;
    }
    s->chunk_bytes = bytes / s->parts / s->splits / (double)s->chunks;
    return true;
}

bool plan_copy(const struct config *config, uint64_t bytes, struct shape shape, struct schedule *s,
               struct error *err)
{
    if (!begin(s, config, bytes, shape, err))
        return false;
    s->method = (struct collective_method){ALGO_DIRECT, PROTOCOL_SIMPLE, 0};
    s->setup = config->pcie_latency;
    add_stage(s, STAGE_ONE_WAY, true);
    s->chunks = 1 + bytes / (4 << 20);
    s->chunk_bytes = (double)bytes / (double)s->chunks;
    return true;
}
