#include "cpu/cpu.h"

#include <math.h>

#include "cpu/dispatch.h"
#include "cpu/power.h"
#include "memory/ageing.h"

/* Launches that agree this well stand for those that follow. */
#define REPEAT_TOLERANCE 0.01
#define LONG_RUN_INSTRUCTIONS 2e7

struct cpu {
    struct socket socket;
    const struct config *config;
    struct gpu_hooks hooks;
    enum sampling sampling;
    sim_time now; /* with what sampling skipped */

    /* The last launch, kept in case it is repeated. */
    struct kernel *kernel;
    struct cpu_tally *tally;
    struct kernel_stats stats;
    uint64_t handle;
    bool is_settled;
};

bool cpu_check_config(const struct config *config, struct error *err)
{
    struct uncore *uncore = calloc(1, sizeof *uncore);
    enum predictor_kind predictor;
    bool in_order;
    const bool ok = uncore ? uncore_choose(uncore, config, &in_order, err) &&
                                 predictor_choose(config, &predictor, err)
                           : fail_memory(err);
    free(uncore);
    return ok;
}

struct cpu *cpu_create(const struct config *config, enum sampling sampling, uint64_t instructions,
                       const struct gpu_hooks *hooks, struct error *err)
{
    struct cpu *cpu = calloc(1, sizeof *cpu);
    if (!cpu) {
        (void)fail_memory(err);
        return NULL;
    }
    cpu->config = config;
    cpu->hooks = *hooks;
    cpu->sampling = sampling;
    cpu->socket.progress = hooks->progress;
    cpu->socket.planned = (double)max_u64(instructions, 1);
    cpu->socket.seats = calloc(config->cpu_cores, sizeof *cpu->socket.seats);
    if ((cpu->socket.seats || fail_memory(err)) &&
        predictor_choose(config, &cpu->socket.predictor, err) &&
        uncore_init(&cpu->socket.uncore, config, err))
        return cpu;
    cpu_destroy(cpu);
    return NULL;
}

static size_t tally_bytes(const struct kernel *kernel)
{
    return sizeof(struct cpu_tally) + kernel->op_count * sizeof(struct op_stats);
}

static void forget_launch(struct cpu *cpu)
{
    kernel_free(cpu->kernel);
    free(cpu->tally);
    cpu->kernel = NULL;
    cpu->tally = NULL;
}

void cpu_destroy(struct cpu *cpu)
{
    if (!cpu)
        return;
    for (unsigned i = 0; cpu->socket.seats && i < cpu->config->cpu_cores; i++) {
        if (cpu->socket.seats[i].member)
            core_free(&cpu->socket.seats[i].member->core);
        free(cpu->socket.seats[i].member);
    }
    free(cpu->socket.seats);
    uncore_free(&cpu->socket.uncore);
    forget_launch(cpu);
    free(cpu);
}

/* What was skipped would have pushed the kernel's first lines out of the caches. */
static void age_caches(struct cpu *cpu, double skipped_bytes)
{
    const struct config *config = cpu->config;
    const double room = (double)(config->l3_size + config->l2_size * config->cpu_cores);
    const double share = fmin(skipped_bytes / room, 1);
    for (unsigned i = 0; i < config->l3_groups; i++)
        cache_age(&cpu->socket.uncore.l3[i].tags, share, true);
    for (unsigned i = 0; i < config->cpu_cores; i++)
        if (cpu->socket.seats[i].member)
            cache_age(&cpu->socket.seats[i].member->core.caches.levels[L2].lines.tags, share, true);
}

static void summarise(struct cpu *cpu, const struct dispatched *ran, struct skipped skipped)
{
    const struct kernel *kernel = cpu->kernel;
    cpu->stats = (struct kernel_stats){.name = kernel->name,
                                       .launch = kernel->launch,
                                       .skipped = skipped,
                                       .stats = {.counters = cpu->tally->counters,
                                                 .cpu = cpu->tally->cpu,
                                                 .time = ran->length.time,
                                                 .launch_time = ran->launch_time,
                                                 .cycles = ran->length.cycles}};
    struct stats *stats = &cpu->stats.stats;
    for (uint32_t i = 0; i < kernel->op_count; i++) {
        const struct op_stats *counted = &cpu->tally->ops[i];
        op_stats_add(&stats->ops, counted);
        stats->flops += (double)counted->thread_instructions * op_lane_flops(&kernel->ops[i]);
    }
    const struct work all = {(double)stats->ops.global_bytes, stats->flops,
                             (double)stats->ops.states[STATE_selected], false};
    stats->useful = kernel->work.is_known ? kernel->work : all;
    cpu_account_energy(cpu->config, stats);
}

static bool simulate(struct cpu *cpu, struct cpu_team *team, uint64_t instructions,
                     bool may_narrow) /* NOLINT(misc-no-recursion) */
{
    struct cpu_sampler sampler;
    struct dispatched ran = {0};
    struct skipped skipped = {0};
    for (unsigned lane = 0; lane < WARP_LANES; lane += gang_lanes(cpu->config))
        team->gang_starts |= (uint32_t)bit(lane);
    const bool ok =
        cpu_sampler_plan(&sampler, team, cpu->sampling, instructions,
                         fmin((double)instructions / cpu->socket.planned, 1), may_narrow) &&
        dispatch_kernel(&cpu->socket, team, &sampler, &ran);
    if (ok && sampler.needs_all_cores) {
        cpu_sampler_free(&sampler);
        memset(cpu->tally, 0, tally_bytes(cpu->kernel));
        team->work = 0;
        age_caches(cpu, INFINITY);
        return simulate(cpu, team, instructions, false);
    }
    if (ok && ran.was_stopped) {
        const uint64_t read = cpu->tally->counters.dram_read_bytes;
        skipped = cpu_sampler_finish(&sampler, team, &ran.length);
        age_caches(cpu, (double)(cpu->tally->counters.dram_read_bytes - read));
    }
    if (ok)
        summarise(cpu, &ran, skipped);
    cpu_sampler_free(&sampler);
    return ok;
}

static bool launch(struct cpu *cpu, const struct command *command, struct error *err)
{
    forget_launch(cpu);
    cpu->kernel = cpu->hooks.loader.load(cpu->hooks.loader.context, command->target, err);
    if (!cpu->kernel)
        return false;
    cpu->handle = command->target;
    cpu->tally = calloc(1, tally_bytes(cpu->kernel));
    struct cpu_team *team = calloc(1, sizeof *team);
    if (!team)
        return fail_memory(err);
    team->config = cpu->config;
    team->kernel = cpu->kernel;
    team->tally = cpu->tally;
    team->err = err;
    const bool ok = cpu->tally && cpu_compile(&team->code, cpu->config, cpu->kernel)
                        ? simulate(cpu, team, command->instructions, true)
                        : fail_memory(err);
    cpu_code_free(&team->code);
    table_free(&team->signals);
    table_free(&team->signal_times);
    free(team);
    return ok;
}

static bool run_kernel(struct cpu *cpu, const struct command *command, struct error *err)
{
    const bool repeats = cpu->kernel && cpu->handle == command->target;
    struct kernel_stats *stats = &cpu->stats;
    const double before = (double)stats->stats.time;
    if (repeats && cpu->is_settled) {
        stats->skipped.instructions = (double)stats->stats.ops.states[STATE_selected];
        stats->skipped.doubt = fmax(stats->skipped.doubt, before * REPEAT_TOLERANCE);
        return true;
    }
    if (!launch(cpu, command, err))
        return false;
    const bool may_skip =
        cpu->sampling == SAMPLE_ALWAYS ||
        (cpu->sampling != SAMPLE_NEVER && cpu->socket.planned > LONG_RUN_INSTRUCTIONS);
    cpu->is_settled = repeats && may_skip &&
                      fabs((double)stats->stats.time - before) <=
                          before * REPEAT_TOLERANCE + stats->skipped.doubt;
    return true;
}

bool cpu_run(struct cpu *cpu, const struct command *command, uint64_t number, struct error *err)
{
    /* The data is in the CPU's own memory, so nothing is copied. */
    if (command->kind == COMMAND_COPY_IN) {
        uncore_warm(&cpu->socket.uncore, command->address, command->bytes);
        forget_launch(cpu);
    }
    if (command->kind != COMMAND_KERNEL)
        return true;
    if (!run_kernel(cpu, command, err))
        return false;
    cpu->stats.command = number;
    cpu->stats.stream = command->stream;
    cpu->stats.start = cpu->now;
    cpu->now += cpu->stats.stats.time;
    cpu->socket.done += (double)command->instructions;
    return cpu_check_time(cpu->now, err) &&
           cpu->hooks.kernel_done(cpu->hooks.context, &cpu->stats, cpu->kernel, cpu->tally->ops,
                                  err);
}
