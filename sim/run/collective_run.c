/* Times collectives that have the cluster to themselves by symmetry, so any size is quick. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "run/cluster_state.h"

/* Symmetry takes a partly filled node to be full, which is close only in a larger group. */
enum { MOST_FOLLOWED_GPUS = 128 };

static bool find_spread(const struct communicator *ranks, const struct config *config,
                        struct group *group)
{
    uint32_t each = 0;
    while (each < min_u64(ranks->count, config->node_gpus) && ranks->devices[each] == each)
        each++;
    for (uint32_t rank = 0; each && rank < ranks->count; rank++)
        if (ranks->devices[rank] != rank / each * config->node_gpus + rank % each)
            return false;
    struct error ignored;
    if (!each)
        return false;
    if (each == config->node_gpus && ranks->count % each)
        return ranks->count > MOST_FOLLOWED_GPUS &&
               cluster_spread(config, ranks->count, 0, group, &ignored);
    return ranks->count % each == 0 &&
           cluster_spread(config, ranks->count, ranks->count / each, group, &ignored);
}

bool collectives_are_alone(const struct trace *trace, const struct config *config,
                           struct group *group)
{
    const struct communicator *first = trace->communicators.items;
    for (size_t i = 0; i < trace->commands.count; i++)
        if (trace->commands.items[i].kind != COMMAND_COLLECTIVE || trace->commands.items[i].stream)
            return false;
    for (size_t i = 1; i < trace->communicators.count; i++)
        if (first[i].count != first->count ||
            memcmp(first[i].devices, first->devices, first->count * sizeof *first->devices) != 0)
            return false;
    return trace->communicators.count && find_spread(first, config, group);
}

static bool add_row(struct result *result, enum link_kind kind, bool inwards, const char *whose,
                    uint32_t count, double bytes)
{
    char place[40];
    snprintf(place, sizeof place, "%s %s %s", inwards ? "into" : "out of", whose,
             link_belongs_to_node(kind) ? "node" : "GPU");
    return figures_add_link(result, kind, place, count, round(bytes), false);
}

static bool add_slowed_row(struct result *result, const struct group *group, enum link_kind kind,
                           bool inwards, double bytes)
{
    const uint32_t rank = result->config->straggler_rank;
    const uint32_t each = group_node_gpus(result->config, group);
    char place[40];
    snprintf(place, sizeof place, "%s GPU %u", inwards ? "into" : "out of",
             rank / each * result->config->node_gpus + rank % each);
    return figures_add_link(result, kind, place, 1, round(bytes), true);
}

/* A slowed link and the busiest get rows of their own, and the rest share one. */
static bool add_links(struct result *result, const struct group *group, enum link_kind kind,
                      bool inwards, struct link_load load)
{
    const uint32_t all = link_belongs_to_node(kind) ? result->cluster.nodes : result->cluster.gpus;
    const uint32_t rank = result->config->straggler_rank;
    const uint32_t slowed = rank < all && link_is_slowed(result->config, kind, rank);
    double rest = all * load.bytes - load.slowed;
    const uint32_t busiest = all > slowed && load.most > 1.000001 * rest / (all - slowed);
    const uint32_t others = all - slowed - busiest;
    rest = fmax(rest - busiest * load.most, 0);
    const char *whose = busiest ? "the mean other" : slowed ? "each other" : "each";
    return add_row(result, kind, inwards, "the busiest", busiest, load.most) &&
           add_row(result, kind, inwards, whose, others, ratio(rest, others)) &&
           (!slowed || add_slowed_row(result, group, kind, inwards, load.slowed));
}

static void add_load(struct link_load *sum, struct link_load load)
{
    sum->bytes += load.bytes;
    sum->slowed += load.slowed;
    sum->most += load.most;
}

bool collectives_run(const struct trace *trace, const struct group *group, struct result *result,
                     struct error *err)
{
    struct cluster_stats *cluster = &result->cluster;
    struct stats *total = &result->total;
    struct link_load out[LINK_KINDS] = {0}, in[LINK_KINDS] = {0};
    cluster->gpus = group->count;
    cluster->nodes = (uint32_t)divide_up(group->count, group_node_gpus(result->config, group));
    cluster->counted_gpus = 1;
    bool ok = true;
    for (size_t i = 0; ok && i < trace->commands.count; i++) {
        const struct command *command = &trace->commands.items[i];
        if (command->device)
            continue;
        const struct collective_call call = call_of(trace, command);
        struct collective_cost cost;
        if (!cluster_collective(result->config, &call, group, &cost, err))
            return false;
        if (!is_within_time_limit((double)total->time + (double)cost.time, err))
            return false;
        const struct span span = {
            .kind = SPAN_COMMUNICATION, .start = total->time, .end = total->time + cost.time};
        ok = cluster_add_span(cluster, span, collective_names[call.collective]);
        total->time += cost.time;
        total->useful.bytes += (double)call.bytes / group->count;
        cluster->link_joules += cost.joules;
        figures_add_collective(result, command, group->count, cost.method, cost.time);
        figures_add_hbm(result, cost.hbm_bytes);
        for (enum link_kind kind = 0; kind < LINK_KINDS; kind++) {
            add_load(&out[kind], cost.links[kind]);
            add_load(&in[kind], cost.links_in[kind]);
        }
    }
    for (enum link_kind kind = 0; ok && kind < LINK_KINDS; kind++)
        ok = add_links(result, group, kind, false, out[kind]) &&
             add_links(result, group, kind, true, in[kind]);
    figures_add_rest(result, &(struct stats){0}, 1);
    const struct device_row all = {.count = group->count, .exposed = total->time};
    return (ok && array_push(&cluster->devices, all)) || fail_memory(err);
}
