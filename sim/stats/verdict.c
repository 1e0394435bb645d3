#include "stats/verdict.h"

#include <ctype.h>
#include <math.h>
#include <stdarg.h>
#include <string.h>

const char *const bound_names[BOUND_COUNT] = {"compute", "memory", "latency", "launch",
                                              "communication"};

static const struct resource {
    const char *name, *metric;
    enum bound bound;
    bool of_active_sms;
} resources[RESOURCE_COUNT] = {
    {"HBM", "hbm_utilization", BOUND_MEMORY, false},
    {"HBM row", "hbm_row_utilization", BOUND_MEMORY, false},
    {"L2", "l2_busiest_utilization", BOUND_MEMORY, false},
    {"L2 link", "l2_link_utilization", BOUND_MEMORY, false},
    {"die link", "die_link_utilization", BOUND_MEMORY, false},
    {"network", "noc_utilization", BOUND_MEMORY, false},
    {"Tensor Core", "tensor_utilization", BOUND_COMPUTE, true}, /* it wins a tie with its feeder */
    {"L1/shared", "l1_utilization", BOUND_MEMORY, true},
    {"load/store", "lsu_utilization", BOUND_MEMORY, true},
    {"TMA", "tma_utilization", BOUND_MEMORY, true},
    {"mma.sync", "mma_sync_utilization", BOUND_COMPUTE, true},
    {"FP32", "fp32_utilization", BOUND_COMPUTE, true},
    {"FP16", "fp16_utilization", BOUND_COMPUTE, true},
    {"FP64", "fp64_utilization", BOUND_COMPUTE, true},
    {"integer", "int_utilization", BOUND_COMPUTE, true},
    {"SFU", "sfu_utilization", BOUND_COMPUTE, true},
    {"uniform", "uniform_utilization", BOUND_COMPUTE, true},
    {"issue", "dispatch_utilization", BOUND_COMPUTE, true},
};

static const struct resource cpu_resources[RESOURCE_COUNT] = {
    {"DDR", "hbm_utilization", BOUND_MEMORY, false},
    {"SIMD", "simd_utilization", BOUND_COMPUTE, true},
    {"L3 bus", "l3_bus_utilization", BOUND_MEMORY, true},
    {"L2 bus", "l2_bus_utilization", BOUND_MEMORY, true},
    {"load port", "load_utilization", BOUND_MEMORY, true},
    {"store port", "store_utilization", BOUND_MEMORY, true},
    {"integer", "alu_utilization", BOUND_COMPUTE, true},
    {"issue", "issue_utilization", BOUND_COMPUTE, true},
};

static double running_share(const struct stats *stats)
{
    return ratio((double)(stats->time - stats->launch_time), (double)stats->time);
}

/* With `busy_sms_only`, an SM's units are judged only while it has work. */
static void rank_uses(const struct subject *subject, bool busy_sms_only,
                      struct resource_use uses[RESOURCE_COUNT])
{
    /* A CPU's first core works during the launch, so its uses are of the whole time. */
    const bool is_cpu = config_is_cpu(subject->config);
    const double running = is_cpu ? 1 : running_share(subject->stats);
    const double active =
        busy_sms_only ? running
                      : metric_named(subject, is_cpu ? "core_utilization" : "sm_utilization");
    for (unsigned i = 0; i < RESOURCE_COUNT; i++) {
        const struct resource *resource = is_cpu ? &cpu_resources[i] : &resources[i];
        if (!resource->name) {
            uses[i] = (struct resource_use){.name = ""};
            continue;
        }
        double share =
            metric_named(subject, resource->metric) * (resource->of_active_sms ? active : 1);
        share = fmin(1, ratio(share, running));
        unsigned at = i;
        for (; at && uses[at - 1].share < share; at--)
            uses[at] = uses[at - 1];
        uses[at] = (struct resource_use){resource->name, share, resource->bound, busy_sms_only};
    }
}

void rank_resources(const struct subject *subject, struct resource_use uses[RESOURCE_COUNT])
{
    rank_uses(subject, false, uses);
}

void rank_busy_resources(const struct subject *subject, struct resource_use uses[RESOURCE_COUNT])
{
    rank_uses(subject, true, uses);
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

const char *occupancy_cause(const struct subject *subject)
{
    return !subject->kernel || metric_named(subject, "waves") < 1
               ? "grid size"
               : occupancy_limit_nouns[subject->kernel->occupancy.limit];
}

void verdict_say(struct verdict *verdict, const char *format, ...)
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
    verdict_say(verdict, "warps spend %.0f%% of their time %s",
                100 * ratio((double)stats->ops.states[state], (double)stats->counters.warp_cycles),
                warp_states[state].help);
}

/* Why more of the chip is not at work: too few blocks, or too few warps on each SM. */
static void say_what_is_idle(struct verdict *verdict, const struct subject *subject)
{
    const struct config *config = subject->config;
    uint64_t blocks = subject->stats->counters.blocks;
    double active = ratio(metric_named(subject, "sm_utilization"), running_share(subject->stats));
    if (grid_is_small(blocks, config->sm_count))
        verdict_say(verdict, " The grid has work for only %u of %u SMs.", (unsigned)blocks,
                    config->sm_count);
    else if (active < 0.5 || verdict->bound != BOUND_LATENCY)
        verdict_say(verdict, " SMs hold no block for %.0f%% of the time.", 100 * (1 - active));
    else
        verdict_say(verdict, " An SM holds %.0f warps to cover that, limited by %s.",
                    metric_named(subject, "occupancy") * config->sm_max_warps,
                    occupancy_cause(subject));
}

/* Work that the code could have avoided, where it is large enough to matter. */
static void mention_waste(struct verdict *verdict, const struct subject *subject)
{
    const struct op_stats *ops = &subject->stats->ops;
    double wasted = ratio((double)ops->global_wasted_sectors, (double)ops->global_sectors);
    double conflicts = ratio((double)ops->shared_bank_conflicts, (double)ops->shared_wavefronts);
    double idle_lanes = 1 - metric_named(subject, "simt_efficiency");
    bool memory = verdict->bound != BOUND_COMPUTE;
    double busiest_slice = metric_named(subject, "l2_busiest_utilization");
    if (verdict->bound == BOUND_MEMORY && busiest_slice > 0.3 &&
        busiest_slice > 2 * metric_named(subject, "l2_utilization"))
        verdict_say(verdict, " Its traffic piles up on few slices, as atomics on one word do.");
    else if (memory && wasted > 0.3)
        verdict_say(verdict, " Scattered accesses waste %.0f%% of the sectors.", 100 * wasted);
    else if (memory && conflicts > 0.3)
        verdict_say(verdict, " Bank conflicts take %.0f%% of shared memory's time.",
                    100 * conflicts);
    else if (idle_lanes > 0.3)
        verdict_say(verdict, " Divergence and predication leave %.0f%% of the lanes idle.",
                    100 * idle_lanes);
}

/* The clock drops only so far, and takes a few microseconds to do so. */
static void mention_power(struct verdict *verdict, const struct subject *subject)
{
    const struct config *config = subject->config;
    const double watts = metric_named(subject, "power_w");
    const double mhz = metric_named(subject, "sm_clock_mhz");
    const double lowest = fmin(config->power_min_clock, config->sm_clock) / 1e6;
    if (watts <= 1.05 * config->power_limit)
        return;
    verdict_say(verdict, " It draws %.0f W, so power.limit (%.0f W) ", watts, config->power_limit);
    if (mhz < 1.5 * lowest)
        verdict_say(verdict, "cannot be met: the SM clock goes no lower than %.0f MHz.", lowest);
    else
        verdict_say(verdict, "is not met: it ends while the SM clock is still dropping.");
}

static enum bound bound_of(const struct subject *subject, struct resource_use *busiest)
{
    struct resource_use uses[RESOURCE_COUNT];
    rank_uses(subject, false, uses);
    if (uses[0].share < SATURATED)
        rank_uses(subject, true, uses);
    *busiest = uses[0];
    if (running_share(subject->stats) < 0.5)
        return BOUND_LAUNCH;
    return busiest->share >= SATURATED ? busiest->bound : BOUND_LATENCY;
}

/* Writes "Memory-bound", then `qualifier`, then the reason. */
static struct verdict explain(const struct subject *subject, const char *qualifier)
{
    const struct stats *stats = subject->stats;
    struct resource_use busiest;
    struct verdict verdict = {.bound = bound_of(subject, &busiest)};
    if (!stats->ops.states[STATE_selected]) {
        verdict_say(&verdict, "No instruction ran.");
        return verdict;
    }
    const char *name = bound_names[verdict.bound];
    verdict_say(&verdict, "%c%s-bound%s: ", toupper((unsigned char)name[0]), name + 1, qualifier);
    if (config_is_cpu(subject->config)) {
        cpu_explain(&verdict, subject, &busiest);
        return verdict;
    }
    if (verdict.bound == BOUND_LATENCY)
        verdict_say(&verdict, "no unit is near its peak, and ");
    else if (verdict.bound == BOUND_LAUNCH)
        verdict_say(&verdict,
                    "there is so little work that launching takes %.0f%% of the time. After that, ",
                    100 * (1 - running_share(stats)));
    else
        verdict_say(&verdict, "%s use is %.0f%% of peak%s; ", busiest.name, 100 * busiest.share,
                    busiest.of_busy_sms ? " on busy SMs" : "");
    say_main_stall(&verdict, stats);
    verdict_say(&verdict, ".");
    if (verdict.bound != BOUND_LAUNCH && busiest.of_busy_sms)
        say_what_is_idle(&verdict, subject);
    if (verdict.bound != BOUND_LAUNCH)
        mention_waste(&verdict, subject);
    mention_power(&verdict, subject);
    return verdict;
}

struct verdict kernel_verdict(const struct result *result, size_t kernel)
{
    struct subject subject = kernel_subject(result, kernel);
    return explain(&subject, "");
}

struct verdict run_verdict(const struct result *result)
{
    struct resource_use busiest;
    struct subject run = run_subject(result);
    if (run.llm)
        return llm_verdict(result);
    if (result->cluster.gpus)
        return cluster_verdict(result);
    if (result->kernels.count == 1)
        return kernel_verdict(result, 0);
    if (bound_of(&run, &busiest) == BOUND_LAUNCH || !busiest.of_busy_sms)
        return explain(&run, "");

    /* Kernels that each saturate a different unit look idle on average, so judge them apart. */
    sim_time times[BOUND_COUNT] = {0}, longest_times[BOUND_COUNT] = {0}, total = 0;
    size_t longest[BOUND_COUNT] = {0};
    enum bound most = BOUND_LATENCY;
    for (size_t i = 0; i < result->kernels.count; i++) {
        struct subject kernel = kernel_subject(result, i);
        enum bound bound = bound_of(&kernel, &busiest);
        const sim_time time = kernel.stats->time * (uint64_t)kernel_calls(kernel.kernel);
        times[bound] += time;
        total += time;
        if (time > longest_times[bound]) {
            longest_times[bound] = time;
            longest[bound] = i;
        }
        most = times[bound] > times[most] ? bound : most;
    }
    struct subject example = kernel_subject(result, longest[most]);
    char qualifier[128];
    snprintf(qualifier, sizeof qualifier, " for %.0f%% of the time, as in %s",
             100 * ratio((double)times[most], (double)total),
             kernel_short_name(example.kernel->name).text);
    return explain(&example, qualifier);
}
