/* The state of executing warps, and what the instructions' handlers do with it. */
#ifndef GPUSIM_EXEC_WARP_H
#define GPUSIM_EXEC_WARP_H

#include "base/bytes.h"
#include "base/vector.h"
#include "exec/code.h"
#include "exec/exec.h"
#include "exec/log.h"
#include "exec/tensor_core.h"
#include "exec/view.h"

#define EACH_LANE(lane) for (uint64_t lane = 0; (lane) < WARP_LANES; (lane)++)
/* NOLINTBEGIN(bugprone-macro-parentheses): `lane` is being declared */
#define EACH_ACTIVE(lane, mask)                                                       \
    for (uint32_t rest_ = (mask), lane = 0; rest_ && ((lane) = lowest_bit(rest_), 1); \
         rest_ &= rest_ - 1)
/* NOLINTEND(bugprone-macro-parentheses) */

enum {
    TOO_STALE = 16,  /* repeated reads after which a warp lets others run */
    ORDER_SHIFT = 8, /* a path's order is a block's rank, above so many bits for its loop's depth */
    DERIVED_ROWS = 8, /* that are good at once; see derive_row */
};

/* What every warp of a launch has in common. */
struct grid {
    const struct code *code;
    struct launch launch; /* with all its shared bytes */
    const uint8_t *parameters;
    uint32_t parameter_bytes;
    struct memory *memory;
    uint64_t instruction_limit;
    struct tensor_arithmetic arithmetic;
};

/* One host thread's side of a launch. */
struct runner {
    _Alignas(HOST_LINE) row derived[DERIVED_ROWS];
    const struct grid *grid;
    struct log_patterns *patterns; /* NULL if streams are not wanted */
    const struct region *region;   /* that was last used */
    struct view view;
    struct product *product;
    struct tracer *tracer; /* see leap.h; usually NULL */
    struct races *races;   /* see races/hooks.h; likewise */
    /* Counts everything that could end a wait, so that a hopeless one can be told. */
    uint64_t changes;
    struct table signals;    /* an address -> when it was last written << 32 | how often */
    struct table counted_at; /* an address -> 1 + the one at which its last write was counted */
    unsigned next_derived;
    bool has_values;    /* false if it runs a slice, which touches no memory and never waits */
    bool has_residents; /* several clusters are under way */
    bool reordered;     /* see choose_path */
    bool failed;
    enum fault fault;
    struct error error;
};

struct block_barrier {
    uint32_t arrived, waiting; /* a count of warps, and a mask of them */
    uint32_t expected;         /* in warps; 0 for all that are alive */
    uint32_t ayes, votes;      /* of a reduction */
    const struct node *node;
};

struct block_state {
    struct cluster_state *cluster; /* NULL for a slice */
    uint64_t id;
    uint32_t position[3], rank;
    uint8_t *shared; /* from address 0 */
    struct warp_state *warps;
    uint32_t alive;
    bool has_departures; /* that no barrier has yet looked into */
    struct block_barrier barriers[BARRIER_COUNT];
};

/* What a path waits for before it can run again. */
enum path_state {
    PATH_READY,
    PATH_AT_COLLECTIVE, /* the other members */
    PATH_AT_BARRIER,    /* the rest of its warp, and then of its block */
    PATH_AT_MBARRIER,   /* any change; its whole warp waits with it */
    PATH_ASLEEP,        /* any change, after a poll that was in vain */
    PATH_YIELDED,       /* the warp's next turn */
};

/* Lanes that are at the same place. */
struct path {
    uint32_t node, mask, order;
    uint16_t depth; /* of calls */
    uint8_t state;
    bool excused;     /* from waiting for members that cannot come */
    uint64_t changes; /* the runner's, when it began to wait */
};

/* The trip of a polling loop that is under way. */
struct trip {
    uint32_t node,
        mask; /* where it began, and with which lanes; no lanes if others have run since */
    uint64_t changes;
    struct log log; /* as it was then; the words are not this copy's own */
    uint64_t step_word;
};

/* Whether a warp's reads of global memory look like a wait for another block. */
enum watching { WATCHING_NOTHING, WATCHING_PERHAPS, WATCHING_CLOSELY };

/* The last access of some kind that a warp made since its last barrier. */
struct last_access {
    const struct node *node;
    uint32_t mask;
};

/* What lanes that have exited did last. */
struct departure {
    const struct node *barrier, *store, *shared;
    unsigned lane;
};

struct warp_state {
    row *rows;
    const struct code *code;
    struct runner *runner;
    struct block_state *block;
    struct path *path; /* that is running */
    struct log log;
    uint64_t executed; /* ops, which is also what its clock reads */
    uint64_t toil;     /* more toward its limit, for instructions that are slow to execute */
    uint64_t turn_ends;
    uint32_t next_op; /* of the running node, the first that has not been reported */
    uint32_t index, alive, path_count;
    bool stops;    /* the running path must give way */
    bool arrived;  /* at the barrier where its paths are */
    bool released; /* from there */
    uint8_t watching;
    uint8_t idled;      /* the same, if in this turn it gave way because it saw nothing new */
    uint32_t staleness; /* its watched reads in a row that it had made before */
    uint32_t barrier_ayes, barrier_votes;
    uint32_t cluster_phases; /* that it has arrived for */
    const struct node *last_barrier;
    struct last_access last_store, last_shared;
    struct departure departure;
    uint8_t *local;            /* each lane's, one after another */
    struct call_stacks *calls; /* NULL until it calls a function */
    struct trip trip;
    uint32_t offering; /* see collective_offer */
    struct path paths[WARP_LANES];
    row offered;
};

struct cluster_state {
    uint64_t index;
    uint32_t block_count, alive;      /* the latter in warps */
    uint32_t arrived, phases;         /* of its barrier */
    uint64_t instructions, log_words; /* of all its warps */
    struct warp_state *busiest;       /* lately */
    uint32_t vain_rounds;             /* since a warp last saw something new */
    uint64_t sights[512];             /* hashes of recent watched reads, and of what they gave */
    struct bytes printed;
    struct checker *checker; /* if the runner has `races` */
    struct block_state blocks[];
};

/* values.c */
const uint64_t *derive_row(struct warp_state *warp, const struct node *node, unsigned index);
uint32_t true_lanes(const uint64_t *predicate);
void blend_row(uint64_t *to, const uint64_t *from, uint32_t mask);
void fill_row(uint64_t *to, uint64_t value);
void thread_position(const struct warp_state *warp, unsigned lane, uint32_t position[3]);
row_function each_lane;
handler do_nothing;

/* fault.c: stops the launch, with a message that starts by saying which thread is where. */
void warp_fault(struct warp_state *warp, const struct node *node, unsigned lane, const char *format,
                ...) PRINTF_LIKE(4, 5);

/* The same for a kind of fault that a program can tell from the rest. */
#define warp_fault_as(kind, warp, ...)                                      \
    do {                                                                    \
        const bool is_first_ = !(warp)->runner->failed;                     \
        warp_fault(warp, __VA_ARGS__);                                      \
        (warp)->runner->fault = is_first_ ? (kind) : (warp)->runner->fault; \
    } while (0)

void warp_out_of_memory(struct warp_state *warp);

/* As "saxpy.cu:12 (saxpy.ptx:40)". */
struct place_text {
    char text[256];
};

struct place_text place_of(const struct code *code, const struct node *node);

static inline const uint64_t *slot_row(struct warp_state *warp, const struct node *node,
                                       uint32_t slot)
{
    if (slot % SLOT_KINDS == SLOT_REGISTER)
        return warp->rows[slot / SLOT_KINDS];
    if (slot % SLOT_KINDS == SLOT_CONSTANT)
        return &warp->code->constants.items[(size_t)(slot / SLOT_KINDS) * WARP_LANES];
    return derive_row(warp, node, slot / SLOT_KINDS);
}

/* An absent value reads as zeros. The row lasts for the next few calls. */
static inline const uint64_t *source(struct warp_state *warp, const struct node *node,
                                     unsigned operand, unsigned element)
{
    bool present = element < ptx_length(node->in, operand);
    return slot_row(warp, node,
                    present ? node->slots[node->in->starts[operand] + element] : SLOT_ZERO);
}

/* An absent result goes to the sink. */
static inline uint64_t *result(struct warp_state *warp, const struct node *node, unsigned element)
{
    return warp->rows[element < ptx_result_count(node->in) ? node->slots[element] / SLOT_KINDS : 0];
}

static inline void node_set_type(struct node *node, enum ptx_type type)
{
    const unsigned bits = (unsigned)min_u64(ptx_types[type].bits / ptx_types[type].parts, 64);
    node->mask = low_bits(bits);
    node->sign = ptx_types[type].is_signed ? bit(bits - 1) : 0;
}

/* Extends a value of the node's type to 64 bits. */
INLINED uint64_t extended(const struct node *node, uint64_t value)
{
    return ((value & node->mask) ^ node->sign) - node->sign;
}

INLINED uint64_t extended_as(enum ptx_type type, uint64_t value)
{
    const unsigned bits = (unsigned)min_u64(ptx_types[type].bits, 64);
    const uint64_t sign = ptx_types[type].is_signed ? bit(bits - 1) : 0;
    return ((value & low_bits(bits)) ^ sign) - sign;
}

static inline void node_each_lane(struct node *node, lane_function *function)
{
    node->each = function;
    node->compute = function ? each_lane : NULL;
}

/* Defines a row_function from an expression in the lanes `a`, `b`, `c` and `d`. */
#define ROW_FUNCTION(name, expression)                                                         \
    VECTORISED static void name(const struct node *given, uint64_t *restrict out,              \
                                const uint64_t *row_a, const uint64_t *row_b,                  \
                                const uint64_t *row_c, const uint64_t *row_d)                  \
    {                                                                                          \
        const struct node *restrict node = given;                                              \
        EACH_LANE (lane) {                                                                     \
            const uint64_t a = row_a[lane], b = row_b[lane], c = row_c[lane], d = row_d[lane]; \
            (void)node, (void)a, (void)b, (void)c, (void)d;                                    \
            out[lane] = (expression);                                                          \
        }                                                                                      \
    }

/* Starts the definition of a lane_function, which need not use all that it is given. */
#define UNUSED __attribute__((unused))
#define LANE_FUNCTION(name)                                                                    \
    static uint64_t name(const struct node *node UNUSED, uint64_t a UNUSED, uint64_t b UNUSED, \
                         uint64_t c UNUSED, uint64_t d UNUSED)

/* report.c: a handler reports each access, and the node's other ops are reported around them. */
void report_access(struct warp_state *warp, const struct node *node, enum op_kind kind,
                   enum space space, uint32_t mask, const uint64_t *addresses, uint32_t value);
void report_word(struct warp_state *warp, const struct node *node, enum op_kind kind,
                 enum space space, uint32_t mask, uint64_t address, uint32_t value);
void report_bulk(struct warp_state *warp, const struct node *node, unsigned lane,
                 const struct bulk *bulk);
void report_rest(struct warp_state *warp, const struct node *node, uint32_t mask);

/* paths.c */
void warp_begin(struct warp_state *warp);
void warp_run(struct warp_state *warp, uint64_t ops); /* for about so many, or until it must wait */
bool warp_run_desperately(struct warp_state *warp, uint64_t ops);
uint32_t guarded_lanes(struct warp_state *warp, const struct node *node, uint32_t mask);

/* The running path stays at its node, which reports nothing, and runs it again later. */
void path_wait(struct warp_state *warp, const struct node *node, enum path_state state);

/* Sends some of the running path's lanes elsewhere. */
struct path *path_send(struct warp_state *warp, uint32_t lanes, uint32_t node);

/* Whether the path may go on with a collective. If not, it has begun to wait. */
bool path_gather(struct warp_state *warp, const struct node *node, uint32_t members);

/* control.c: at a branch or a call, ends the turn if it is time, and faults past the limit. */
void warp_check_limit(struct warp_state *warp, const struct node *node);

/* collective.c and mbarrier.c */
void collective_offer(struct warp_state *warp);
handler mbarrier_arrive;

/* barrier.c */
bool barrier_pass(struct warp_state *warp); /* once all its paths are there; false to wait */
void barrier_lanes_exited(struct warp_state *warp, uint32_t lanes);

/* waits.c */
void forget_signals(struct runner *runner);

/* call.c and library.c */
handler call_function, return_from_function;
uint64_t frame_start(const struct warp_state *warp, unsigned lane);
uint64_t frame_end(const struct warp_state *warp, unsigned lane);
void call_stacks_free(struct call_stacks *calls);
uint64_t library_call(struct warp_state *warp, const struct node *node, unsigned lane,
                      const char *name, const uint64_t *arguments);

/* real.c */
enum rounding rounding_of(const struct ptx_instruction *in);
double sum_for_rounding(double a, double b, enum rounding rounding);
double real_extreme(const struct ptx_instruction *in, double a, double b);
uint64_t real_finish(const struct node *node, enum number_type format, double value);
double real_operand(const struct node *node, enum number_type format, uint64_t bits);

#endif
