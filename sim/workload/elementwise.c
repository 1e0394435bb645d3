/* add, gelu and adam. */
#include "workload/operators.h"

enum { BLOCK = 256 };

static void set_up_add(struct setup *setup)
{
    const enum number_type type = key_type(setup, "dtype", NUMBER_FP32);
    const uint64_t count = key_count(setup, "rows") * key_count(setup, "cols");
    const uint64_t x = setup_buffer(setup, "x", type, count, RANDOM_FILL(-1, 1));
    const uint64_t y = setup_buffer(setup, "y", type, count, RANDOM_FILL(-1, 1));
    const uint64_t out = setup_buffer(setup, "out", type, count, OUTPUT_FILL);
    const struct kernel_name name = typed_name("add", "", type);
    setup_launch(
        setup, "elementwise",
        &(struct call){.kernel = name.text,
                       .grid = {divide_up(count, BLOCK * (WIDEST_ACCESS / element_bytes(type)))},
                       .block = {BLOCK},
                       ARGUMENTS(INTEGER(x), INTEGER(y), INTEGER(out), INTEGER(count))});
    setup_work(setup, 3 * (double)numbers_bytes(type, count), (double)count, 0);
    setup_check(setup, "add", NUMBERS({"count", (double)count}));
}

const struct workload workload_add = {
    "add", "Adds two arrays, element by element.", set_up_add, {MATRIX_KEYS}};

static void set_up_gelu(struct setup *setup)
{
    enum { FLOPS = 5 }; /* 0.5 x (1 + erf(x / sqrt 2)), with erf as one */
    const enum number_type type = key_type(setup, "dtype", NUMBER_FP32);
    const uint64_t count = key_count(setup, "rows") * key_count(setup, "cols");
    const uint64_t x = setup_buffer(setup, "x", type, count, RANDOM_FILL(-3, 3));
    const uint64_t out = setup_buffer(setup, "out", type, count, OUTPUT_FILL);
    const struct kernel_name name = typed_name("gelu", "", type);
    setup_launch(
        setup, "elementwise",
        &(struct call){.kernel = name.text,
                       .grid = {divide_up(count, BLOCK * (WIDEST_ACCESS / element_bytes(type)))},
                       .block = {BLOCK},
                       ARGUMENTS(INTEGER(x), INTEGER(out), INTEGER(count))});
    setup_work(setup, 2 * (double)numbers_bytes(type, count), FLOPS * (double)count, 0);
    setup_check(setup, "gelu", NUMBERS({"count", (double)count}));
}

const struct workload workload_gelu = {
    "gelu", "The GELU activation, in its exact form with erf.", set_up_gelu, {MATRIX_KEYS}};

static void set_up_adam(struct setup *setup)
{
    enum { THREAD_ELEMENTS = 4, FLOPS = 14 };
    const enum number_type type = key_type(setup, "dtype", NUMBER_BF16);
    const uint64_t count = key_count(setup, "elements");
    /* The betas are rounded here, so that the reference gets just what the kernel does. */
    const double beta1 = 0.9F, beta2 = 0.999F, epsilon = 1e-8, rate = 1e-3, weight_decay = 0.01;
    const double step = (double)key_count(setup, "step");
    const float settings[] = {(float)beta1,
                              (float)beta2,
                              (float)epsilon,
                              (float)(1 - rate * weight_decay),
                              (float)(rate / (1 - pow(beta1, step))),
                              (float)(1 / (1 - pow(beta2, step)))};

    const uint64_t gradient = setup_buffer(setup, "gradient", type, count, RANDOM_FILL(-1, 1));
    const uint64_t master =
        setup_buffer(setup, "master", NUMBER_FP32, count, RANDOM_FILL(-0.05, 0.05));
    const uint64_t mean = setup_buffer(setup, "mean", NUMBER_FP32, count, RANDOM_FILL(-0.1, 0.1));
    const uint64_t variance =
        setup_buffer(setup, "variance", NUMBER_FP32, count, RANDOM_FILL(0.01, 0.02));
    const uint64_t weight = setup_buffer(setup, "weight", type, count, OUTPUT_FILL);
    const struct kernel_name name = typed_name("adam", "", type);
    setup_launch(setup, "elementwise",
                 &(struct call){.kernel = name.text,
                                .grid = {divide_up(divide_up(count, THREAD_ELEMENTS), BLOCK)},
                                .block = {BLOCK},
                                ARGUMENTS(INTEGER(gradient), INTEGER(master), INTEGER(mean),
                                          INTEGER(variance), INTEGER(weight), BY_VALUE(settings),
                                          INTEGER(count))});
    /* Three fp32 arrays are read and written, the gradient read and the weight written. */
    setup_work(setup,
               (double)(6 * numbers_bytes(NUMBER_FP32, count) + 2 * numbers_bytes(type, count)),
               FLOPS * (double)count, 0);
    setup_check(setup, "adam",
                NUMBERS({"beta1", beta1}, {"beta2", beta2}, {"epsilon", epsilon}, {"rate", rate},
                        {"weight_decay", weight_decay}, {"step", step}));
}

const struct workload workload_adam = {
    "adam",
    "One AdamW step, with fp32 master weights and moments.",
    set_up_adam,
    {COUNT_KEY("elements", "1048576", 1, UINT64_C(1) << 38, "Parameters."),
     CHOICE_KEY("dtype", "bf16", "fp32 fp16 bf16", "Of the gradients and the model's weights."),
     COUNT_KEY("step", "10", 1, 1 << 30, "The step's number, for the bias corrections.")}};
