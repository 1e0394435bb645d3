/* Small kernels that each show one way to waste a GPU, most with a variant that does not. */
#include "workload/operators.h"

static void set_up_divergence(struct setup *setup)
{
    enum { BLOCK = 128, STEPS = 16, FACTOR = 69069 };
    const uint64_t paths = key_count(setup, "paths"), trips = key_count(setup, "trips");
    const uint64_t blocks = key_count(setup, "blocks"), threads = blocks * BLOCK;
    const uint64_t out = setup_buffer(setup, "out", NUMBER_UINT32, threads, CONSTANT_FILL(0));
    setup_launch(
        setup, "divergence",
        &(struct call){.kernel = "divergence",
                       .grid = {blocks},
                       .block = {BLOCK},
                       ARGUMENTS(INTEGER(out), INTEGER(paths), INTEGER(FACTOR), INTEGER(trips))});
    const double steps = (double)(trips * STEPS);
    setup_work(setup, (double)numbers_bytes(NUMBER_UINT32, threads), 0,
               steps * (double)threads / WARP_LANES);
    setup_check(setup, "divergence",
                NUMBERS({"paths", (double)paths}, {"factor", FACTOR}, {"steps", steps}));
}

const struct workload workload_divergence = {
    "divergence",
    "Splits every warp over several paths of equal work.",
    set_up_divergence,
    {COUNT_KEY("paths", "8", 1, 32, "How many ways each warp splits."),
     COUNT_KEY("trips", "512", 1, 1 << 20, "Trips of each path's loop of 16 multiply-adds."),
     COUNT_KEY("blocks", "4", 1, 1 << 20, "Blocks of 128 threads.")}};
