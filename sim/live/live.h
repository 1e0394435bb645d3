/*
 * A run whose commands arrive one by one, as a program makes them. Each takes effect on memory at
 * once, in the order of the calls, and is timed in its own stream. Nothing here knows of CUDA's API
 * or of processes. One thread calls at a time.
 *
 * A call that fails with ST_BAD_INPUT has changed nothing. After ST_FAULT or ST_DEADLOCK, memory
 * holds whatever the kernel had written, the launch is not timed, and the run can go on or finish.
 */
#ifndef GPUSIM_LIVE_LIVE_H
#define GPUSIM_LIVE_LIVE_H

#include "exec/races.h"
#include "gpu/gpu.h"
#include "stats/result.h"

struct live_options {
    const struct config *config; /* a GPU's */
    const char *input;           /* what the user typed, for the result and the trace */
    struct engine_options engine;
    unsigned devices;           /* 0 for as many as live_device_count finds in the config */
    bool no_timing;             /* only compute: all times are 0, and there is no trace */
    uint64_t instruction_limit; /* for each warp; 0 for the default */
    const char *trace_path;     /* where live_finish puts the trace, or NULL */
    /* If not NULL, it checks every launch and hears of allocations, but not of what copies write.
     */
    struct races *races;
    /* Gets what kernels print, during live_launch. May be NULL. */
    void (*print)(void *context, const uint8_t *text, size_t length);
    void *context;
    struct progress progress;
};

/* What the options point to must outlive the run and its result. A CPU's config is refused. */
struct live *live_create(const struct live_options *options, struct error *err);
void live_destroy(struct live *live);

unsigned live_device_count(const struct live *live);

/*
 * Waits for every command, and fills a result that result_init has given the same config. It has no
 * kernels if none ran, or with `no_timing`. Only live_destroy may follow.
 */
bool live_finish(struct live *live, struct result *result, struct error *err);

/* ---- Memory. All devices share one address space, and any kernel can reach all of it. ---- */

struct live_allocation {
    uint64_t address, bytes;
    uint32_t device;
    bool is_mapped;   /* it came from live_map */
    bool is_variable; /* it is a module's, and cannot be freed */
};

/*
 * Device memory, zeroed and aligned to 4 KiB. It lies from LIVE_FIRST_ADDRESS up to
 * LIVE_END_ADDRESS. Fails with ST_BAD_INPUT if `bytes` is 0 or more than the device has left.
 */
#define LIVE_FIRST_ADDRESS UINT64_C(0x200000000000)
#define LIVE_END_ADDRESS UINT64_C(0x400000000000)
bool live_allocate(struct live *live, uint32_t device, uint64_t bytes, uint64_t *address,
                   struct error *err);

/*
 * Makes the caller's `bytes` at `host` what kernels and copies find at `address`, until it is
 * freed. The caller picks the address: a free multiple of 4 KiB from LIVE_END_ADDRESS up to
 * LIVE_END_MAPPED. It takes none of the device's capacity, but kernels reach it as fast as HBM.
 */
#define LIVE_END_MAPPED UINT64_C(0x500000000000)
bool live_map(struct live *live, uint32_t device, uint64_t address, uint64_t bytes, void *host,
              struct error *err);

/* Sizes the heap that kernels' malloc draws on. Fails with ST_BAD_INPUT once it has been used. */
bool live_set_heap(struct live *live, uint64_t bytes, struct error *err);

/* Frees all the heap's blocks, and gives it its first size. All devices have the one heap. */
#define LIVE_HEAP_BYTES (UINT64_C(8) << 20)
bool live_reset_heap(struct live *live, struct error *err);

/* Ends either kind. False if the address is not the start of one. */
bool live_free(struct live *live, uint64_t address);

/* The allocation that holds this byte. False if none does. */
bool live_find(const struct live *live, uint64_t address, struct live_allocation *found);

/*
 * Whether device memory is or was about here. The rest of its range may be the program's: in
 * Linux's older layout, which `ulimit -s unlimited` may bring, mappings start at 0x2aaaaaaab000.
 */
bool live_is_device_address(const struct live *live, uint64_t address);

uint64_t live_memory_used(const struct live *live, uint32_t device);

/*
 * Where the caller can read and write these bytes, until the next launch or live_set; NULL unless
 * one allocation holds them all. This takes no simulated time: a copy is a memmove here and a
 * live_transfer.
 */
uint8_t *live_bytes(struct live *live, uint64_t address, uint64_t bytes);

/* The same, but only for reading, and until they are freed. */
const uint8_t *live_peek(const struct live *live, uint64_t address, uint64_t bytes);

/* A memset of such bytes. False if there are none. */
bool live_set(struct live *live, uint64_t address, uint64_t bytes, uint8_t value);

/* ---- Modules and kernels ---- */

/* Copies the PTX, which is parsed when first used. `name` is for messages. */
bool live_add_module(struct live *live, const char *name, const char *ptx, uint32_t *module,
                     struct error *err);

/* A global or constant variable, by its name in the PTX. Each device has its own. */
bool live_variable(struct live *live, uint32_t module, uint32_t device, const char *name,
                   struct live_allocation *found, struct error *err);

/* Gives a managed variable one place for all devices, in mapped memory, and its first value there.
 * It must come before any other use of the module. */
bool live_place_variable(struct live *live, uint32_t module, const char *name, uint64_t address,
                         struct error *err);

/* Gives the module's variables on this device their first values, but for those that were placed.
 */
void live_reset_module(struct live *live, uint32_t module, uint32_t device);

struct live_parameter {
    uint32_t offset, bytes;
};

struct live_kernel {
    const char *name;
    uint32_t module;
    unsigned target; /* of its PTX, as 80 for sm_80 */
    const struct live_parameter *parameters;
    uint32_t parameter_count, parameter_bytes;
    uint32_t registers;      /* for each thread, as estimated from the PTX */
    uint32_t shared_bytes;   /* static */
    uint32_t local_bytes;    /* for each thread */
    uint32_t constant_bytes; /* of its module's variables */
    uint32_t max_threads;    /* in a block, by its launch bounds */
    uint32_t block[3];       /* the shape that it requires, or zeros */
    uint32_t cluster[3];     /* likewise */
    bool reads_clock, has_grid_barrier;
};

/* By its name in the PTX. It lasts as long as the run, and asking again is cheap. */
const struct live_kernel *live_kernel(struct live *live, uint32_t module, const char *name,
                                      struct error *err);

/* How many such blocks one SM holds, which may be 0. */
uint32_t live_occupancy(const struct live *live, const struct live_kernel *kernel, uint32_t threads,
                        uint32_t dynamic_shared_bytes);

/* ---- Commands ---- */

/* Streams need no creating, and are independent: CUDA's default stream is made of live_wait. */
struct live_stream {
    uint32_t device, number; /* under live_device_count and MAX_STREAMS */
};

struct live_launch {
    const struct live_kernel *kernel;
    uint32_t grid[3], block[3];
    uint32_t cluster[3]; /* zeros for the kernel's own, or else 1,1,1 */
    uint32_t dynamic_shared_bytes;
    bool is_cooperative;
    const uint8_t *parameters; /* the kernel's `parameter_bytes` */
};

enum live_failure {
    LIVE_OTHER, /* see the error's status: PTX that we cannot run, the host, an interruption */

    /* With ST_BAD_INPUT: nothing ran. */
    LIVE_BAD_SHAPE,        /* beyond CUDA's limits on grids and blocks */
    LIVE_BAD_BOUNDS,       /* not a block that the kernel's launch bounds allow */
    LIVE_BAD_CLUSTER,      /* not the kernel's, too large, or no divisor of the grid */
    LIVE_TOO_MUCH_SHARED,  /* for an SM; the limit of 48 KiB without opting in is the caller's */
    LIVE_OUT_OF_RESOURCES, /* a block's registers or warps do not fit an SM */
    LIVE_NOT_CORESIDENT,   /* a cooperative grid is larger than the GPU holds */

    /* With ST_FAULT. */
    LIVE_ILLEGAL_ADDRESS,
    LIVE_MISALIGNED_ADDRESS,
    LIVE_ASSERT,
    LIVE_TRAP,
    LIVE_STACK_OVERFLOW,
    LIVE_ILLEGAL_INSTRUCTION, /* any other fault */

    LIVE_HANG, /* a deadlock, or the instruction limit */
};

/* Executes the kernel now. `*failure` is set only if it gives false. */
bool live_launch(struct live *live, struct live_stream stream, const struct live_launch *launch,
                 enum live_failure *failure, struct error *err);

/* How many launches needed no executing, because they would have changed nothing. */
uint64_t live_idle_launches(const struct live *live);

enum live_transfer_kind {
    LIVE_COPY_IN,     /* from the host to `to` */
    LIVE_COPY_OUT,    /* from `from` to the host */
    LIVE_COPY_DEVICE, /* a peer copy if the two are on different devices */
    LIVE_SET,         /* a memset of `to` */
};

struct live_transfer {
    enum live_transfer_kind kind;
    uint64_t to, from; /* the first byte's address; one on the host is not read */
    uint64_t bytes;    /* in all the rows of a 2-D copy */
};

/* Takes a copy's or a memset's time. It moves no bytes: see live_bytes. */
bool live_transfer(struct live *live, struct live_stream stream,
                   const struct live_transfer *transfer, struct error *err);

/* ---- Time. The host's own code takes none, so its clock moves only when it waits. ---- */

/* A point in a stream, as an event is. It is a plain value, and a zeroed one is the run's start. */
struct live_mark {
    uint64_t after; /* 1 + the number of the stream's last command, or 0 */
    uint64_t host;  /* the same of the host's last wait, before which it was not made */
};

struct live_mark live_mark(const struct live *live, struct live_stream stream);

/* Holds the stream's later commands until the mark. It is free if that would change nothing. */
bool live_wait(struct live *live, struct live_stream stream, struct live_mark mark,
               struct error *err);

/* The host waits for the mark, so later commands in any stream start no earlier. */
bool live_synchronise(struct live *live, struct live_mark mark, struct error *err);
bool live_synchronise_device(struct live *live, uint32_t device, struct error *err);

/* Waits for the mark likewise, and gives the time at which its stream reached it. */
bool live_time_of(struct live *live, struct live_mark mark, sim_time *time, struct error *err);

#endif
