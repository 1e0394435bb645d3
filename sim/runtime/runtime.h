/* CUDA's runtime API, over a live run. Each process of the user's program has its own context. */
#ifndef GPUSIM_RUNTIME_RUNTIME_H
#define GPUSIM_RUNTIME_RUNTIME_H

#include "base/bytes.h"
#include "base/table.h"
#include "exec/races.h"
#include "live/live.h"

struct runtime {
    struct live *live;
    const struct config *config;
    struct races *races; /* may be NULL */
    void (*warn)(void *context, const char *text);
    void *context;
    struct table warned;   /* by a hash of the text, or of a refusal's call and kind */
    struct bytes *printed; /* where the running kernel's text goes */
    uint64_t next_mapped;  /* an address for memory that the host sees too */
    uint64_t launches;
    unsigned processes; /* that are connected */
    enum status fault;  /* of the first kernel that faulted or hung, or ST_OK */
};

/*
 * Takes over the options' `print` and `context`. `warn` is given their context, and each different
 * message once. The runtime must not move. Free it in either case.
 */
bool runtime_init(struct runtime *runtime, const struct live_options *options,
                  void (*warn)(void *context, const char *text), struct error *err);
void runtime_free(struct runtime *runtime);

/* The architecture whose PTX suits the config best, as 90 for sm_90. */
unsigned runtime_ptx_architecture(const struct config *config);

/* Takes over a connected socket, unless memory ran out. */
struct process *process_create(struct runtime *runtime, int host);
void process_destroy(struct process *process);

/* Answers one call, or finds that the process has gone. False if the run cannot go on. */
bool process_answer(struct process *process, bool *has_gone, struct error *err);

#endif
