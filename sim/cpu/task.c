/* A task's warps run one after another, each until it ends or has to wait for the others. */
#include "cpu/team.h"

void task_close(struct cpu_team *team, struct task *task)
{
    for (struct cpu_block *block = task->blocks; block < task->blocks + task->block_count;
         block++) {
        if (block->streams)
            team->kernel->blocks->close(block->streams);
        free(block->mbarriers.items);
        table_free(&block->signals);
    }
    free(task->warps);
    free(task);
}

struct task *task_open(struct cpu_team *team, uint64_t index)
{
    const struct kernel *kernel = team->kernel;
    const uint64_t size = volume(kernel->launch.cluster), first = index * size;
    const unsigned blocks = (unsigned)min_u64(size, kernel->block_count - first);
    const unsigned warps = launch_warps(&kernel->launch);
    struct task *task = calloc(1, sizeof *task + blocks * sizeof *task->blocks);
    if (task)
        task->warps = calloc((size_t)blocks * warps, sizeof *task->warps);
    if (!task || !task->warps) {
        free(task);
        team_fail_memory(team);
        return NULL;
    }
    task->block_count = blocks;
    for (unsigned rank = 0; rank < blocks; rank++) {
        struct cpu_block *block = &task->blocks[rank];
        block->streams = kernel->blocks->open(kernel->blocks, 0, first + rank, team->err);
        if (!block->streams) {
            team->has_failed = true;
            task_close(team, task);
            return NULL;
        }
        block->rank = rank;
        block->alive = warps;
        for (unsigned i = 0; i < warps; i++, task->warp_count++) {
            struct cpu_warp *warp = &task->warps[task->warp_count];
            warp->cursor = block->streams->warps[i];
            warp->block = block;
            warp->index = task->warp_count;
        }
    }
    task->alive = task->warp_count;
    team->tally->counters.blocks += blocks;
    return task;
}

/* A branch's outcome shows in what its warp does next, which is NULL if it ends. */
static void resolve_branch(struct cpu_team *team, struct core *core, const struct cpu_warp *warp,
                           const struct op *next)
{
    const struct cpu_op *branch = warp->last;
    if (!branch || (branch->form != FORM_BRANCH && branch->form != FORM_INDIRECT))
        return;
    const uint32_t pc = branch->op->pc;
    team->tally->cpu.branches++;
    if (branch->form == FORM_INDIRECT
            ? predict_target(&core->predictor, pc, next ? next->pc : 0)
            : predict_branch(&core->predictor, pc, !next || !pc_follows(next->pc, pc)))
        return;
    core->charged = &team->tally->ops[branch - team->code.ops];
    core->charged->mispredicts++;
    core_stall(core, warp->resolved + team->config->branch_penalty, SLOT_bad_speculation);
}

static bool next_step(struct cpu_team *team, struct member *member, struct cpu_warp *warp)
{
    const enum cursor_state state =
        warp->cursor->next_step(warp->cursor, 0, &warp->step, team->err);
    if (state == CURSOR_STEP)
        return true;
    team->has_failed |= state == CURSOR_FAILED;
    resolve_branch(team, &member->core, warp, NULL);
    warp->wait = HAS_EXITED;
    member->tasks->alive--;
    sync_note_exit(warp->block);
    return false;
}

static bool has_time(const struct cpu_team *team, const struct member *member, uint64_t until)
{
    return member->core.start.cycle < until && !member->should_yield && !team->has_failed;
}

static void run_warp(struct cpu_team *team, struct member *member, uint64_t until)
{
    /* Ops that need no uop take no time, so time alone might never end a turn. */
    enum { LONGEST_TURN = 1 << 16 };
    struct cpu_warp *warp = member->running;
    struct core *core = &member->core;
    struct step *step = &warp->step;
    for (unsigned left = LONGEST_TURN; warp->wait == WAITS_NOT && has_time(team, member, until);) {
        member->should_yield = !--left;
        if (!step->count) {
            next_step(team, member, warp);
            continue;
        }
        const struct cpu_op *op = &team->code.ops[step->op];
        const unsigned lanes = count_bits(step->mask);
        resolve_branch(team, core, warp, op->op);
        core->charged = &team->tally->ops[step->op];
        core->pc = op->op->pc;
        core->charged->states[STATE_selected]++;
        core->charged->thread_instructions += lanes;
        team->tally->counters.lanes[lanes]++;
        team->work++;
        warp->last = op;
        step->op++;
        step->count--;
        spmd_run(team, member, op, step->mask);
    }
}

bool task_run(struct cpu_team *team, struct member *member, struct task *task, uint64_t until)
{
    for (unsigned passed = 0; passed < task->warp_count;) {
        struct cpu_warp *warp = &task->warps[task->current];
        if (!sync_may_go_on(team, member, task, warp)) {
            task->current = (task->current + 1) % task->warp_count;
            passed++;
            continue;
        }
        member->turn += member->running != warp;
        member->running = warp;
        member->core.caches.access.warp = task->current;
        run_warp(team, member, until);
        if (!has_time(team, member, until))
            return true;
        passed = 0;
    }
    return false;
}
