/* What the parts of a live run share. */
#ifndef GPUSIM_LIVE_STATE_H
#define GPUSIM_LIVE_STATE_H

#include "base/file.h"
#include "live/live.h"
#include "run/player.h"
#include "trace/writer.h"

#define NO_INSTANCE UINT32_MAX

/* Each device runs an instance of a module, with its own variables. That is one of the plan's. */
struct module {
    const char *name, *ptx;
    uint32_t *instances;   /* by device, or NO_INSTANCE */
    uint64_t *placed;      /* by variable: its address on every device, or 0; NULL until parsed */
    uint32_t parsed;       /* an instance that has been parsed, or NO_INSTANCE */
    bool is_parsed_unused; /* and that is no device's yet */
};

struct allocation {
    struct buffer buffer; /* first, so that the two convert */
    bool is_mapped, is_variable;
    bool is_uniform;     /* all its bytes are known to be the same */
    uint64_t changed_at; /* the run's count of `changes`, when it was made or last written */
};

struct known_kernel {
    struct live_kernel shown; /* first, so that the two convert */
    bool is_admitted;         /* the GPU has all that it uses */
    bool must_record;         /* see struct exec_outcome */
    double warp_instructions; /* each, when it was last executed */
};

struct live_stream_state {
    uint64_t last;    /* 1 + its latest command, or 0 */
    uint64_t awaited; /* the same of the latest that the host has waited for */
};

struct live {
    struct live_options options;
    struct arena arena;

    /* The trace's only plan and device are the run's own, and its list of commands is the one kept.
     */
    struct trace *trace;
    struct plan *plan;
    struct device *device;
    struct trace_writer writer;
    struct output *output; /* NULL if the trace is not wanted */
    struct player *player; /* NULL with `no_timing` */
    struct result result;
    bool has_failed; /* in timing, which cannot go on, for this reason: */
    struct error failure;

    /* memory.c */
    uint64_t *used; /* bytes, by device */
    uint64_t allocations, changes;
    uint64_t highest; /* an address above all that live_allocate has ever given */

    /* idle.c */
    struct past_launch *past;
    uint64_t idle_launches;

    /* modules.c */
    ARRAY(struct module) modules;
    struct table kernel_places; /* a hash of a module and a name -> 1 + an index in `named` */
    ARRAY(struct named_kernel) named;

    /* streams.c */
    struct table stream_numbers; /* 1 + each one's place, by its device and number */
    ARRAY(struct live_stream_state) streams;
    struct table
        waits; /* a stream and another -> 1 + the latest command that it waited for there */
    uint64_t host_wait; /* 1 + the latest, or 0 */

    /* launch.c and recording.c */
    struct table handles; /* by a hash of all that decides a launch's streams */
    struct table recording_places;
    ARRAY(struct recording) recordings;
    size_t hash_count;
    uint64_t prints;

    /* transfers.c */
    const struct live_kernel *copy, *set;
};

struct named_kernel {
    struct known_kernel *kernel;
};

/* The latest recording of a launch. */
struct recording {
    uint64_t handle;
    struct table blocks; /* a hash of each one's streams, by its id */
};

/* memory.c */
bool live_allocate_variable(struct live *live, uint32_t device, const char *name, uint64_t bytes,
                            uint64_t *address, struct error *err);
void live_free_all(struct live *live);
struct allocation *live_allocation_at(const struct live *live, uint64_t address); /* or NULL */
void live_note_change(struct live *live, struct allocation *allocation);

/* idle.c: the command of the launch with this key, if executing it again would change nothing. */
const struct command *live_find_idle(const struct live *live, uint64_t key);

/* After every execution. `repeatable` is NULL if it failed, or did more than write memory. */
void live_note_launch(struct live *live, uint64_t key, const uint8_t *uses,
                      const struct command *repeatable);

/* modules.c */
bool live_instance(struct live *live, uint32_t module, uint32_t device, uint32_t *instance,
                   struct error *err);

/* launch.c: times a kernel that runs on demand, and takes so many instructions, without executing
 * it. */
bool live_launch_timed(struct live *live, struct live_stream stream,
                       const struct live_launch *launch, uint64_t instructions, struct error *err);

/* recording.c: executes the plan's last launch, and gives the handle of its streams. */
bool live_record(struct live *live, uint64_t key, struct exec_options options,
                 struct exec_outcome *outcome, uint64_t *handle, struct error *err);
void live_forget_recordings(struct live *live);

/* streams.c */
bool live_check_stream(const struct live *live, struct live_stream stream, struct error *err);
bool live_add_command(struct live *live, struct live_stream stream, struct command command,
                      struct error *err);

#endif
