/*
 * Builds a plan, for a built-in workload or a launch file. After the first error every call does
 * nothing and gives 0, so a set-up reads straight through and is checked once, at its end.
 */
#ifndef GPUSIM_WORKLOAD_SETUP_H
#define GPUSIM_WORKLOAD_SETUP_H

#include <math.h>

#include "config/config.h"
#include "plan/plan.h"
#include "plan/tensor_map.h"
#include "ptx/module.h"

enum { TAGGED_NAME = BUFFER_NAME - 9 }; /* the longest that leaves room for @ and a device */

struct setup {
    struct plan *plan;
    const struct config *config; /* to choose kernels by */
    struct error *err;
    bool failed;
    uint64_t first_address;               /* plans in one trace must not share addresses */
    ARRAY(struct ptx_module *) modules;   /* the plan's, parsed */
    const struct workload_values *values; /* of a workload's keys */
    struct llm_input *llm; /* an LLM's set-up fills this and not the plan; may be NULL */

    /* For plans with several devices. */
    uint32_t device;   /* that the next buffers, launches and steps are on */
    bool tags_buffers; /* so that x is called x@3 on device 3 */
    bool has_steps;    /* so that each launch is a step too */
};

void setup_free(struct setup *setup);

/* Sets the first error only. */
#define setup_fail(setup, ...)                                                       \
    ((setup)->failed ? (void)0 : error_set((setup)->err, ST_BAD_INPUT, __VA_ARGS__), \
     (void)((setup)->failed = true))

#define CONSTANT_FILL(value) ((struct fill){.kind = FILL_CONSTANT, .low = (value)})
#define RANDOM_FILL(from, to) ((struct fill){.kind = FILL_RANDOM, .low = (from), .high = (to)})
#define OUTPUT_FILL \
    CONSTANT_FILL(NAN) /* so that an element that is never written fails its check */

uint64_t seed_of_name(const char *name);
/* Gives the buffer's address. A random fill with no seed gets that of the buffer's name. */
uint64_t setup_buffer(struct setup *setup, const char *name, enum number_type type, uint64_t count,
                      struct fill fill);

/* A buffer of FILL_DATA. Gives its zeroed bytes, for the caller to fill, or NULL. */
void *setup_data(struct setup *setup, const char *name, enum number_type type, uint64_t count,
                 uint64_t *address);

/* Parses PTX, and makes a buffer for each global or constant variable. Gives its number. */
uint32_t setup_module(struct setup *setup, const char *name, const char *ptx, const char *source);

/* A number becomes whatever type the parameter has. */
struct argument {
    enum { ARGUMENT_INTEGER, ARGUMENT_REAL, ARGUMENT_BYTES } kind;
    int64_t integer;
    double real;
    const void *bytes;
    size_t size;
};

#define INTEGER(value)                                        \
    {                                                         \
        .kind = ARGUMENT_INTEGER, .integer = (int64_t)(value) \
    } /* or an address */
#define REAL(value)                            \
    {                                          \
        .kind = ARGUMENT_REAL, .real = (value) \
    }
#define BY_VALUE(object)                                                   \
    {                                                                      \
        .kind = ARGUMENT_BYTES, .bytes = &(object), .size = sizeof(object) \
    }
#define ARGUMENTS(...)                                   \
    .arguments = (const struct argument[]){__VA_ARGS__}, \
    .argument_count = sizeof((const struct argument[]){__VA_ARGS__}) / sizeof(struct argument)

/* A side that is 0 means 1. With no block or cluster at all, the PTX's directive gives it. */
struct call {
    const char *kernel;
    uint64_t grid[3], block[3], cluster[3];
    uint64_t shared; /* dynamic bytes */
    uint32_t registers, stream, repeat;
    const struct argument *arguments;
    size_t argument_count;
};

void setup_call(struct setup *setup, uint32_t module, const struct call *call);

/* Adds a step on the setup's device. */
void setup_step(struct setup *setup, struct plan_step step);

/* Launches a kernel of workloads/FILE.cu, with the registers that ptxas gave it. */
void setup_launch(struct setup *setup, const char *file, const struct call *call);

/* Those registers, for choosing among kernels; 0 if there is no such kernel. */
uint32_t built_in_registers(const char *file, const char *kernel);

/* Sets the magic number, and checks the map. */
void setup_tensor_map(struct setup *setup, struct tensor_map *map);

/* The useful work of all the launches so far, for bandwidth_gbs, gflops and cycles_per_op. */
void setup_work(struct setup *setup, double bytes, double flops, double operations);

#define NUMBERS(...)                           \
    (const struct plan_number[]){__VA_ARGS__}, \
        sizeof((const struct plan_number[]){__VA_ARGS__}) / sizeof(struct plan_number)

/* As `setup_check(setup, "gemm", NUMBERS({"m", m}, {"n", n}))`. */
void setup_check(struct setup *setup, const char *reference, const struct plan_number *numbers,
                 size_t count);

#endif
