/*
 * If the slow side is near a peak, the peaks explain its kernels' time. If not, delays do: a mean
 * warp's or core's time is split by what it waits for, under names that both kinds of machine
 * share.
 */
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "stats/verdict.h"
#include "study/account.h"

/* A resource, with its peak as text and in units that another of the same `measure` shares. */
struct limit {
    const char *name, *kind, *measure;
    double share, peak;
    struct quantity_text text;
};

static double units_of(const struct side *side)
{
    return side_setting(side, side->is_cpu ? "cpu.cores" : "sm.count");
}

static double clock_of(const struct side *side)
{
    return side_setting(side, side->is_cpu ? "cpu.clock" : "sm.clock");
}

/* A unit has a peak for each precision. The run's FLOPs over its use of the unit say which. */
static const struct fact *peak_in_use(const struct side *side, const char *prefix, double share)
{
    const double seconds = side_running_us(side) / 1e6 * fmax(side_metric(side, "gpus"), 1);
    const double implied = ratio(side_metric(side, "flops"), seconds * share);
    const struct fact *best = NULL;
    for (const struct fact *peak = side->peaks.items;
         implied > 0 && peak < side->peaks.items + side->peaks.count; peak++)
        if (text_starts_with(peak->name, prefix) &&
            (!best || fabs(log(peak->value / implied)) < fabs(log(best->value / implied))))
            best = peak;
    return best;
}

static struct limit limit_of(const struct side *side, const struct fact *resource)
{
    static const char *const peak_names[][2] = {{"L1/shared", "L1"},    {"Tensor Core", "Tensor"},
                                                {"mma.sync", "Tensor"}, {"SIMD", "FP32"},
                                                {"L3 bus", "L3"},       {"L2 bus", "L2"}};
    struct limit limit = {resource->name, resource->text, "", .share = resource->value};
    const char *name = resource->name;
    for (size_t i = 0; i < COUNT_OF(peak_names); i++)
        name = strcmp(resource->name, peak_names[i][0]) == 0 ? peak_names[i][1] : name;
    const struct fact *peak = strcmp(name, "Tensor") == 0 ? peak_in_use(side, name, limit.share)
                                                          : fact_named(&side->peaks, name);
    if (peak) {
        limit.measure = peak->text;
        limit.peak = peak->value;
        limit.text = strcmp(peak->text, "memory") == 0
                         ? quantity_rounded(peak->value, DIM_BANDWIDTH)
                         : flops_text(peak->value);
    } else if (strcmp(name, "issue") == 0) {
        limit.measure = side->is_cpu ? "uops" : "warp instructions";
        limit.peak = units_of(side) * clock_of(side) *
                     side_setting(side, side->is_cpu ? "cpu.width" : "sm.subcores");
        snprintf(limit.text.text, sizeof limit.text.text, "%.12s billion %s/s",
                 factor_text(limit.peak / 1e9).text, limit.measure);
    }
    return limit;
}

static struct limit dram_of(const struct side *side)
{
    const struct fact unused = {side->is_cpu ? "DDR" : "HBM", "memory", 0};
    const struct fact *resource = fact_named(&side->resources, unused.name);
    return limit_of(side, resource ? resource : &unused);
}

/* The busiest unit whose peak is in FLOPs. It has no name if there is none. */
static struct limit math_of(const struct side *side)
{
    for (size_t i = 0; i < side->resources.count; i++) {
        const struct limit limit = limit_of(side, &side->resources.items[i]);
        if (strcmp(limit.measure, "compute") == 0)
            return limit;
    }
    return (struct limit){.measure = ""};
}

static void say_peaks(const struct account *account, struct limit slow, struct limit fast)
{
    if (!(slow.peak > 0 && fast.peak > 0))
        return;
    const double factor = fast.peak / slow.peak;
    fprintf(account->out, " The %s peak of %s is %s, ", fast.name, account->fast->label,
            fast.text.text);
    if (fabs(factor - 1) < 0.005)
        fprintf(account->out, "the same as that of %s.", account->slow->label);
    else
        fprintf(account->out, "%s times the %s peak of %s (%s).", factor_text(factor).text,
                slow.name, account->slow->label, slow.text.text);
}

void account_for_peaks(const struct account *account, const char *kind)
{
    struct limit (*const find)(const struct side *) = strcmp(kind, "memory") ? math_of : dram_of;
    say_peaks(account, find(account->slow), find(account->fast));
}

static void say_amount(const struct account *account, const char *verb, const char *what,
                       double slow, double fast)
{
    if (slow > 0 && fast > 0 && fabs(log(slow / fast)) > log(1.2))
        fprintf(account->out, " %s %s %s times the %s.",
                (slow > fast ? account->slow : account->fast)->label, verb,
                factor_text(fmax(slow / fast, fast / slow)).text, what);
}

static double dram_bytes(const struct side *side)
{
    return side_metric(side, "dram_read_bytes") + side_metric(side, "dram_write_bytes");
}

static void explain_saturation(const struct account *account)
{
    const struct side *slow = account->slow, *fast = account->fast;
    struct limit own = limit_of(slow, slow->resources.items), same = {.measure = ""};
    const bool is_dram = strcmp(own.name, dram_of(slow).name) == 0;
    const struct fact *counterpart = fact_named(&fast->resources, own.name);
    fprintf(account->out, "\nWhat bounds %s is its %s use, at %.0f%% of peak.", slow->label,
            own.name, 100 * own.share);
    if (is_dram)
        same = dram_of(fast);
    else if (strcmp(own.measure, "compute") == 0)
        same = math_of(fast);
    else if (counterpart && slow->is_cpu == fast->is_cpu)
        same = limit_of(fast, counterpart);
    if (same.name) {
        say_peaks(account, own, same);
        /* The table's rates are over the whole time, so a long launch makes them lower. */
        const bool launch_shows =
            side_metric(fast, "launch_us") > 0.05 * side_metric(fast, "time_us");
        fprintf(account->out, " %s reaches %.0f%% of its own%s.", fast->label, 100 * same.share,
                launch_shows ? ", once launched" : "");
    } else {
        account_for_peaks(account, own.kind);
    }
    const struct fact *busiest = fast->resources.items;
    if (busiest && busiest->value >= SATURATED && !(same.name && !strcmp(busiest->name, same.name)))
        fprintf(account->out, " What bounds %s is its %s use, at %.0f%%.", fast->label,
                busiest->name, 100 * busiest->value);
    if (strcmp(own.kind, "memory") == 0)
        say_amount(account, "moves", "bytes to and from DRAM", dram_bytes(slow), dram_bytes(fast));
    else
        say_amount(account, "does", "FLOPs", side_metric(slow, "flops"),
                   side_metric(fast, "flops"));
    if (strcmp(own.measure, "compute") != 0)
        say_amount(account, "runs", "instructions", side_metric(slow, "warp_instructions"),
                   side_metric(fast, "warp_instructions"));
}

static double busy_units(const struct side *side)
{
    const double share = side_metric(side, side->is_cpu ? "core_utilization" : "sm_utilization");
    return units_of(side) *
           fmin(1, ratio(share * side_metric(side, "time_us"), side_running_us(side)));
}

/* For each of a warp's memory instructions or a core's loads, in microseconds. */
static double wait_for_access(const struct side *side)
{
    const double waits =
        side->is_cpu
            ? side_metric(side, "memory_bound") * side_running_us(side) * busy_units(side)
            : ratio(side_metric(side, "stall_long_scoreboard"), side_metric(side, "sm_clock_mhz"));
    return ratio(waits, side_metric(side, side->is_cpu ? "load_uops" : "global_requests"));
}

static void say_hits(FILE *out, const struct side *side)
{
    fprintf(out, " On %s, hit rates are %.0f%% in L1%s %.0f%% %sin L2", side->label,
            100 * side_metric(side, "l1_hit_rate"), side->is_cpu ? "," : " and",
            100 * side_metric(side, side->is_cpu ? "l2_hit_rate" : "l2_read_hit_rate"),
            side->is_cpu ? "" : "for reads ");
    if (side->is_cpu)
        fprintf(out, " and %.0f%% in L3", 100 * side_metric(side, "l3_hit_rate"));
    if (wait_for_access(side) > 0)
        fprintf(out, ", and a %s waits %s for each access, after overlap",
                side->is_cpu ? "core" : "warp", us_text(wait_for_access(side)).text);
    fputc('.', out);
}

static void say_branches(FILE *out, const struct side *side)
{
    if (side->is_cpu)
        fprintf(out, " %s predicts branches, and is wrong for %.1f%% of them.", side->label,
                100 * side_metric(side, "mispredict_rate"));
    else
        fprintf(out, " %s predicts no branch, so each that is taken costs %s.", side->label,
                side_setting_text(side, "sm.branch_latency"));
}

static void say_issue(FILE *out, const struct side *side)
{
    if (side->is_cpu)
        fprintf(out, " A core of %s starts up to %s operations a cycle, out of order, at %s.",
                side->label, side_setting_text(side, "cpu.width"),
                side_setting_text(side, "cpu.clock"));
    else
        fprintf(out,
                " A warp of %s issues in order, and takes %.1f cycles for each instruction, at %s.",
                side->label,
                ratio(side_metric(side, "warp_cycles"), side_metric(side, "warp_instructions")),
                side_setting_text(side, "sm.clock"));
}

static const struct delay {
    const char *name;
    const char *cpu[2], *gpu[8]; /* shares of a core's slots; a warp's states */
    void (*explain)(FILE *out, const struct side *side);
} delays[] = {
    {"waiting for memory",
     {"memory_bound"},
     {"long_scoreboard", "lg_throttle", "membar", "drain"},
     say_hits},
    {"on branches", {"bad_speculation"}, {"branch_resolving"}, say_branches},
    {"on instructions and waiting for their results",
     {"retiring", "core_bound"},
     {"selected", "not_selected", "wait", "short_scoreboard", "math_pipe_throttle", "mio_throttle",
      "dispatch_stall", "gmma"},
     say_issue},
    {"waiting for other warps", {NULL}, {"barrier", "sleeping"}, NULL},
    {"fetching its code", {NULL}, {"no_instruction"}, NULL},
};

static double delay_us(const struct delay *delay, const struct side *side)
{
    double share = 0;
    for (size_t i = 0; side->is_cpu && i < COUNT_OF(delay->cpu) && delay->cpu[i]; i++)
        share += side_metric(side, delay->cpu[i]);
    for (size_t i = 0; !side->is_cpu && i < COUNT_OF(delay->gpu) && delay->gpu[i]; i++) {
        char name[48];
        snprintf(name, sizeof name, "stall_%s", delay->gpu[i]);
        share += ratio(side_metric(side, name), side_metric(side, "warp_cycles"));
    }
    return share * side_running_us(side);
}

static void say_parallelism(FILE *out, const struct side *side)
{
    fprintf(out, " %s keeps %.*f of its %s %s busy", side->label, busy_units(side) < 0.95,
            busy_units(side), count_text(units_of(side)).text, side->is_cpu ? "cores" : "SMs");
    const double warps = side_metric(side, "occupancy") * side_setting(side, "sm.max_warps");
    if (!side->is_cpu)
        fprintf(out, ", with %.0f warp%s on each", warps, round(warps) == 1 ? "" : "s");
    fputc('.', out);
}

/* A few busy SMs or cores can be at their own peak, though the chip is far from its. */
static void say_busy_peak(FILE *out, const struct side *side)
{
    const struct fact *unit = side->resources.items, *const end = unit + side->resources.count;
    while (unit < end && strcmp(unit->text, "compute") != 0)
        unit++;
    const double share = unit < end ? ratio(unit->value * units_of(side), busy_units(side)) : 0;
    if (share >= SATURATED)
        fprintf(out, " On those, %s use is %.0f%% of peak.", unit->name, 100 * fmin(share, 1));
}

static void explain_delays(const struct account *account)
{
    const struct side *slow = account->slow, *fast = account->fast;
    const double gap = side_running_us(slow) - side_running_us(fast);
    fprintf(account->out, "\n%s is near no peak of the whole chip.", slow->label);
    say_parallelism(account->out, slow);
    say_busy_peak(account->out, slow);
    say_parallelism(account->out, fast);
    if (fmax(math_of(slow).share, math_of(fast).share) >= WORTH_SAYING)
        account_for_peaks(account, "compute");
    double gaps[COUNT_OF(delays)];
    for (size_t i = 0; i < COUNT_OF(delays); i++)
        gaps[i] = delay_us(&delays[i], slow) - delay_us(&delays[i], fast);
    for (size_t left = COUNT_OF(delays); left; left--) {
        double own;
        const struct delay *delay = &delays[take_largest(gaps, COUNT_OF(delays), &own)];
        if (own < WORTH_SAYING * gap)
            break;
        fprintf(account->out, "\n%s spends %s %s, and %s %s.", slow->label,
                us_text(delay_us(delay, slow)).text, delay->name, fast->label,
                us_text(delay_us(delay, fast)).text);
        if (delay->explain) {
            delay->explain(account->out, slow);
            delay->explain(account->out, fast);
        }
    }
}

/* Idle lanes are a reason only if instructions take time, and the fast side has fewer or is a CPU.
 */
static void say_lanes(const struct account *account)
{
    const struct side *slow = account->slow, *fast = account->fast;
    const double own = side_metric(slow, "simt_efficiency");
    const double other = side_metric(fast, "simt_efficiency");
    const bool mostly_waits = delay_us(delays, slow) > 0.7 * side_running_us(slow);
    if (slow->is_cpu || own > 0.7 || mostly_waits || (!fast->is_cpu && other < 1.2 * own))
        return;
    fprintf(account->out, "\nOn %s an instruction has %.3g of its 32 lanes active", slow->label,
            WARP_LANES * own);
    if (fast->is_cpu)
        fputs(", and idle lanes cost as much as busy ones.", account->out);
    else
        fprintf(account->out, ", against %.3g on %s.", WARP_LANES * other, fast->label);
}

void account_for_kernels(const struct account *account)
{
    const struct side *slow = account->slow;
    if (!slow->peaks.count || !account->fast->peaks.count) {
        fputs(" A run that an older gpusim stored has too little to say why.", account->out);
        return;
    }
    if (slow->resources.count && slow->resources.items->value >= SATURATED)
        explain_saturation(account);
    else
        explain_delays(account);
    say_lanes(account);
}
