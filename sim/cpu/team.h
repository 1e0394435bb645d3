/* A kernel that is running on a team of cores: what the files of the CPU model share. */
#ifndef GPUSIM_CPU_TEAM_H
#define GPUSIM_CPU_TEAM_H

#include "base/array.h"
#include "base/table.h"
#include "cpu/compile.h"
#include "cpu/core.h"
#include "kernel/mbarriers.h"

/* What is known of a register's value. With neither of the first two, all lanes have the same. */
enum {
    FROM_IDS = 1,  /* it follows from the thread's index, so one lane's value tells the rest */
    VARYING = 2,   /* each lane has its own */
    IN_VECTOR = 4, /* it takes a vector register */
    UNSAVED = 8,   /* the stack has no copy */
};

enum wait { WAITS_NOT, WAITS_BARRIER, WAITS_MBARRIER, WAITS_CLUSTER, WAITS_POLL, HAS_EXITED };

struct cpu_warp {
    struct cursor *cursor;
    struct step step; /* what is left of it */
    struct cpu_block *block;
    unsigned index; /* in its task */
    const struct cpu_op *last;
    uint64_t resolved; /* when that is done, if it is a branch */

    enum wait wait;
    uint64_t address, count; /* what it waits on, and the count that it has seen or needs there */
    uint32_t barrier, barrier_lanes, cluster_lanes;
    uint64_t cluster_arrivals;
    uint8_t shapes[REG_COUNT];
};

struct cpu_block {
    struct block *streams;
    unsigned rank, alive;
    struct cpu_barrier {
        uint32_t arrived, expected; /* warps; 0 expects all that are alive */
        uint64_t releases;
    } barriers[BARRIER_COUNT];
    mbarrier_list mbarriers;
    struct table signals; /* a shared address -> the writes that a poll counts */
};

/* A cluster, which is most often one block. It stays on one core, whose warps take turns. */
struct task {
    struct task *next; /* on its core */
    unsigned block_count, warp_count, alive, current;
    struct cpu_warp *warps;
    struct cpu_block blocks[];
};

/* A core and the thread that it runs. */
struct member {
    struct core core;
    struct task *tasks; /* the first is running; there are more only while it polls */
    struct cpu_warp *running;
    uint64_t counted; /* the cycle up to which core_cycles has it */
    bool should_yield;

    /* A value is in a register if its warp wrote it in this turn, and not too many came since. */
    uint32_t turn, fills;
    struct held {
        uint64_t ready;
        uint32_t turn, used; /* the second is `fills` at the time */
    } registers[REG_COUNT];
};

/* Everything that is counted. It is all uint64_t, so that sampling can treat it as a vector. */
struct cpu_tally {
    struct counters counters;
    struct cpu_counters cpu;
    struct op_stats ops[];
};

/* A stretch of bytes that a warp's access covers, counted from its base. */
struct stretch {
    int64_t offset;
    uint32_t bytes;
    bool is_gathered;
};

struct layout {
    uint64_t key;
    uint32_t width, count, bytes;
    struct stretch spans[WARP_LANES];
};

enum { LAYOUTS = 256 };

struct cpu_team {
    const struct config *config;
    const struct kernel *kernel;
    struct cpu_code code;
    struct cpu_tally *tally;
    struct error *err;
    bool has_failed;

    uint64_t work;             /* done so far; see work_of */
    uint32_t gang_starts;      /* a bit for the first lane of each gang */
    struct table signals;      /* a global address -> the writes that a poll counts */
    struct table signal_times; /* and the cycle of the latest, plus 1 */
    bool has_signalled;
    struct layout layouts[LAYOUTS + 1]; /* by pattern; the last is for those with no number */
};

/* A measure of progress that a walk through a stream can count too. */
static inline uint64_t work_of(uint64_t ops, uint64_t products)
{
    enum { PRODUCTS_FOR_AN_OP = 32 };
    return ops + products / PRODUCTS_FOR_AN_OP;
}

static inline void team_fail_memory(struct cpu_team *team)
{
    team->has_failed = !fail_memory(team->err);
}

/* task.c */
struct task *task_open(struct cpu_team *team, uint64_t index);
void task_close(struct cpu_team *team, struct task *task);

/* Runs warps until the core reaches `until` or should yield. False if none can go on. */
bool task_run(struct cpu_team *team, struct member *member, struct task *task, uint64_t until);

/* spmd.c: turns the op, for these lanes, into uops. */
void spmd_run(struct cpu_team *team, struct member *member, const struct cpu_op *op, uint32_t mask);

/* access.c: each gives the cycle of the result. `shape` is that of a value that is loaded. */
uint64_t access_run(struct cpu_team *team, struct member *member, const struct op *op,
                    uint32_t mask, uint64_t ready, uint8_t *shape);
void access_copy(struct cpu_team *team, struct member *member, const struct op *op, uint32_t mask,
                 uint64_t ready);

/* sync.c */
void sync_run(struct cpu_team *team, struct member *member, const struct op *op, uint32_t mask);
void sync_note_write(struct cpu_team *team, struct member *member, enum space space,
                     uint64_t address);
void sync_note_copy(struct cpu_team *team, struct member *member, const struct bulk *bulk);
void sync_note_exit(struct cpu_block *block);

/* Whether the warp's wait is over, in which case it is no longer waiting. */
bool sync_may_go_on(struct cpu_team *team, struct member *member, struct task *task,
                    struct cpu_warp *warp);

/* Adds to the error what the task's first few warps wait for, and gives how many wait. */
unsigned sync_describe(const struct cpu_team *team, const struct task *task, unsigned *budget);

/* The block that a shared address is in, as the running warp sees it. */
static inline struct cpu_block *block_of(const struct member *member, uint64_t address)
{
    const uint64_t rank = address >> SHARED_RANK_SHIFT;
    return rank && rank <= member->tasks->block_count ? &member->tasks->blocks[rank - 1]
                                                      : member->running->block;
}

static inline uint64_t offset_in_block(uint64_t address)
{
    return address & low_bits(SHARED_RANK_SHIFT);
}

#endif
