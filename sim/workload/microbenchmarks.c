/* The microbenchmarks of caches and arithmetic. Their shapes are those that real GPUs were measured
 * with. */
#include <inttypes.h>

#include "workload/operators.h"

/* The `blocks` key, or as many as the GPU holds at once. */
static uint64_t blocks_or_wave(const struct setup *setup, unsigned block)
{
    const struct config *config = setup->config;
    const uint64_t each = min_u64(config->sm_max_blocks, config->sm_max_warps * WARP_LANES / block);
    return key_given(setup, "blocks") ? key_count(setup, "blocks")
                                      : max_u64(each, 1) * config->sm_count;
}

static void set_up_pointer_chase(struct setup *setup)
{
    const uint64_t lines = key_count(setup, "footprint") / numbers_bytes(NUMBER_INT64, CHAIN_WORDS);
    const uint64_t hops = key_count(setup, "hops");
    const uint64_t chain = setup_buffer(setup, "chain", NUMBER_INT64, lines * CHAIN_WORDS,
                                        (struct fill){.kind = FILL_CHAIN});
    const uint64_t out = setup_buffer(setup, "out", NUMBER_INT64, 1, CONSTANT_FILL(-1));
    setup_launch(setup, "caches",
                 &(struct call){.kernel = "pointer_chase",
                                .grid = {1},
                                .block = {1},
                                ARGUMENTS(INTEGER(chain), INTEGER(out), INTEGER(hops))});
    setup_work(setup, (double)numbers_bytes(NUMBER_INT64, hops), 0, (double)hops);
    setup_check(setup, "pointer_chase", NUMBERS({"hops", (double)hops}));
}

const struct workload workload_pointer_chase = {
    "pointer_chase",
    "Latency: one thread follows pointers through lines in a random order.",
    set_up_pointer_chase,
    {BYTES_KEY("footprint", "1MiB", 128, UINT64_C(1) << 34,
               "The memory that the chain runs through."),
     COUNT_KEY("hops", "100000", 1, 1 << 30, "Loads, each of which is an op.")}};

static void set_up_l2_sweep(struct setup *setup)
{
    enum { BLOCK = 1024, BLOCK_BYTES = 512 << 10, BLOCK_ELEMENTS = BLOCK_BYTES / sizeof(double) };
    const uint64_t footprint = key_count(setup, "footprint"), pieces = footprint / BLOCK_BYTES;
    const uint64_t blocks = blocks_or_wave(setup, BLOCK);
    if (footprint % BLOCK_BYTES)
        setup_fail(setup, "footprint is %" PRIu64 " bytes; expected a multiple of 512 KiB",
                   footprint);
    const uint64_t data =
        setup_buffer(setup, "data", NUMBER_FP64, pieces * BLOCK_ELEMENTS, RANDOM_FILL(0, 1));
    const uint64_t out = setup_buffer(setup, "out", NUMBER_FP64, blocks, OUTPUT_FILL);
    setup_launch(setup, "caches",
                 &(struct call){.kernel = "l2_sweep",
                                .grid = {blocks},
                                .block = {BLOCK},
                                ARGUMENTS(INTEGER(data), INTEGER(out), INTEGER(pieces))});
    setup_work(setup, (double)(blocks * BLOCK_BYTES), (double)(blocks * BLOCK_ELEMENTS), 0);
    setup_check(setup, "l2_sweep", NUMBERS({"pieces", (double)pieces}));
}

const struct workload workload_l2_sweep = {
    "l2_sweep",
    "Bandwidth against footprint: blocks read the same buffer over and over.",
    set_up_l2_sweep,
    {BYTES_KEY("footprint", "4MiB", 512 << 10, UINT64_C(1) << 34,
               "The buffer, in multiples of 512 KiB."),
     COUNT_KEY("blocks", NULL, 1, 1 << 24, "Each reads 512 KiB. By default, one full wave.")}};

static void set_up_l1_stride(struct setup *setup)
{
    enum { BLOCK = 1024, BASES = 64, LOADS = 8, REACH = 32 };
    const uint64_t stride = key_count(setup, "stride"), iterations = key_count(setup, "iterations");
    const uint64_t data =
        setup_buffer(setup, "data", NUMBER_FP32, BASES * stride + REACH, RANDOM_FILL(0, 1));
    const uint64_t out = setup_buffer(setup, "out", NUMBER_FP32, BLOCK, OUTPUT_FILL);
    setup_launch(setup, "caches",
                 &(struct call){.kernel = "l1_stride",
                                .grid = {1},
                                .block = {BLOCK},
                                ARGUMENTS(INTEGER(data), INTEGER(out), INTEGER(stride),
                                          INTEGER(iterations), INTEGER(0))});
    const double loads = (double)(iterations * LOADS * BLOCK);
    setup_work(setup, loads * sizeof(float), loads, loads / WARP_LANES);
    setup_check(setup, "l1_stride",
                NUMBERS({"stride", (double)stride}, {"iterations", (double)iterations}));
}

const struct workload workload_l1_stride = {
    "l1_stride",
    "L1's banks and tags: one block's loads all hit. An op is a warp's load.",
    set_up_l1_stride,
    {COUNT_KEY("stride", "1", 0, 1 << 16, "Floats from one lane's address to the next."),
     COUNT_KEY("iterations", "4096", 1, 1 << 16, "Of eight loads each.")}};

static void set_up_intensity(struct setup *setup)
{
    enum { BLOCK = 256, LAP = 64, REST_STEP = 8, FULL_RUN = 2000, SHORT_RUN = 4 };
    const uint64_t fmas = key_count(setup, "fmas"), blocks = blocks_or_wave(setup, BLOCK);
    const uint64_t iterations = key_given(setup, "iterations") ? key_count(setup, "iterations")
                                : key_given(setup, "blocks")   ? FULL_RUN
                                                               : SHORT_RUN;
    const uint64_t pairs = blocks * BLOCK * 2 * iterations;
    /* With a near 1, the hundredth FMA still changes the result. */
    const uint64_t a = setup_buffer(setup, "a", NUMBER_FP32, pairs, RANDOM_FILL(0.99, 0.999));
    const uint64_t b = setup_buffer(setup, "b", NUMBER_FP32, pairs, RANDOM_FILL(1, 2));
    const uint64_t out = setup_buffer(setup, "out", NUMBER_FP32, blocks * BLOCK, OUTPUT_FILL);
    const bool is_written_out = fmas % REST_STEP == 0;
    struct kernel_name name = {"intensity_any"};
    if (is_written_out)
        snprintf(name.text, sizeof name.text, "intensity_%s%" PRIu64, fmas < LAP ? "" : "laps_",
                 fmas % LAP);
    setup_launch(setup, "arithmetic",
                 &(struct call){.kernel = name.text,
                                .grid = {blocks},
                                .block = {BLOCK},
                                ARGUMENTS(INTEGER(a), INTEGER(b), INTEGER(out), INTEGER(iterations),
                                          INTEGER(is_written_out ? fmas / LAP : fmas))});
    setup_work(setup, (double)numbers_bytes(NUMBER_FP32, 2 * pairs),
               (double)pairs * (double)(2 + 2 * fmas), 0);
    setup_check(setup, "intensity",
                NUMBERS({"fmas", (double)fmas}, {"iterations", (double)iterations}));
}

const struct workload workload_intensity = {
    "intensity",
    "The roofline: streams two arrays, with a chosen amount of arithmetic.",
    set_up_intensity,
    {COUNT_KEY("fmas", "16", 0, 1 << 14,
               "For each pair of floats. Multiples of 8 have the least loop overhead."),
     COUNT_KEY("blocks", NULL, 1, 1 << 24, "Of 256 threads. By default, one full wave."),
     COUNT_KEY("iterations", NULL, 1, 1 << 16,
               "Of two pairs each. By default 2000 if blocks is given, and otherwise 4.")}};

static void set_up_fma_chains(struct setup *setup)
{
    enum { TRIP = 128, ALL_TRIPS = 1 << 14 };
    const enum number_type type = key_type(setup, "dtype", NUMBER_FP32);
    const uint64_t warps = key_count(setup, "warps"), chains = key_count(setup, "chains");
    const uint64_t trips =
        key_given(setup, "trips") ? key_count(setup, "trips") : ALL_TRIPS / warps;
    const uint64_t out = setup_buffer(setup, "out", type, warps * WARP_LANES, OUTPUT_FILL);
    const struct kernel_name name =
        typed_name("fma_chains", (char[]){(char)('0' + chains), '\0'}, type);
    /* Each FMA is x 1 + 1, so the result counts them. */
    setup_launch(setup, "arithmetic",
                 &(struct call){.kernel = name.text,
                                .grid = {1},
                                .block = {warps * WARP_LANES},
                                ARGUMENTS(INTEGER(out), REAL(1), REAL(1), INTEGER(trips))});
    const uint64_t steps = trips * (TRIP / chains);
    const double operations = (double)(steps * chains * warps);
    setup_work(setup, (double)numbers_bytes(type, warps * WARP_LANES), 2 * operations * WARP_LANES,
               operations);
    setup_check(setup, "fma_chains", NUMBERS({"chains", (double)chains}, {"steps", (double)steps}));
}

const struct workload workload_fma_chains = {
    "fma_chains",
    "Hiding arithmetic latency in one SM. An op is a warp's FMA.",
    set_up_fma_chains,
    {CHOICE_KEY("dtype", "fp32", "fp32 fp64", "The FMAs' type."),
     COUNT_KEY("warps", "4", 1, 32, "In the one block."),
     COUNT_KEY("chains", "1", 1, 8, "Independent chains in each thread."),
     COUNT_KEY("trips", NULL, 1, 1 << 16, "Of about 128 FMAs each. By default 16384 / warps.")}};
