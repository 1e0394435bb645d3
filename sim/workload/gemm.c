/* C = alpha A B + beta C. docs/gemm.md describes the kernels. */
#include "base/bits.h"
#include "workload/gemm_blocked.h"
#include "workload/workload.h"

enum { PASS_THREADS = 256, MOST_INTEGER_FACTOR = 1024 };
enum { MEMBER_LINES = 16 }; /* as first_line in workloads/gemm.cuh has it */

static uint64_t all_lines(const struct matrix *matrix)
{
    return matrix->batch > 1 ? matrix->batch * matrix->pitch : matrix->lines;
}

static uint64_t stored_rows(const struct matrix *matrix)
{
    return matrix->k_major ? all_lines(matrix) : matrix->depth;
}

static uint64_t stored_cols(const struct matrix *matrix)
{
    return matrix->k_major ? matrix->depth : all_lines(matrix);
}

static struct matrix allocate(struct setup *setup, const char *name, struct matrix matrix,
                              struct fill fill)
{
    matrix.ld = gemm_row_length(matrix.type, stored_cols(&matrix));
    matrix.address = setup_buffer(setup, name, matrix.type, stored_rows(&matrix) * matrix.ld, fill);
    return matrix;
}

#define PASS_ARGUMENTS(from, to)                                                 \
    INTEGER((from)->address), INTEGER((to).address), INTEGER(stored_rows(from)), \
        INTEGER(stored_cols(from)), INTEGER((from)->ld), INTEGER((to).ld)

static void widen(struct setup *setup, const char *name, struct matrix *matrix, uint64_t scales)
{
    struct matrix wide = *matrix;
    wide.type = NUMBER_FP16;
    wide = allocate(setup, name, wide, CONSTANT_FILL(0));
    struct call call = {
        .kernel = "gemm_widen_int4",
        .grid = {divide_up(stored_rows(matrix), 8) * divide_up(stored_cols(matrix), 256)},
        .block = {PASS_THREADS},
        ARGUMENTS(PASS_ARGUMENTS(matrix, wide), INTEGER(scales), INTEGER(matrix->k_major))};
    if (matrix->type == NUMBER_FP8) {
        call.kernel = "gemm_widen_fp8";
        call.argument_count -= 2;
    }
    setup_launch(setup, "gemm_passes", &call);
    *matrix = wide;
}

static void transpose(struct setup *setup, const char *name, struct matrix *matrix)
{
    struct matrix turned = *matrix;
    turned.k_major = true;
    turned = allocate(setup, name, turned, CONSTANT_FILL(0));
    char kernel[32];
    snprintf(kernel, sizeof kernel, "gemm_transpose_%u", number_formats[matrix->type].bits);
    setup_launch(
        setup, "gemm_passes",
        &(struct call){.kernel = kernel,
                       .grid = {divide_up(all_lines(matrix), 64) * divide_up(matrix->depth, 64)},
                       .block = {PASS_THREADS},
                       ARGUMENTS(PASS_ARGUMENTS(matrix, turned))});
    *matrix = turned;
}

/* Each box is some rows of 128 bytes. */
static struct tensor_map map_of(struct setup *setup, const struct matrix *matrix, uint64_t rows)
{
    struct tensor_map map = {.type = (uint8_t)matrix->type,
                             .rank = 2,
                             .swizzle = 128,
                             .address = matrix->address,
                             .sizes = {stored_cols(matrix), stored_rows(matrix)},
                             .strides = {numbers_bytes(matrix->type, matrix->ld)},
                             .box = {128 * 8 / number_formats[matrix->type].bits, (uint32_t)rows}};
    setup_tensor_map(setup, &map);
    return map;
}

/* A batch's C has a third side, so that TMA stops at the end of each member. */
static struct tensor_map output_map(struct setup *setup, const struct matrix *c)
{
    struct tensor_map map = map_of(setup, c, 16);
    if (c->batch > 1) {
        map.rank = 3;
        map.sizes[1] = c->lines;
        map.sizes[2] = c->batch;
        map.strides[1] = map.strides[0] * c->lines;
        map.box[2] = 1;
        setup_tensor_map(setup, &map);
    }
    return map;
}

static void launch_wgmma(struct setup *setup, const struct product *p,
                         const struct gemm_choice *choice)
{
    const struct tensor_map a =
        map_of(setup, &p->a, (p->a.k_major ? choice->rows : 64) / choice->across);
    const struct tensor_map b =
        map_of(setup, &p->b, (p->b.k_major ? choice->cols : 64) / choice->down);
    const struct tensor_map c = output_map(setup, &p->c);
    /* Some tiles are compiled again to read the old C well. */
    char adding[sizeof choice->kernel + sizeof "_adding"];
    snprintf(adding, sizeof adding, "%s_adding", choice->kernel);
    const bool adds =
        p->beta != 0 && choice->splits == 1 && built_in_registers(choice->file, adding);
    struct call call = {.kernel = adds ? adding : choice->kernel,
                        .grid = {choice->blocks},
                        .block = {choice->threads},
                        .cluster = {choice->cluster},
                        .shared = choice->shared,
                        ARGUMENTS(GEMM_ARGUMENTS(p, choice), INTEGER(choice->stages),
                                  INTEGER(choice->down - 1), INTEGER(choice->across - 1),
                                  INTEGER(choice->cols), INTEGER(choice->a_sharers),
                                  INTEGER(choice->b_sharers), BY_VALUE(a), BY_VALUE(b), BY_VALUE(c),
                                  INTEGER(p->c.batch))};
    if (p->c.batch <= 1)
        call.argument_count--;
    setup_launch(setup, choice->file, &call);
}

static void launch_other(struct setup *setup, const struct product *p,
                         const struct gemm_choice *choice)
{
    struct call call = {
        .kernel = choice->kernel,
        .grid = {choice->blocks, p->c.batch, choice->splits},
        .block = {choice->threads},
        .shared = choice->shared,
        ARGUMENTS(GEMM_ARGUMENTS(p, choice),
                  INTEGER(choice->type == NUMBER_INT4 ? p->scales : choice->stages))};
    if (choice->family != GEMM_MMA)
        call.argument_count--;
    setup_launch(setup, choice->file, &call);
}

void gemm_finish(struct setup *setup, const struct product *p, const struct gemm_choice *choice)
{
    if (choice->splits == 1)
        return;
    /* Several lanes share each four elements if the GPU would otherwise be nearly empty. */
    const uint64_t fours = p->c.lines * divide_up(p->c.depth, 4);
    const unsigned lanes =
        choice->splits > 8 && fours < UINT64_C(128) * setup->config->sm_count ? 8 : 1;
    char kernel[32];
    snprintf(kernel, sizeof kernel, "gemm_finish_%s_%u", number_formats[p->c.type].name, lanes);
    setup_launch(setup, "gemm_passes",
                 &(struct call){.kernel = kernel,
                                .grid = {divide_up(fours * lanes, PASS_THREADS)},
                                .block = {PASS_THREADS},
                                ARGUMENTS(GEMM_ARGUMENTS(p, choice))});
}

void gemm_prepare(struct setup *setup, struct product *p, const struct gemm_choice *choice)
{
    if (choice->type == NUMBER_FP16 && p->a.type != NUMBER_FP16)
        widen(setup, "a_fp16", &p->a, 0);
    if (choice->type == NUMBER_FP16 && p->b.type != NUMBER_FP16)
        widen(setup, "b_fp16", &p->b, p->scales);
    if (choice->a_k_major != p->a.k_major)
        transpose(setup, "a_transposed", &p->a);
    if (choice->b_k_major != p->b.k_major)
        transpose(setup, "b_transposed", &p->b);
    if (choice->splits > 1)
        p->partials = setup_buffer(setup, "partials", gemm_sum_type(p),
                                   choice->splits * p->c.lines * p->c.ld, OUTPUT_FILL);
}

static void launch(struct setup *setup, struct product *p, const struct gemm_choice *choice)
{
    gemm_prepare(setup, p, choice);
    if (choice->family == GEMM_WGMMA)
        launch_wgmma(setup, p, choice);
    else
        launch_other(setup, p, choice);
    gemm_finish(setup, p, choice);
}

static struct gemm_request read_request(const struct setup *setup)
{
    struct gemm_request request = {.batch = key_count(setup, "batch"),
                                   .tile = key_text(setup, "tile"),
                                   .splits = key_count(setup, "split"),
                                   .stages = key_count(setup, "stages"),
                                   .cluster = key_count(setup, "cluster")};
    while (!key_is(setup, "kernel", gemm_families[request.family]))
        request.family++;
    if (request.family == GEMM_AUTO && config_is_cpu(setup->config))
        request.family = GEMM_BLOCKED;
    const enum number_type usual =
        request.family >= GEMM_MMA ? gemm_usual_type(setup->config) : NUMBER_FP32;
    request.type = key_type(setup, "dtype", usual);

    /* Without Tensor Cores there are far more instructions to simulate. */
    const bool on_tensor =
        request.family >= GEMM_MMA && gemm_tensor_rate(setup->config, request.type) > 0;
    const uint64_t side = on_tensor ? 1024 : 256;
    request.m = key_given(setup, "m") ? key_count(setup, "m") : side;
    request.n = key_given(setup, "n") ? key_count(setup, "n") : side;
    request.k = key_given(setup, "k") ? key_count(setup, "k") : side;
    /* A single row or column is the same in either layout. */
    request.a_k_major = key_text(setup, "layout")[0] == 'n' || request.m == 1;
    request.b_k_major = key_text(setup, "layout")[1] == 't' || request.n == 1;
    return request;
}

void gemm_launch(struct setup *setup, const struct gemm_request *request,
                 const struct gemm_choice *choice, uint64_t a, uint64_t b, uint64_t c)
{
    const enum number_type input = request->type, output = gemm_output_type(input);
    const uint64_t m = request->m, n = request->n, k = request->k;
    struct product p = {.a = {input, m, k, gemm_row_length(input, k), a, true, .batch = 1},
                        .b = {input, n, k, gemm_row_length(input, k), b, true, .batch = 1},
                        .c = {output, m, n, gemm_row_length(output, n), c, true, .batch = 1},
                        .alpha = 1};
    launch(setup, &p, choice);
}

static double read_factor(struct setup *setup, const char *name, enum number_type type)
{
    const double factor = key_real(setup, name);
    if (type == NUMBER_INT8 && (factor != floor(factor) || fabs(factor) > MOST_INTEGER_FACTOR))
        setup_fail(setup, "%s is %g; with dtype=int8, expected a whole number from -%d to %d", name,
                   factor, MOST_INTEGER_FACTOR, MOST_INTEGER_FACTOR);
    if (fabs(factor) > number_largest(NUMBER_FP32))
        setup_fail(setup, "%s is %g; expected a number that fp32 can hold", name, factor);
    return setup->failed ? 0 : (double)(float)factor;
}

static struct fill values_of(enum number_type type)
{
    const double most = fmin(number_largest(type), 127);
    return number_formats[type].exponent_bits ? RANDOM_FILL(-1, 1) : RANDOM_FILL(-most - 1, most);
}

static void set_up(struct setup *setup)
{
    struct gemm_request want = read_request(setup);
    const uint64_t m = want.m, n = want.n, k = want.k, batch = want.batch;
    const bool is_int4 = want.type == NUMBER_INT4;
    struct product p = {
        .a = {is_int4 ? NUMBER_FP16 : want.type, m, k, .k_major = want.a_k_major, batch,
              round_up(m, MEMBER_LINES)},
        .b = {want.type, n, k, .k_major = want.b_k_major, batch, round_up(n, MEMBER_LINES)},
        .c = {gemm_output_type(want.type), m, n, .k_major = true, batch, m},
        .alpha = read_factor(setup, "alpha", want.type),
        .beta = read_factor(setup, "beta", want.type)};
    if (max_u64(all_lines(&p.a), all_lines(&p.b)) > 1 << 30)
        setup_fail(setup, "batch x m and batch x n are at most 2^30");
    p.a = allocate(setup, "a", p.a, values_of(p.a.type));
    p.b = allocate(setup, "b", p.b, values_of(p.b.type));
    const uint64_t scales = is_int4 ? divide_up(k, GEMM_INT4_GROUP) : 0;
    if (is_int4)
        p.scales = setup_buffer(setup, "scales", NUMBER_FP16, scales * all_lines(&p.b),
                                RANDOM_FILL(0.0625, 0.125));

    /* A single column is computed as a single row, C^T = B^T A^T, for which kernels are made. */
    const bool swaps = n == 1 && m > 1 && !is_int4 && batch == 1;
    p.c.k_major = !swaps;
    p.c = allocate(setup, "c", p.c, p.beta != 0 ? values_of(p.c.type) : OUTPUT_FILL);
    setup_check(setup, "gemm",
                NUMBERS({"m", (double)m}, {"n", (double)n}, {"k", (double)k}, {"alpha", p.alpha},
                        {"beta", p.beta}, {"lda", (double)p.a.ld}, {"ldb", (double)p.b.ld},
                        {"ldc", swaps ? 1 : (double)p.c.ld}, {"a_k_major", p.a.k_major},
                        {"b_k_major", p.b.k_major}, {"group", is_int4 ? GEMM_INT4_GROUP : 0},
                        {"batch", (double)batch},
                        {"unrounded", key_is(setup, "reference", "unrounded")}));
    const uint64_t bytes = numbers_bytes(p.a.type, m * k) + numbers_bytes(p.b.type, n * k) +
                           numbers_bytes(NUMBER_FP16, scales * n) +
                           numbers_bytes(p.c.type, m * n) * (p.beta != 0 ? 2 : 1);
    if (swaps) {
        const struct matrix a = p.a;
        p.a = p.b;
        p.b = a;
        p.c = (struct matrix){p.c.type, 1, m, p.c.ld, p.c.address, true, 1, 1};
        want.m = 1;
        want.n = m;
        want.a_k_major = true;
        want.b_k_major = a.k_major;
    }

    struct gemm_choice choice;
    if (want.family == GEMM_BLOCKED)
        gemm_launch_blocked(setup, &p, &want);
    else if (gemm_choose(setup, &want, &choice))
        launch(setup, &p, &choice);
    const double products = (double)m * (double)n * (double)k;
    setup_work(setup, (double)bytes * (double)batch, 2 * products * (double)batch, 0);
}

#define SIDE_KEY(name, help) \
    COUNT_KEY(name, NULL, 1, 1 << 24, help " Default: 1024 on Tensor Cores, and 256 off them.")

const struct workload workload_gemm = {
    "gemm",
    "The matrix product C = alpha A B + beta C.",
    set_up,
    {SIDE_KEY("m", "Rows of A and C."), SIDE_KEY("n", "Columns of B and C."),
     SIDE_KEY("k", "Terms in each sum."),
     COUNT_KEY("batch", "1", 1, 65535, "Independent products, in one launch."),
     CHOICE_KEY("dtype", NULL, "fp32 tf32 fp16 bf16 fp8 int8 int4",
                "Of A and B; with int4, A is fp16. Default: bf16 on Tensor Cores, or fp16 if they "
                "lack it, and fp32 off them."),
     CHOICE_KEY("layout", "nt", "nn nt tn tt", "Which of A and B are stored transposed."),
     REAL_KEY("alpha", "1", "The factor on A B."),
     REAL_KEY("beta", "0", "The factor on the old C."),
     CHOICE_KEY("kernel", "auto", "auto naive tiled register mma wgmma skinny blocked",
                "A rung of the ladder; skinny, for a few rows off the Tensor Cores; or blocked, "
                "which auto takes on a CPU."),
     TEXT_KEY("tile", "A block's part of C, as 128x256. Default: the best."),
     COUNT_KEY("split", NULL, 1, 1024, "The most blocks that share each sum. Default: the best."),
     COUNT_KEY("stages", NULL, 2, 12, "Of the pipeline; mma has 3, 5 or 8. Default: the best."),
     COUNT_KEY("cluster", NULL, 1, 4,
               "wgmma blocks that share their loads: 1, 2 or 4. Default: the best."),
     CHOICE_KEY("reference", "stored", "stored unrounded",
                "The inputs that the check multiplies. With unrounded, its error includes that of "
                "rounding them to dtype.")},
};
