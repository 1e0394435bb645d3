/* The state of one SM, shared by the files in this folder. All times here are in SM cycles. */
#ifndef GPUSIM_GPU_SM_SM_H
#define GPUSIM_GPU_SM_SM_H

#include "base/table.h"
#include "gpu/chip.h"
#include "gpu/sm/coalesce.h"
#include "gpu/sm/scheduler.h"
#include "gpu/sm/tma.h"
#include "memory/misses.h"

enum { MAX_SUBCORES = 16, WHEEL_SLOTS = 64, GROUP_RING = 32, BANK_BYTES = 4 };
enum { MAX_MMA_QUEUE = 16 };
enum { PREFETCH_ID = UINT16_MAX }; /* of a request or a waiter that no warp waits for */

/* Local memory's lines lie above every 64-bit address. */
#define GLOBAL_LINES bit(64 - 7)

/* A scoreboard slot holds (cycle << CAUSE_BITS | cause), so the latest also says why. */
#define RESULT_PENDING ((int64_t)NEVER | CAUSE_LONG)

/* Why a warp is neither ready nor on the wheel: it waits for something whose time is unknown. */
enum wait {
    WAIT_NONE,
    WAIT_REGISTERS,
    WAIT_FENCE,
    WAIT_GROUP,
    WAIT_TMA, /* for a place in its queue */
    WAIT_DRAIN,
    WAIT_BARRIER,
    FIRST_WAIT_FOR_WARPS = WAIT_BARRIER, /* from here on, it takes another warp to end the wait */
    WAIT_MBARRIER,
    WAIT_COPIES, /* on an mbarrier that copies complete */
    WAIT_CLUSTER,
    WAIT_POLL,
    WAIT_SHARED_POLL,
    WAIT_MORE_REGISTERS,
};

struct group {
    uint64_t done; /* once nothing is pending */
    uint32_t pending;
};

/* A warp's asynchronous groups of one kind. One that is still pending a whole ring later merges. */
struct groups {
    uint32_t committed; /* also the open group's number */
    struct group open, closed[GROUP_RING];
};

static inline struct group *group_numbered(struct groups *groups, uint32_t number)
{
    return number == groups->committed ? &groups->open : &groups->closed[number % GROUP_RING];
}

static inline void groups_commit(struct groups *groups)
{
    struct group *closed = &groups->closed[groups->committed++ % GROUP_RING];
    closed->pending += groups->open.pending;
    closed->done = max_u64(closed->done, groups->open.done);
    groups->open = (struct group){0};
}

/* Adds an asynchronous op to the open group, and gives that group's number. */
static inline uint32_t groups_join(struct groups *groups, const struct op *op)
{
    const uint32_t number = groups->committed;
    groups->open.pending++;
    if (op->flags & OP_COMMITS)
        groups_commit(groups);
    return number;
}

static inline void groups_leave(struct groups *groups, uint32_t number, uint64_t done)
{
    struct group *group = group_numbered(groups, number);
    group->pending--;
    group->done = max_u64(group->done, done);
}

/* Only kernels with asynchronous ops, or waits that go beyond plain barriers, have these. */
struct warp_waits {
    struct groups groups[GROUP_KIND_COUNT];
    uint64_t address; /* this and `value` are the present op's */
    uint32_t value;
    uint32_t copies_begun, copies_ended; /* OP_COPY_ASYNCs */
    uint64_t copies_done;                /* when the latest of those that have ended lands */
    uint32_t bulk_copies;                /* that the TMA has not ended */
    uint32_t cluster_arrivals, cluster_lanes;
    int32_t extra_registers; /* for each thread, beyond the launch's */
};

struct warp {
    _Alignas(HOST_LINE) const struct timed_op *op; /* the next to issue, or the one waited on */
    int64_t *slots;
    bank_counts reads_with_reuse;
    uint64_t ready_at;
    uint64_t closed_mark, held_mark; /* the sub-core's running totals when it became ready */
    uint64_t busy_until;             /* when its last result is written */
    uint32_t mask;
    uint16_t ops_left; /* in this step, after `op` */
    uint8_t lanes, job;

    struct cursor *cursor;
    struct resident_block *block;
    struct subcore *core;
    struct warp_waits *waits;
    uint64_t started, waiting_since;
    uint16_t accesses; /* in the global queue, or loading */
    uint16_t cold_ops; /* takes over from `ops_left` in a step whose code may not have come */
    uint32_t stores;   /* not yet acknowledged; inherited by the slot's next warp */
    uint32_t barrier_lanes;
    uint8_t wait, slot, index_in_block, barrier;
};

_Static_assert(sizeof(struct warp) <= 2 * (size_t)HOST_LINE, "a third line slows every run");

static inline bool has_accesses_under_way(const struct warp *warp)
{
    return warp->accesses || (warp->waits && warp->waits->bulk_copies);
}

struct pipe_state {
    uint64_t wanted;  /* by these ready warps */
    uint64_t free_at; /* the first cycle that it accepts an instruction */
    uint64_t ticks;   /* the same by its rate alone, to a fraction of a cycle */
    /*
     * Cycles in which it is closed, up to `free_at`. The difference between two readings tells
     * how long a ready warp was throttled, with no need to visit it each cycle.
     */
    uint64_t closed;
};

struct subcore {
    _Alignas(HOST_LINE) uint64_t ready; /* warps whose operands have come */
    uint64_t throttled;                 /* those of them whose pipes are closed */
    uint64_t next_open, next_wake; /* when the first such pipe opens, and the wheel is next due */
    uint64_t wheel_used;
    uint32_t throttling_pipes;
    uint32_t global_queued;
    bank_counts bank_backlog;
    uint64_t banks_as_of, held_until, held; /* `held` is a running total, like a pipe's `closed` */
    uint64_t banks_halved_until;            /* by warpgroup MMAs, which read their sums */
    struct gpusim_subcore view;
    struct cover memory_wait;
    uint64_t hidden_until; /* cycles before this are already counted as hiding that wait */
    struct warp *warps;
    struct pipe_state pipes[PIPE_COUNT];
    uint64_t wheel[WHEEL_SLOTS]; /* sleeping warps, by their ready cycle modulo the size */
    uint64_t launch_order[64];
    uint64_t shared_starts[64];         /* when the latest shared accesses leave their queue */
    uint64_t mma_starts[MAX_MMA_QUEUE]; /* and the latest warpgroup MMAs theirs */
    uint32_t shared_oldest, mma_count;
    uint64_t occupied, awaiting_loads; /* masks of slots */
    uint32_t warp_count, index;
};

struct barrier {
    uint64_t counted_at;
    uint32_t waiting;           /* a mask of the block's warps */
    uint16_t arrived, expected; /* in warps; 0 expected means all that are alive */
};

struct mbarrier {
    int64_t arrivals_left, bytes_left;
    uint64_t updated_at, phase_began; /* either may be ahead of the SM's time */
    uint32_t address, arrivals, waiting;
    bool initialised, phase, awaits_copies;
};

/* An arrival at an mbarrier that is held until its warp's earlier copies have landed. */
struct late_arrival {
    const struct warp *warp;
    uint32_t address, value, flags;
    uint32_t copies_before, copies_left;
};

/* One block's view of its cluster. Without clusters, a block is a cluster of one. */
struct cluster {
    uint64_t key; /* plus a rank, this names a block among all launches */
    uint8_t size, rank;
    bool has_barrier;
    uint32_t announced; /* barriers that it has said that all its warps have reached */
    uint32_t waiting;
    uint64_t released_at;
    uint32_t heard[MAX_CLUSTER_BLOCKS]; /* what each block has announced */
    uint16_t sms[MAX_CLUSTER_BLOCKS];
};

static inline uint32_t shared_offset(uint64_t address)
{
    return (uint32_t)(address % bit(SHARED_RANK_SHIFT));
}

/* The block that holds a shared address. One that names no block of the cluster is this one's. */
static inline unsigned cluster_rank_of(const struct cluster *cluster, uint64_t address)
{
    uint64_t rank = (address >> SHARED_RANK_SHIFT) - 1;
    return rank < cluster->size ? (unsigned)rank : cluster->rank;
}

struct resident_block {
    struct block *streams; /* NULL if this place is free */
    void (*close)(struct block *streams);
    struct watch *watch; /* its kernel's, if this is the SM that is watched */
    uint64_t end;
    uint8_t job;
    uint16_t unfinished; /* warps that are alive or draining */
    /* Masks of its warps. Those that are alive have instructions left. */
    uint32_t alive, polling, want_registers, have_set_registers;
    uint32_t barriers_in_use;
    struct cluster cluster;
    struct barrier barriers[BARRIER_COUNT];
    ARRAY(struct mbarrier) mbarriers;
    ARRAY(struct late_arrival) late_arrivals;
    struct table signals; /* a shared address -> the writes to it that polls count */
    /* Its warps' state, packed to what this kernel needs. The memory is kept for the next block. */
    ARRAY(int64_t) slots;
    ARRAY(struct warp_waits) waits;
    struct warp *warps[MAX_BLOCK_WARPS];
};

static inline unsigned warps_expected(const struct resident_block *block,
                                      const struct barrier *barrier)
{
    return barrier->expected ? barrier->expected : count_bits(block->alive);
}

/* What an OP_COPY_ASYNC must do as it lands. */
struct landing {
    uint32_t group, number; /* the number counts its warp's copies */
    uint32_t passes;        /* through the banks, to write shared memory */
};

/* A global or local instruction in the load/store queue. */
struct queued_access {
    struct warp *warp;
    const struct timed_op *op;
    uint64_t not_before;
    uint16_t passes;
    uint8_t line_count, repeats; /* see struct footprint */
    struct landing landing;
    uint8_t signal_offset;
    struct queued_line {
        uint64_t line;
        uint32_t set; /* in L1 */
        uint8_t sectors, full, depth;
    } lines[WARP_LANES];
};

/* An instruction that is waiting for data. */
struct load {
    struct warp *warp;
    const struct timed_op *op;
    uint64_t done;
    uint32_t parts_left;
    struct landing landing;
};

/* An access starts the cycle after it issues, and its first pass is part of the latency. */
enum { IN_LATENCY = 2 };

static inline bool expects_data(const struct op *op)
{
    return op->kind != OP_STORE && (op->kind != OP_ATOMIC || op->write_count);
}

struct lsu {
    uint64_t next; /* the next cycle in which it has work */
    uint64_t banks_free, head_free, request_free, reply_free;
    uint64_t next_reply, next_peer, next_tma; /* `peer` is mail from other blocks */
    struct queued_access *queue;
    uint32_t queue_size, head, queued;
    bool tma_has_work;

    /* Progress through the first queued access. */
    bool begun, stalled;
    uint16_t lines_done, load;
    uint64_t start;

    struct cache l1;
    struct divisor tag_banks;
    struct misses misses;
    struct load *loads;
    struct pool load_pool;
    uint16_t *credits_used; /* for each slice */
    uint8_t request_cycles[LINE_SECTORS + 1], reply_cycles[LINE_SECTORS + 1];
    uint64_t carveout, newest_launch;
    /* Warpgroup MMAs fetch operands in the passes that others leave; see tensor.c. */
    uint64_t operands_free, other_passes;
    uint32_t spare_operand_bytes;
};

/* Queues for the banks behind L1 and shared memory. Gives the cycle of the first pass. */
static inline uint64_t take_banks(struct lsu *lsu, uint64_t earliest, unsigned passes)
{
    uint64_t start = max_u64(lsu->banks_free, earliest);
    lsu->banks_free = start + passes;
    lsu->other_passes += passes;
    return start;
}

/*
 * The passes of a unit that streams `width` bytes in each. What its last pass had room for is kept
 * in `spare`, and serves its next call.
 */
static inline unsigned passes_for(unsigned bytes, unsigned width, uint32_t *spare)
{
    const unsigned passes = bytes > *spare ? (unsigned)divide_up(bytes - *spare, width) : 0;
    *spare += passes * width - bytes;
    return passes;
}

struct sm {
    struct unit unit;
    const struct chip *chip;
    const struct config *config;
    struct worker *worker; /* whichever is running it now */
    /* Copies of what every issue needs from the config. */
    unsigned (*pick)(struct gpusim_context *self, const struct gpusim_subcore *core);
    uint64_t reuses_operands;
    bank_counts most_queued; /* in each bank, with the read that it is making */
    unsigned core_count, slots_per_core, partition, watched_blocks;
    bool informs_scheduler; /* it is not plain; see policy_is_plain */
    bool informs_of_l1;     /* that, or L1's policy is not */
    bool prefetches;
    uint64_t now, next_block;
    uint64_t core_next[MAX_SUBCORES]; /* when each could next issue; read four at a time */
    struct subcore *cores;
    struct warp *warps;

    struct lsu lsu;
    struct resident_block *blocks;
    unsigned block_count;
    uint64_t warps_launched;
    struct cover active;
    uint64_t watched_until; /* no window that captures events goes on beyond this */
    struct tma tma;
    uint16_t neighbours[MAX_CLUSTER_BLOCKS]; /* the SMs of the cluster that starts next */
    struct scheduler scheduler;
    struct instance prefetchers[2]; /* into L1, and into L2 */
};

static inline enum gpusim_op_class access_kind(const struct op *op)
{
    return op->kind == OP_STORE    ? GPUSIM_OP_STORE
           : op->kind == OP_ATOMIC ? GPUSIM_OP_ATOMIC
                                   : GPUSIM_OP_LOAD;
}

static inline struct gpusim_access shown_access(const struct sm *sm,
                                                const struct queued_access *access, uint64_t line,
                                                enum gpusim_op_class op, bool is_hit)
{
    return (struct gpusim_access){.line = line,
                                  .pc = access->op->op->pc,
                                  .warp = (uint32_t)(access->warp - sm->warps),
                                  .sm = sm->unit.number,
                                  .op = op,
                                  .is_hit = is_hit};
}

/* The request says who makes it, if L2's policy wants to know. */
static inline void post_to_l2(const struct sm *sm, unsigned slice, const struct message *request,
                              const struct warp *warp, const struct timed_op *op)
{
    struct message *posted =
        outbox_post(sm->worker->outbox, sm->chip->first_slice + slice, LANE_REQUEST, request);
    if (sm->chip->names_origins && posted) {
        posted->sm = (sm->unit.number + 1U) & 0x3fff;
        posted->origin = op->index << WARP_BITS | (uint32_t)(warp - sm->warps);
    }
}

/* Queues for the SM's outgoing port. Gives the cycle in which the message has left. */
static inline uint64_t take_request_port(struct sm *sm, unsigned bytes)
{
    uint64_t cycles = bytes ? divide_up(bytes, sm->config->noc_request_width) : 1;
    return sm->lsu.request_free = max_u64(sm->lsu.request_free, sm->now) + cycles;
}

static inline uint64_t sm_next_cycle(const struct sm *sm)
{
    uint64_t next = min_u64(sm->next_block, sm->lsu.next);
    for (const uint64_t *four = sm->core_next; four < sm->core_next + sm->core_count; four += 4)
        next = min_u64(next, min_u64(min_u64(four[0], four[1]), min_u64(four[2], four[3])));
    return next;
}

static inline struct tally *tally_of(const struct sm *sm, const struct warp *warp)
{
    return sm->worker->tallies[warp->job];
}

/* events.c, for an SM that is watched. */
void event_charge(const struct sm *sm, const struct warp *warp, const struct timed_op *op,
                  enum warp_state state, uint64_t cycles);
void event_issue(const struct sm *sm, const struct warp *issuing);
void event_block_start(struct sm *sm, const struct resident_block *block, uint64_t index);
void event_warp_end(const struct sm *sm, const struct warp *warp, uint64_t cycle);
void event_block_end(struct sm *sm, const struct resident_block *block);

/* Adds cycles in a state to the instruction that the warp is at. */
static inline void charge(const struct sm *sm, const struct warp *warp, enum warp_state state,
                          uint64_t cycles)
{
    tally_of(sm, warp)->ops[warp->op->index].states[state] += cycles;
    if (sm->watched_blocks)
        event_charge(sm, warp, warp->op, state, cycles);
}

static inline void set_result(struct warp *warp, const struct timed_op *op, int64_t value)
{
    warp->slots[op->write] = value;
    for (unsigned i = 0; i < op->more_writes; i++)
        warp->slots[op->more_slots[op->more_reads + i]] = value;
}

static inline void set_result_at(struct warp *warp, const struct timed_op *op, uint64_t cycle)
{
    set_result(warp, op, (int64_t)(cycle << CAUSE_BITS | op->cause));
}

/* issue.c: from a warp's start to the end of its stream. */
void subcores_run(struct sm *sm, uint64_t end);
void subcore_close(struct sm *sm, struct subcore *core, enum pipe which,
                   uint64_t ticks); /* until */
void subcore_reopen(struct sm *sm, struct subcore *core, enum pipe which, uint64_t cycle);
void warp_start(struct sm *sm, struct warp *warp);
void warp_wait(struct warp *warp, enum wait wait, uint64_t since);
void warp_resume(struct sm *sm, struct warp *warp, uint64_t cycle); /* ends that wait */
void warp_delay(struct sm *sm, struct warp *warp, enum warp_state state, uint64_t until);
void warp_result_came(struct sm *sm, struct warp *warp);

/* blocks.c */
void block_start(struct sm *sm, const struct message *start);
void warp_exit(struct sm *sm, struct warp *warp, uint64_t cycle);
void warp_drained(struct sm *sm, struct warp *warp);

/* sync.c: ops that make a warp wait for something other than a register. */
void sync_execute(struct sm *sm, struct warp *warp);
void sync_warp_exited(struct sm *sm, struct resident_block *block, uint64_t cycle);
void sync_check_wait(struct sm *sm, struct warp *warp); /* after one of its accesses ends */
void sync_signal(struct sm *sm, struct resident_block *block, uint64_t address, uint64_t cycle);
void resume_all(struct sm *sm, struct resident_block *block, uint32_t warps, uint64_t cycle);

/* mbarrier.c. `kind` is an op's, and `flags` are an arrival's. */
void mbarrier_execute(struct sm *sm, struct warp *warp);
void mbarrier_update(struct sm *sm, struct resident_block *block, uint64_t address, unsigned kind,
                     unsigned flags, uint32_t value, uint64_t cycle);
void mbarrier_copy_ended(struct sm *sm, struct warp *warp, uint32_t number, uint64_t cycle);
struct mbarrier *mbarrier_find(const struct resident_block *block, uint64_t address);

/* cluster.c. cluster_access gives the cycle in which the access leaves the SM. */
void cluster_join(struct sm *sm, struct resident_block *block, const struct message *start);
void cluster_send(struct sm *sm, const struct resident_block *from, unsigned rank,
                  struct message *message, uint64_t cycle);
void cluster_take_message(struct sm *sm, const struct message *message);
uint64_t cluster_access(struct sm *sm, struct warp *warp, unsigned rank, unsigned passes);
void cluster_arrive(struct sm *sm, struct warp *warp);
void cluster_wait(struct sm *sm, struct warp *warp);
void cluster_announce(struct sm *sm, struct resident_block *block, uint64_t cycle);

/* registers.c */
void registers_set(struct sm *sm, struct warp *warp);
void registers_grant(struct sm *sm, struct resident_block *block, uint64_t cycle);

/* tma.c */
void tma_issue(struct sm *sm, struct warp *warp);
void tma_step(struct sm *sm);
void tma_take_reply(struct sm *sm, const struct message *reply);
void tma_take_delivery(struct sm *sm, struct resident_block *block, const struct message *data);

/* tensor.c */
void tensor_issue_async(struct sm *sm, struct warp *warp);

/* lsu.c. The first two return the cycle until which the sub-core's queue is full. */
uint64_t lsu_issue_shared(struct sm *sm, struct warp *warp);
uint64_t lsu_issue_global(struct sm *sm, struct warp *warp);
bool lsu_init(struct sm *sm, unsigned index);
void lsu_free(struct lsu *lsu);

void lsu_plan(struct sm *sm); /* works out `next` again, after mail has come */
void lsu_step(struct sm *sm);
void lsu_end_load_part(struct sm *sm, uint16_t index, uint64_t cycle);

/* l1.c */
void l1_begin_kernel(struct sm *sm, const struct message *start);
bool l1_look_up(struct sm *sm, const struct queued_access *access); /* false if it had to stop */
void l1_take_reply(struct sm *sm, const struct message *reply);

/* Gives a line its place in L1 and tells the policies. It stays absent if it is bypassed. */
void l1_keep_and_inform(struct sm *sm, const struct queued_access *access,
                        struct cache_place *place, enum gpusim_op_class op, bool is_hit);

/* prefetch.c */
bool prefetchers_init(struct sm *sm, unsigned index);
void prefetch_after(struct sm *sm, const struct queued_access *access, uint64_t line, bool is_hit);
void prefetch_landed(struct sm *sm, unsigned job);

#endif
