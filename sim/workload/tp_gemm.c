/* A tensor-parallel GEMM: each GPU multiplies its part of k, and an all-reduce adds the results. */
#include <inttypes.h>

#include "workload/gemm_choice.h"
#include "workload/workload.h"

enum { MOST_GPUS = 256, MOST_CHECKED_GPUS = 8, COMMUNICATION_STREAM = 1 };

struct shards {
    struct gemm_request request; /* of one GPU */
    uint64_t lda, ldc, chunks;
    uint32_t gpus, spare_sms;
    enum algorithm algorithm;
    uint64_t a[MOST_GPUS], b[MOST_GPUS], c[MOST_GPUS];
};

static void allocate(struct setup *setup, struct shards *shards)
{
    const struct gemm_request *want = &shards->request;
    const enum number_type output = gemm_output_type(want->type);
    shards->lda = gemm_row_length(want->type, want->k);
    shards->ldc = gemm_row_length(output, want->n);
    for (uint32_t gpu = 0; gpu < shards->gpus; gpu++) {
        setup->device = gpu;
        shards->a[gpu] =
            setup_buffer(setup, "a", want->type, want->m * shards->lda, RANDOM_FILL(-1, 1));
        shards->b[gpu] =
            setup_buffer(setup, "b", want->type, want->n * shards->lda, RANDOM_FILL(-1, 1));
        shards->c[gpu] = setup_buffer(setup, "c", output, want->m * shards->ldc, OUTPUT_FILL);
    }
    /* Every GPU should end up with the same, so a few are enough, with the first and the last. */
    const uint64_t checked = min_u64(shards->gpus, MOST_CHECKED_GPUS);
    for (uint64_t i = 0; i < checked; i++) {
        const uint64_t rank = i * (shards->gpus - 1) / max_u64(checked - 1, 1);
        setup_check(setup, "tp_gemm",
                    NUMBERS({"rank", (double)rank}, {"ranks", shards->gpus}, {"m", (double)want->m},
                            {"n", (double)want->n}, {"k", (double)want->k}, {"alpha", 1},
                            {"lda", (double)shards->lda}, {"ldb", (double)shards->lda},
                            {"ldc", (double)shards->ldc}, {"a_k_major", 1}, {"b_k_major", 1}));
    }
}

static uint64_t bytes_of_c(const struct shards *shards, uint64_t rows)
{
    return numbers_bytes(gemm_output_type(shards->request.type), rows * shards->ldc);
}

/* A kernel that filled the GPU would need a second wave while the channels held some SMs. */
static uint32_t choose_spare_sms(struct setup *setup, const struct shards *shards, uint64_t rows)
{
    const struct config config = as_cluster(setup->config);
    const struct collective_call call = {COLLECTIVE_ALL_REDUCE, shards->algorithm,
                                         .bytes = bytes_of_c(shards, rows)};
    struct collective_method method = {0};
    uint32_t devices[MOST_GPUS];
    for (uint32_t gpu = 0; gpu < shards->gpus; gpu++)
        devices[gpu] = gpu;
    setup->failed = setup->failed ||
                    !cluster_method(&config, &call, devices, shards->gpus, &method, setup->err);
    if (key_count(setup, "spare_sms") >= config.sm_count)
        setup_fail(setup, "spare_sms must be under sm.count, which is %u", config.sm_count);
    return (uint32_t)(key_given(setup, "spare_sms")
                          ? key_count(setup, "spare_sms")
                          : min_u64(method.channels, config.sm_count / 2));
}

static void multiply(struct setup *setup, const struct shards *shards, uint64_t row, uint64_t rows)
{
    struct plan *plan = setup->plan;
    struct gemm_request want = shards->request;
    struct gemm_choice choice;
    const struct config *whole = setup->config;
    struct config fewer_sms = *whole;
    want.m = rows;
    fewer_sms.sm_count -= row ? shards->spare_sms : 0;
    setup->config = &fewer_sms;
    const bool is_chosen = !setup->failed && gemm_choose(setup, &want, &choice);
    setup->config = whole;

    const size_t first_launch = plan->launches.count;
    const uint64_t inputs = numbers_bytes(want.type, (rows + (row ? 0 : want.n)) * want.k);
    for (uint32_t gpu = 0; is_chosen && gpu < shards->gpus && !setup->failed; gpu++) {
        const size_t own_first = plan->launches.count;
        setup->device = gpu;
        gemm_launch(setup, &want, &choice,
                    shards->a[gpu] + numbers_bytes(want.type, row * shards->lda), shards->b[gpu],
                    shards->c[gpu] + bytes_of_c(shards, row));
        setup_work(setup, (double)(inputs + bytes_of_c(shards, rows)),
                   2.0 * (double)rows * (double)want.n * (double)want.k, 0);
        for (size_t i = own_first; i < plan->launches.count; i++)
            plan->launches.items[i].twin = (uint32_t)(1 + first_launch + i - own_first);
    }
}

static void add_chunk(struct setup *setup, const struct shards *shards, uint64_t row, uint64_t rows)
{
    const size_t first = setup->plan->steps.count;
    multiply(setup, shards, row, rows);
    const size_t each = (setup->plan->steps.count - first) / shards->gpus;
    const uint32_t stream = shards->chunks > 1 ? COMMUNICATION_STREAM : 0;
    for (uint32_t gpu = 0; stream && gpu < shards->gpus; gpu++) {
        const struct command wait = {COMMAND_WAIT, .stream = stream,
                                     .target = first + (gpu + 1) * each - 1};
        setup->device = gpu;
        setup_step(setup, (struct plan_step){.command = wait});
    }
    for (uint32_t gpu = 0; shards->gpus > 1 && gpu < shards->gpus; gpu++) {
        const struct command sum = {COMMAND_COLLECTIVE,
                                    .stream = stream,
                                    .collective = COLLECTIVE_ALL_REDUCE,
                                    .group = (uint32_t)first,
                                    .address = shards->c[gpu] + bytes_of_c(shards, row),
                                    .bytes = bytes_of_c(shards, rows)};
        setup->device = gpu;
        setup_step(setup, (struct plan_step){sum, sum.address, sum.bytes, shards->algorithm});
    }
}

static void set_up(struct setup *setup)
{
    const uint64_t m = key_count(setup, "m"), k = key_count(setup, "k");
    struct shards shards = {.gpus = key_gpus(setup, 1),
                            .chunks = key_count(setup, "chunks"),
                            .algorithm = key_algorithm(setup, "algo")};
    if (k % shards.gpus)
        setup_fail(setup, "k is %" PRIu64 ", which does not divide among %u GPUs; try k=%" PRIu64,
                   k, shards.gpus, round_up(k, shards.gpus));
    if (shards.chunks > m)
        setup_fail(setup, "chunks is %" PRIu64 ", but C has only %" PRIu64 " rows", shards.chunks,
                   m);
    if (setup->failed)
        return;
    shards.request =
        (struct gemm_request){.m = m,
                              .n = key_count(setup, "n"),
                              .k = k / shards.gpus,
                              .type = key_type(setup, "dtype", gemm_usual_type(setup->config)),
                              .a_k_major = true,
                              .b_k_major = true,
                              .batch = 1,
                              .family = GEMM_AUTO,
                              .tile = ""};
    setup->has_steps = setup->tags_buffers = true;
    allocate(setup, &shards);
    if (shards.chunks > 1 && shards.gpus > 1)
        shards.spare_sms = choose_spare_sms(setup, &shards, divide_up(m, shards.chunks));
    for (uint64_t chunk = 0; chunk < shards.chunks && !setup->failed; chunk++) {
        const uint64_t row = chunk * m / shards.chunks;
        add_chunk(setup, &shards, row, (chunk + 1) * m / shards.chunks - row);
    }
}

const struct workload workload_tp_gemm = {
    "tp_gemm",
    "C = A B^T with k split over GPUs, and an all-reduce that gives each of them the whole of C.",
    set_up,
    {COUNT_KEY("m", "512", 1, 1 << 24, "Rows of A and C."),
     COUNT_KEY("n", "512", 1, 1 << 24, "Rows of B, and columns of C."),
     COUNT_KEY("k", "2048", 1, 1 << 24, "Terms in each sum, over all the GPUs."),
     CHOICE_KEY("dtype", NULL, "fp32 tf32 fp16 bf16 fp8", "Of A and B. Default: as for gemm."),
     COUNT_KEY("gpus", NULL, 1, MOST_GPUS, "They must divide k. Default: those of one node."),
     COUNT_KEY(
         "chunks", "1", 1, 64,
         "Pieces that the rows are cut into. Each is all-reduced while the next is computed."),
     COUNT_KEY("spare_sms", NULL, 0, 1024,
               "SMs that chunks after the first plan not to use. Default: the all-reduce's."),
     ALGORITHM_KEY},
};
