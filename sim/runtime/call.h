/* A process's state, and what the handlers of its calls share. */
#ifndef GPUSIM_RUNTIME_CALL_H
#define GPUSIM_RUNTIME_CALL_H

#include "runtime/host.h"
#include "runtime/runtime.h"

enum { PORTABLE_SHARED_BYTES = 48 << 10, PORTABLE_CLUSTER = 8, DEVICE_LIMITS = 7 };

enum area_kind { AREA_DEVICE, AREA_PINNED, AREA_MANAGED, AREA_MANAGED_VARIABLE, AREA_REGISTERED };

struct area {
    enum area_kind kind;
    uint32_t device, flags;
    uint64_t address, bytes; /* as kernels see it */
    uint64_t host_address;   /* as the program does, or 0; it differs only if it is registered */
    uint8_t *view;           /* as we do, if the program sees it too */
    bool is_mirrored;        /* it is registered, and kernels have been told its address */
    uint64_t hash;           /* of what a mirror held before the kernel */
};

static inline bool area_is_managed(const struct area *area)
{
    return area->kind == AREA_MANAGED || area->kind == AREA_MANAGED_VARIABLE;
}

/* A fat binary. With separate compilation, one holds all the source files that were linked. */
struct binary {
    uint64_t wrapper;
    bool is_loaded;
    enum cuda_error problem; /* in loading it */
    char *ptx;               /* NULL if it has none */
    uint32_t module;         /* of that PTX */
};

/* A kernel or a variable, which the program names by the address of a stand-in on the host. */
struct symbol {
    size_t binary;
    uint64_t stand_in, name_address, bytes;
    enum { SYMBOL_KERNEL, SYMBOL_VARIABLE, SYMBOL_MANAGED } kind;
    char *name;
    const struct live_kernel *kernel; /* once it has been used */
    struct function_settings {
        int32_t dynamic_shared_bytes, carveout, cluster_policy, allows_large_clusters;
        uint32_t cluster[3];
    } settings;
};

struct stream {
    uint64_t handle; /* 0 once it is destroyed */
    uint32_t device, flags;
    uint32_t thread; /* whose default stream it is, or 0 */
    int32_t priority;
    bool is_ahead; /* it has commands that the legacy stream has not waited for */
};

struct event {
    uint64_t handle; /* 0 once it is destroyed */
    uint32_t device, flags;
    size_t next_free; /* as `free_event` */
    bool is_recorded;
    struct live_mark mark;
};

struct process {
    struct runtime *runtime;
    int host;
    ARRAY(struct area) areas;
    ARRAY(struct binary) binaries;
    ARRAY(struct symbol) symbols;
    ARRAY(struct stream) streams; /* a stream's number is 1 more than its index */
    ARRAY(struct event) events;
    struct table binary_at, symbol_at; /* by address, 1 + an index */
    struct table peers;                /* by pair of devices, whether access is on, plus 1 */
    size_t free_event;                 /* 1 + an index, or 0 */
    uint64_t handles;                  /* that have been given out */
    uint64_t limits[DEVICE_LIMITS];    /* 0 for the default */
    uint32_t device_flags, cache_config;

    /* As on a GPU, the program learns of these only when it next waits. */
    struct bytes printed;
    enum cuda_error fault;
    enum cuda_error sticky; /* the fault, from then on */
};

struct cuda_call {
    struct process *process;
    struct live *live;
    const struct config *config;
    int host;
    const struct cuda_request *request;
    const uint64_t *words; /* 0 beyond those that the call has */
    uint32_t device;
    uint64_t stream; /* its handle */
    bool is_async;   /* the call names a stream */
    struct error *err;
    bool is_fatal;
};

#define CALL(name, words, handler, ...) enum cuda_error handler(struct cuda_call *call);
/* NOLINTBEGIN(readability-redundant-declaration): calls share handlers */
#include "runtime/calls.def"
/* NOLINTEND(readability-redundant-declaration) */

/* Returns from a handler with any error. */
#define TRY(expression)                                \
    do {                                               \
        const enum cuda_error failure_ = (expression); \
        if (failure_)                                  \
            return failure_;                           \
    } while (0)

static inline enum cuda_error valid_if(bool is_valid)
{
    return is_valid ? cudaSuccess : cudaErrorInvalidValue;
}

/* Stores a result through the pointer that is the call's word number `word`. */
enum cuda_error give_int(struct cuda_call *call, unsigned word, int64_t value);
enum cuda_error give_word(struct cuda_call *call, unsigned word, uint64_t value);

void runtime_warn(struct runtime *runtime, const char *format, ...) PRINTF_LIKE(2, 3);

/* Few programs check each call, so the user is told why one failed: once for each `format`. */
void call_explain(struct cuda_call *call, const char *format, ...) PRINTF_LIKE(2, 3);
#define call_refuse(call, code, ...) (call_explain(call, __VA_ARGS__), code)

/* For `call->err`: bad input is told to the user and gives `code`, and all else ends the run. */
enum cuda_error call_failed(struct cuda_call *call, enum cuda_error code);
enum cuda_error call_checked(struct cuda_call *call, bool ok);

/* After the host has waited: hands over what kernels printed, and gives any fault. */
enum cuda_error call_catch_up(struct cuda_call *call);

/* devices.c */
enum cuda_error device_exists(const struct cuda_call *call, uint64_t word);
uint64_t most_shared_bytes(const struct config *config); /* for a block that opts in */

/* areas.c */
struct area *area_on_host(const struct process *process, uint64_t address);
enum cuda_error area_add(struct cuda_call *call, struct area *area); /* and fills in its address */
void area_remove(struct process *process, struct area *area);
bool areas_mirror(struct process *process, bool to_host); /* the registered ones */

/* modules.c */
enum cuda_error find_kernel(struct cuda_call *call, uint64_t stand_in, struct symbol **found);
enum cuda_error find_variable(struct cuda_call *call, uint64_t stand_in,
                              struct live_allocation *found);
void modules_reset(struct process *process, uint32_t device); /* their variables' values */
void modules_free(struct process *process);

/* streams.c: the call's stream, made to wait as the legacy stream's rules ask. */
enum cuda_error stream_for_command(struct cuda_call *call, struct live_stream *stream);
enum cuda_error wait_for_mark(struct cuda_call *call, struct live_mark mark);
uint64_t handle_create(struct process *process, size_t index);
size_t handle_index(uint64_t handle);

/* launches.c: reads a cudaLaunchConfig_t, and takes the call's stream from it. */
enum cuda_error read_launch_config(struct cuda_call *call, uint64_t address,
                                   struct live_launch *launch);
uint64_t choose_cluster(const struct symbol *function, struct live_launch *launch); /* its blocks */

#endif
