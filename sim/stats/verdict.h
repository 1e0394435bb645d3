/* Says what bounds a kernel or a run, and why, from its metrics. */
#ifndef GPUSIM_STATS_VERDICT_H
#define GPUSIM_STATS_VERDICT_H

#include "stats/result.h"

enum bound {
    BOUND_COMPUTE,
    BOUND_MEMORY,
    BOUND_LATENCY,
    BOUND_LAUNCH,
    BOUND_COMMUNICATION,
    BOUND_COUNT
};

extern const char *const bound_names[BOUND_COUNT];

struct verdict {
    enum bound bound;
    char text[512];
};

struct verdict kernel_verdict(const struct result *result, size_t kernel);
struct verdict run_verdict(const struct result *result);

/* For run_verdict, when the run is an LLM's step, or has several GPUs. */
struct verdict llm_verdict(const struct result *result);
struct verdict cluster_verdict(const struct result *result);

/* Says so, and gives true, if the config slows a rank that the run does not have. */
bool verdict_misses_straggler(struct verdict *verdict, const struct result *result);

/* Adds to its text. */
void verdict_say(struct verdict *verdict, const char *format, ...) PRINTF_LIKE(2, 3);

/* A resource's use against its peak, over the whole chip and the time after launch. */
struct resource_use {
    const char *name;
    double share;
    enum bound bound;
    bool of_busy_sms;
};

enum { RESOURCE_COUNT = 18 };

/* Below this share of its peak, a resource is not what holds a kernel back. */
#define SATURATED 0.6

/* A grid that leaves under a tenth of the SMs or cores idle is not what holds a kernel back. */
static inline bool grid_is_small(uint64_t blocks, uint32_t units)
{
    return (double)blocks <= 0.9 * units;
}

/* Adds the reason for a verdict's bound, on a CPU. */
void cpu_explain(struct verdict *verdict, const struct subject *subject,
                 const struct resource_use *busiest);

/* The kind that has most of these slots, from `first` on. */
enum slot_kind main_slot_kind(const struct op_stats *stats, enum slot_kind first);

/* Fills `uses`, busiest first. A CPU has fewer, and the rest have empty names. */
void rank_resources(const struct subject *subject, struct resource_use uses[RESOURCE_COUNT]);

/* The same, with an SM's or a core's units judged only while it has work. */
void rank_busy_resources(const struct subject *subject, struct resource_use uses[RESOURCE_COUNT]);

/* Fills `order` with the warp states, from most warp-cycles to fewest. */
void rank_states(const struct stats *stats, enum warp_state order[STATE_COUNT]);

extern const char *const occupancy_limit_nouns[LIMIT_COUNT];

/* One of those, or "grid size" if the kernel has too few blocks to reach any limit. */
const char *occupancy_cause(const struct subject *subject);

#endif
