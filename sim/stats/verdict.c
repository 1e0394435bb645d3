#include "stats/verdict.h"

#include <math.h>
#include <stdarg.h>
#include <string.h>

/* Below this share of its peak, a resource is not what holds a kernel back. */
static const double saturated = 0.6;

static const struct resource {
    const char *name, *metric, *bound;
    bool of_active_sms;
} resources[RESOURCE_COUNT] = {
    {"HBM", "hbm_utilization", "memory", false},
    {"L2", "l2_utilization", "memory", false},
    {"L2 link", "l2_link_utilization", "memory", false},
    {"network", "noc_utilization", "memory", false},
    {"L1/shared", "l1_utilization", "memory", true},
    {"load/store", "lsu_utilization", "memory", true},
    {"Tensor Core", "tensor_utilization", "compute", true},
    {"FP32", "fp32_utilization", "compute", true},
    {"FP16", "fp16_utilization", "compute", true},
    {"FP64", "fp64_utilization", "compute", true},
    {"integer", "int_utilization", "compute", true},
    {"SFU", "sfu_utilization", "compute", true},
    {"uniform", "uniform_utilization", "compute", true},
    {"issue", "issue_utilization", "compute", true},
};

static double running_share(const struct stats *stats)
{
    return ratio((double)(stats->time - stats->launch_time), (double)stats->time);
}

void rank_resources(const struct subject *subject, struct resource_use uses[RESOURCE_COUNT])
{
    double active = metric_named(subject, "sm_utilization");
    for (unsigned i = 0; i < RESOURCE_COUNT; i++) {
        const struct resource *resource = &resources[i];
        double share =
            metric_named(subject, resource->metric) * (resource->of_active_sms ? active : 1);
        share = fmin(1, ratio(share, running_share(subject->stats)));
        unsigned at = i;
        for (; at && uses[at - 1].share < share; at--)
            uses[at] = uses[at - 1];
        uses[at] = (struct resource_use){resource->name, resource->bound, share};
    }
}

void rank_states(const struct stats *stats, enum warp_state order[STATE_COUNT])
{
    for (enum warp_state state = 0; state < STATE_COUNT; state++) {
        unsigned at = state;
        for (; at && stats->ops.states[order[at - 1]] < stats->ops.states[state]; at--)
            order[at] = order[at - 1];
        order[at] = state;
    }
}

const char *const occupancy_limit_nouns[LIMIT_COUNT] = {"warp slots", "block slots", "registers",
                                                        "shared memory"};

static const char *occupancy_cause(const struct subject *subject)
{
    return metric_named(subject, "waves") < 1
               ? "the grid's size"
               : occupancy_limit_nouns[subject->kernel->occupancy.limit];
}

PRINTF_LIKE(2, 3) static void say(struct verdict *verdict, const char *format, ...)
{
    size_t used = strlen(verdict->text);
    va_list args;
    va_start(args, format);
    vsnprintf(verdict->text + used, sizeof verdict->text - used, format, args);
    va_end(args);
}

static void say_main_stall(struct verdict *verdict, const struct stats *stats)
{
    enum warp_state order[STATE_COUNT];
    rank_states(stats, order);
    enum warp_state state = order[order[0] == STATE_selected];
    say(verdict, "warps spend %.0f%% of their time %s",
        100 * ratio((double)stats->ops.states[state], (double)stats->counters.warp_cycles),
        warp_states[state].help);
}

static void explain_latency(struct verdict *verdict, const struct subject *subject)
{
    const struct config *config = subject->config;
    say(verdict, "Latency-bound: no unit is near its peak, and ");
    say_main_stall(verdict, subject->stats);
    uint64_t blocks = subject->stats->counters.blocks;
    double warps = metric_named(subject, "occupancy") * config->sm_max_warps;
    double active = ratio(metric_named(subject, "sm_utilization"), running_share(subject->stats));
    if (subject->kernel && blocks < config->sm_count)
        say(verdict, ". The grid has work for only %u of %u SMs.", (unsigned)blocks,
            config->sm_count);
    else if (active < 0.5)
        say(verdict, ". SMs hold no block for %.0f%% of the time.", 100 * (1 - active));
    else if (subject->kernel)
        say(verdict, ". An SM holds %.3g warps to cover that, limited by %s.", warps,
            occupancy_cause(subject));
    else
        say(verdict, ". An SM holds %.3g warps to cover that.", warps);
}

/* Work that the code could have avoided, where it is large enough to matter. */
static void mention_waste(struct verdict *verdict, const struct subject *subject)
{
    const struct op_stats *ops = &subject->stats->ops;
    double wasted = ratio((double)ops->global_wasted_sectors, (double)ops->global_sectors);
    double conflicts = ratio((double)ops->shared_bank_conflicts, (double)ops->shared_wavefronts);
    double idle_lanes = 1 - metric_named(subject, "simt_efficiency");
    bool memory = strcmp(verdict->bound, "compute") != 0;
    if (memory && wasted > 0.3)
        say(verdict, " Scattered accesses waste %.0f%% of the sectors.", 100 * wasted);
    else if (memory && conflicts > 0.3)
        say(verdict, " Bank conflicts take %.0f%% of shared memory's time.", 100 * conflicts);
    else if (idle_lanes > 0.3)
        say(verdict, " Divergence and predication leave %.0f%% of the lanes idle.",
            100 * idle_lanes);
}

struct verdict verdict_of(const struct subject *subject)
{
    const struct stats *stats = subject->stats;
    struct verdict verdict = {.bound = "launch"};
    if (!stats->ops.states[STATE_selected]) {
        say(&verdict, "No instruction ran.");
        return verdict;
    }
    if (running_share(stats) < 0.5) {
        say(&verdict,
            "Launch-bound: there is so little work that launching takes %.0f%% of the "
            "time. After that, ",
            100 * (1 - running_share(stats)));
        say_main_stall(&verdict, stats);
        say(&verdict, ".");
        return verdict;
    }

    struct resource_use uses[RESOURCE_COUNT];
    rank_resources(subject, uses);
    /* Opening a row for every few bytes chokes HBM well below its peak, and the queues show it. */
    double row_hits = metric_named(subject, "dram_row_hit_rate");
    double throttled =
        ratio((double)stats->ops.states[STATE_lg_throttle], (double)stats->counters.warp_cycles);
    bool choked = strcmp(uses[0].name, "HBM") == 0 && row_hits < 0.5 &&
                  (stats->counters.l2_queue_full || throttled > 0.1);
    if (uses[0].share >= saturated || choked) {
        verdict.bound = uses[0].bound;
        say(&verdict, "%s-bound: %s use is %.0f%% of peak",
            strcmp(verdict.bound, "memory") == 0 ? "Memory" : "Compute", uses[0].name,
            100 * uses[0].share);
        if (choked)
            say(&verdict, ", with queues full because %.0f%% of its requests must open a row",
                100 * (1 - row_hits));
        say(&verdict, "; ");
        say_main_stall(&verdict, stats);
        say(&verdict, ".");
    } else {
        verdict.bound = "latency";
        explain_latency(&verdict, subject);
    }
    mention_waste(&verdict, subject);
    return verdict;
}
