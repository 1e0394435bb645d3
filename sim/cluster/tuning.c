/* The figures are NCCL 2.30's (NVIDIA/nccl@5067397), in microseconds and GB/s. */
#include "cluster/tuning.h"

#include <string.h>

#include "cluster/links.h"

enum { NODE_COUNTS = 3 }; /* one, two, and more */

static const char *const generation_names[] = {"ampere", "hopper", "blackwell"};

/* Except for `ll`, a rate is the most for each of the routes that NCCL's search finds. */
static const struct generation {
    double ll, ring_ll128, tree_ll128[NODE_COUNTS], tree[NODE_COUNTS], nvls_tree[NODE_COUNTS];
    double nvls_efficiency;
    double nvls_head_share;    /* the most of a GPU's NVLink that the search gives to one head */
    bool nvls_tree_sags;       /* in the middle sizes, as a tree does */
    double nvls_tree_channels; /* for each that it has in one node */
} generations[] = {
    {87.7, 20, {20, 20, 20}, {24, 23.6, 17.8}, {24, 23.6, 17.8}, 0.85, 1 / 6.0, false, 1},
    {141, 36.7, {36.7, 36.7, 29}, {38.7, 41.4, 36}, {0, 57.7, 45.5}, 0.85, 1 / 6.0, false, 1},
    {282, 40, {55.6, 31.67, 20}, {70, 42.8, 24}, {0, 96, 80}, 0.74, 1 / 8.0, true, 4 / 3.0},
};

/* Between nodes, LL's limit is the host's. These are for Intel's. */
static const double network_ll[NODE_COUNTS] = {0, 39, 20.4};

static const struct latencies {
    double base, nvlink, pcie, network;
} latencies[ALGO_COUNT][PROTOCOL_COUNT] = {
    [ALGO_RING] = {{6.6, 0.6, 1, 2.7}, {14, 1.9, 2.5, 4}, {8.4, 3.4, 5.7, 14}},
    [ALGO_TREE] = {{6.8, 0.6, 1, 5}, {14, 1.25, 1.9, 8.5}, {8.4, 4, 4, 14}},
    [ALGO_NVLS] = {[PROTOCOL_SIMPLE] = {0, 25, 25, 20.9}},
    [ALGO_PAT] = {[PROTOCOL_SIMPLE] = {8, 4, 4, 14}},
};

/* Tenths of its rate that NCCL expects of a tree, for each power of two from 64 B; then ten. */
static const uint8_t tree_tenths[PROTOCOL_COUNT][23] = {
    {10, 10, 10, 10, 9, 8, 7, 7, 7, 7, 6, 5, 4, 4, 5, 6, 7, 8, 9, 10, 10, 10, 10},
    {10, 10, 10, 10, 10, 9, 8, 8, 8, 7, 6, 6, 6, 6, 6, 6, 8, 9, 9, 9, 9, 10, 10},
    {9, 9, 9, 9, 9, 9, 9, 8, 7, 6, 6, 5, 5, 5, 5, 6, 7, 8, 7, 7, 8, 9, 9},
};

/* A channel is dropped unless it gets this much: its threads, times the bytes for each. */
static const uint32_t least_channel_bytes[PROTOCOL_COUNT] = {512 * 8, 640 * 8, 512 * 64};

static const char *const protocol_settings[] = {"ll", "ll128", "simple", "auto"};

/* The machine as NCCL's search sees it. */
struct view {
    const struct generation *generation;
    struct shape shape;
    unsigned node_class;
    bool has_nvlink;
    double inside, adapter, total; /* rates: of a GPU in its node, to the network, and of a ring */
    double routes;
};

static unsigned index_of(const char *name, const char *const *names, unsigned count)
{
    unsigned index = 0;
    while (index < count - 1 && strcmp(name, names[index]) != 0)
        index++;
    return index;
}

bool tuning_check(const struct config *config, struct error *err)
{
    unsigned chosen;
    return config_choose(config, PARAM_nccl_tuning, generation_names, COUNT_OF(generation_names),
                         &chosen, err) &&
           config_choose(config, PARAM_nccl_protocol, protocol_settings,
                         COUNT_OF(protocol_settings), &chosen, err);
}

enum protocol tuning_protocol(const struct config *config, enum protocol otherwise)
{
    const unsigned named =
        index_of(config->nccl_protocol, protocol_settings, COUNT_OF(protocol_settings));
    return named < PROTOCOL_COUNT ? (enum protocol)named : otherwise;
}

uint32_t tuning_limit_channels(const struct config *config, double wanted)
{
    return (uint32_t)fmax(1, fmin(wanted, fmin(config->nccl_max_channels, config->sm_count / 2.0)));
}

uint32_t tuning_channels(const struct config *config, struct shape shape)
{
    const double link =
        links_topology(config) == TOPOLOGY_NONE ? config->pcie_bandwidth : config->nvlink_bandwidth;
    /* Each route gets two channels. A few fast routes are first split in two. */
    double routes = ceil(link / config->nccl_link_per_channel / 2);
    if (shape.nodes > 1) {
        const bool splits = shape.fewest <= 4 && config->network_bandwidth > 25e9;
        routes = shape.fewest * ceil(config->network_bandwidth / 50e9) * (splits ? 2 : 1);
    }
    return tuning_limit_channels(config, 2 * routes);
}

static struct view look(const struct config *config, struct shape shape)
{
    struct view view = {
        .generation =
            &generations[index_of(config->nccl_tuning, generation_names, COUNT_OF(generations))],
        .shape = shape,
        .node_class = shape.nodes > 2 ? 2 : shape.nodes - 1,
        .has_nvlink = links_topology(config) != TOPOLOGY_NONE,
        .adapter = 0.96 * config->network_bandwidth / 1e9,
        .routes = tuning_channels(config, shape) / 2.0,
    };
    if (network_shares_pcie(config, links_topology(config)))
        view.adapter = fmin(view.adapter, config->pcie_bandwidth / 1e9);
    /* NCCL counts 20 GB/s for an NVLink of 25, and 48 for an adapter of 50. */
    view.total = view.inside =
        (view.has_nvlink ? 0.8 * config->nvlink_bandwidth : config->pcie_bandwidth) / 1e9;
    if (shape.nodes > 1)
        view.total =
            shape.fewest *
            (shape.local == 1 ? view.adapter : fmin(view.adapter, view.inside / (shape.local - 1)));
    return view;
}

static double tree_sag(enum protocol protocol, uint64_t bytes)
{
    unsigned size = 0;
    while (bytes >> size >= 128)
        size++;
    return size < COUNT_OF(tree_tenths[0]) ? tree_tenths[protocol][size] / 10.0 : 1;
}

/* The buffer's bytes, in GB, for each second. */
static double expected_rate(const struct view *v, const struct collective_call *call,
                            struct collective_method method)
{
    const struct generation *g = v->generation;
    const double heads = v->shape.fewest, bus = bus_factor(call->collective, shape_ranks(v->shape));
    const double ll = v->shape.nodes == 1 ? g->ll : network_ll[v->node_class];
    if (method.algorithm == ALGO_RING) {
        const double rates[] = {fmin(ll, v->total / 2),
                                fmin(0.92 * v->total, v->routes * g->ring_ll128), v->total};
        return rates[method.protocol] / bus;
    }
    if (method.algorithm == ALGO_TREE) {
        const double simple = fmin(0.92 * v->total, v->routes * g->tree[v->node_class]);
        const double ll128 = simple * (v->shape.nodes == 1 ? 7 / 9.0 : 120 / 128.0);
        const double rates[] = {fmin(simple / 3.8, ll),
                                fmin(ll128, v->routes * g->tree_ll128[v->node_class]), simple};
        return rates[method.protocol] / 2 * tree_sag(method.protocol, call->bytes);
    }
    if (method.algorithm == ALGO_PAT)
        return 0.75 * v->total;
    const double most = v->inside * g->nvls_head_share;
    const double head =
        2 * g->nvls_efficiency * fmin(v->inside / heads, most) * (heads - 1) / heads;
    if (v->shape.nodes == 1)
        return heads * fmin(head, most) / bus;
    const double between =
        fmin(v->adapter * (v->shape.nodes == 2 ? 2 : 1), g->nvls_tree[v->node_class]);
    return heads * fmin(head, between) / bus *
           (g->nvls_tree_sags ? tree_sag(PROTOCOL_SIMPLE, call->bytes) : 1);
}

static double expected_latency(const struct view *v, const struct collective_call *call,
                               struct collective_method method)
{
    const struct latencies *l = &latencies[method.algorithm][method.protocol];
    const double nodes = v->shape.nodes, local = v->shape.local, levels = floor(log2(nodes));
    const double ranks = shape_ranks(v->shape);
    const bool is_simple = method.protocol == PROTOCOL_SIMPLE;
    double inside = v->has_nvlink ? l->nvlink : l->pcie;
    if (method.algorithm == ALGO_NVLS)
        return inside + 2 * levels * l->network;
    if (method.algorithm == ALGO_PAT)
        return l->base + levels * l->network / 3.5 + 2.8 * ranks;
    if (method.algorithm == ALGO_TREE)
        return l->base + 2 * ((local - 1) * inside + levels * l->network);
    if (call->collective == COLLECTIVE_BROADCAST)
        return l->base + (nodes == 1 ? inside : ranks * l->network);

    /* With one GPU in each node, no work hides a hop; with more, the host posts at every step. */
    const double between = local == 1 ? latencies[ALGO_TREE][method.protocol].network : l->network;
    if (nodes > 1)
        inside = fmax(inside, is_simple ? 3 : 1);
    const bool twice = call->collective == COLLECTIVE_ALL_REDUCE;
    const double lap = (ranks - nodes) * inside + (nodes - 1) * between;
    const bool plateaus =
        twice && is_simple && nodes > 1 && (double)call->bytes >= 128 * v->routes * ranks;
    return (l->base + (twice ? 2 : 1) * lap) * (plateaus ? 1.4 : 1);
}

/* Why the algorithm cannot run this collective here, or NULL. */
static const char *obstacle(const struct config *config, enum collective collective,
                            enum algorithm algorithm, struct shape shape)
{
    const bool has_parts =
        collective == COLLECTIVE_ALL_GATHER || collective == COLLECTIVE_REDUCE_SCATTER;
    if (algorithm == ALGO_TREE && has_parts)
        return "only all_reduce and broadcast have a tree";
    if (algorithm == ALGO_PAT && !has_parts)
        return "only all_gather and reduce_scatter have it";
    if (algorithm == ALGO_PAT && shape.local > 1)
        return "it needs exactly one GPU in each node";
    if (algorithm != ALGO_NVLS)
        return NULL;
    if (links_topology(config) != TOPOLOGY_SWITCH || !config->nvlink_reduction)
        return "it needs nvlink.topology=switch and nvlink.reduction=1";
    if (shape.fewest < 2)
        return "it needs two or more GPUs in each node";
    return has_parts && shape.nodes > 1 ? "only all_reduce and broadcast use it across nodes"
                                        : NULL;
}

static uint32_t channels_used(const struct config *config, const struct collective_call *call,
                              const struct view *view, struct collective_method method)
{
    const struct shape shape = view->shape;
    if (method.algorithm == ALGO_NVLS)
        return tuning_limit_channels(
            config, ceil(config->nvlink_bandwidth / config->nccl_link_per_nvls_channel) *
                        (shape.nodes > 1 ? view->generation->nvls_tree_channels : 1));
    double least = least_channel_bytes[method.protocol];
    if (method.algorithm == ALGO_RING && method.protocol == PROTOCOL_LL)
        least *= shape_ranks(shape);
    return (uint32_t)fmin(tuning_channels(config, shape), fmax((double)call->bytes / least, 1));
}

static bool is_considered(const struct collective_call *call, enum algorithm wanted,
                          enum algorithm algorithm)
{
    if (wanted != ALGO_AUTO)
        return algorithm == wanted;
    if (call->collective == COLLECTIVE_ALL_REDUCE)
        return algorithm != ALGO_DIRECT;
    return algorithm == ALGO_RING || algorithm == ALGO_PAT;
}

bool tuning_choose(const struct config *config, const struct collective_call *call,
                   struct shape shape, struct choice *choice, struct error *err)
{
    enum algorithm wanted = call->algorithm == ALGO_DIRECT ? ALGO_AUTO : call->algorithm;
    const char *why = obstacle(config, call->collective, wanted, shape);
    if (why)
        return fail(err, "%s cannot use algo=%s on %s: %s; use auto or ring",
                    collective_names[call->collective], algorithm_names[wanted], config->name, why);

    const struct view view = look(config, shape);
    const enum protocol forced = tuning_protocol(config, PROTOCOL_COUNT);
    *choice = (struct choice){.seconds = INFINITY};
    struct collective_method m = {0};
    for (m.algorithm = ALGO_RING; m.algorithm < ALGO_COUNT; m.algorithm++) {
        if (!is_considered(call, wanted, m.algorithm) ||
            obstacle(config, call->collective, m.algorithm, shape))
            continue;
        for (m.protocol = 0; m.protocol < PROTOCOL_COUNT; m.protocol++) {
            /* LL128 counts on whole 128-byte stores, which PCIe between GPUs does not promise. */
            bool allowed = m.protocol != PROTOCOL_LL128 || view.has_nvlink || shape.local == 1;
            if (forced != PROTOCOL_COUNT)
                allowed = m.protocol == forced;
            if (m.algorithm == ALGO_NVLS || m.algorithm == ALGO_PAT)
                allowed = m.protocol == PROTOCOL_SIMPLE && (allowed || wanted == m.algorithm);
            if (!allowed)
                continue;
            const double seconds = expected_latency(&view, call, m) / 1e6 +
                                   (double)call->bytes / 1e9 / expected_rate(&view, call, m);
            if (seconds < choice->seconds)
                *choice = (struct choice){m, seconds};
        }
    }
    choice->method.channels = channels_used(config, call, &view, choice->method);
    return true;
}
