/* The built-in workloads, which are named as `gemm` or `gemm:m=512,dtype=fp16`. */
#ifndef GPUSIM_WORKLOAD_WORKLOAD_H
#define GPUSIM_WORKLOAD_WORKLOAD_H

#include "cluster/cluster.h"
#include "workload/setup.h"

enum key_type {
    KEY_COUNT,  /* a whole number from `least` to `most` */
    KEY_BYTES,  /* the same, which may have a unit */
    KEY_REAL,   /* any finite number */
    KEY_CHOICE, /* one of the words in `choices` */
    KEY_TEXT,   /* any word, which the set-up checks */
    KEY_PATH,   /* the same, but long and with its case kept; one at most for a workload */
};

struct workload_key {
    const char *name;
    enum key_type type;
    const char *preset; /* NULL if the set-up works it out, as the help then says */
    uint64_t least, most;
    const char *choices, *help;
};

/* Rows of a table of keys. Choices are separated by spaces. */
#define COUNT_KEY(name, preset, least, most, help)     \
    {                                                  \
        name, KEY_COUNT, preset, least, most, "", help \
    }
#define BYTES_KEY(name, preset, least, most, help)     \
    {                                                  \
        name, KEY_BYTES, preset, least, most, "", help \
    }
#define REAL_KEY(name, preset, help)           \
    {                                          \
        name, KEY_REAL, preset, 0, 0, "", help \
    }
#define CHOICE_KEY(name, preset, choices, help)       \
    {                                                 \
        name, KEY_CHOICE, preset, 0, 0, choices, help \
    }
#define TEXT_KEY(name, help)                 \
    {                                        \
        name, KEY_TEXT, NULL, 0, 0, "", help \
    }

enum { MAX_WORKLOAD_KEYS = 28 };

struct workload {
    const char *name, *help;
    void (*set_up)(struct setup *setup);
    struct workload_key keys[MAX_WORKLOAD_KEYS];
};

#define WORKLOAD(name) extern const struct workload workload_##name;
#include "workload/workloads.def"
#undef WORKLOAD

extern const struct workload *const workloads[]; /* NULL after the last */

/* The workload whose name starts the text, or NULL. */
const struct workload *workload_named(const char *input);

/* Fills the setup's plan. */
bool workload_set_up(struct setup *setup, const char *input);

/* For set-ups. The key must be in the workload's table. One with no value gives 0, or "". */
bool key_given(const struct setup *setup, const char *name); /* by the user */
uint64_t key_count(const struct setup *setup, const char *name);
double key_real(const struct setup *setup, const char *name);
const char *key_text(const struct setup *setup, const char *name);
bool key_is(const struct setup *setup, const char *name, const char *choice);

/* For a choice among the names of number types. */
enum number_type key_type(const struct setup *setup, const char *name, enum number_type otherwise);

/* For workloads on several GPUs. */
#define ALGORITHM_KEY                                            \
    CHOICE_KEY("algo", "auto", "auto ring tree nvls direct pat", \
               "Of the collective: nvls reduces in the switch, and auto chooses as NCCL would.")

/* A config of one GPU becomes any number of usual nodes of it, so that it can make a trace. */
struct config as_cluster(const struct config *config);

enum algorithm key_algorithm(const struct setup *setup, const char *name);
/* The key `gpus`, or else those of so many nodes. */
uint32_t key_gpus(const struct setup *setup, uint64_t nodes);

#endif
