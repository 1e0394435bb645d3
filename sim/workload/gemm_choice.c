/*
 * Tries every kernel that could do the job, with every split, and keeps the one that
 * gemm_estimate.c finds fastest.
 */
#include "workload/gemm_choice.h"

#include "base/bits.h"
#include "gpu/occupancy.h"
#include "workload/gemm_estimate.h"

const char *const gemm_families[] = {"naive",   "tiled", "register", "skinny",
                                     "blocked", "mma",   "wgmma",    "auto"};

/* The tiles in workloads/gemm_*.cu. Their PTX says which types and layouts each one has. */
static const struct gemm_tile {
    enum gemm_family family;
    uint32_t rows, cols, threads;
    uint32_t depth; /* of k in a trip of the main loop; 0 for a pipeline's stage of 128 bytes */
    uint32_t fixed_shared;
    double share; /* of the arithmetic units' peak that the loop reaches, when well fed */
} tiles[] = {
    {GEMM_NAIVE, 32, 8, 256, 4, 0, 0.02},
    {GEMM_TILED, 32, 32, 1024, 32, 8832, 0.15},
    {GEMM_REGISTER, 128, 128, 256, 16, 33792, 0.80},
    {GEMM_REGISTER, 64, 64, 128, 16, 17408, 0.68},
    {GEMM_SKINNY, 1, 32, 256, 256, 4608, 0.15},
    {GEMM_SKINNY, 8, 32, 256, 256, 36864, 0.40},
    {GEMM_SKINNY, 1, 128, 256, 64, 4224, 0.15},
    {GEMM_SKINNY, 8, 128, 256, 64, 33792, 0.40},
    {GEMM_MMA, 128, 256, 256, 0, 0, 0.95},
    {GEMM_MMA, 224, 128, 256, 0, 0, 0.92}, /* these four fill waves that the others would not */
    {GEMM_MMA, 192, 128, 256, 0, 0, 0.91},
    {GEMM_MMA, 160, 128, 256, 0, 0, 0.89},
    {GEMM_MMA, 96, 256, 256, 0, 0, 0.91},
    {GEMM_MMA, 128, 128, 128, 0, 0, 0.88},
    {GEMM_MMA, 64, 128, 128, 0, 0, 0.75},
    {GEMM_MMA, 64, 64, 128, 0, 0, 0.60},
    {GEMM_MMA, 32, 64, 128, 0, 0, 0.40},
    {GEMM_MMA, 16, 64, 128, 0, 0, 0.25},
    {GEMM_MMA, 16, 32, 64, 0, 0, 0.20},
    {GEMM_MMA, 32, 32, 256, 1024, 36864, 0.35}, /* these two are for int4 */
    {GEMM_MMA, 8, 32, 256, 1024, 9216, 0.20},
    {GEMM_WGMMA, 128, 256, 384, 0, 0, 1},
    {GEMM_WGMMA, 192, 192, 512, 0, 0, 1},
    {GEMM_WGMMA, 64, 256, 256, 0, 0, 1},
};

/* A wgmma tile may be narrower than the table says. */
enum { LEAST_WIDTH = 64, WIDTH_STEP = 16 };

enum { STAGE_DEPTH_BYTES = 128, MAX_SPLITS = 256, MAX_STAGES = 12, BAND_ROWS = 2048 };

struct search {
    const struct config *config;
    const struct gemm_request *request;
    const struct gemm_tile *tile;
    struct gemm_choice trial, best;
    bool has_kernel; /* whether or not it fits */
};

double gemm_tensor_rate(const struct config *config, enum number_type type)
{
    const uint32_t rates[NUMBER_TYPE_COUNT] = {
        [NUMBER_TF32] = config->tensor_tf32, [NUMBER_FP16] = config->tensor_fp16,
        [NUMBER_BF16] = config->tensor_bf16, [NUMBER_FP8] = config->tensor_fp8,
        [NUMBER_INT8] = config->tensor_int8, [NUMBER_INT4] = config->tensor_fp16};
    return (double)config->tensor_units * rates[type];
}

enum number_type gemm_usual_type(const struct config *config)
{
    return gemm_tensor_rate(config, NUMBER_BF16) > 0   ? NUMBER_BF16
           : gemm_tensor_rate(config, NUMBER_FP16) > 0 ? NUMBER_FP16
                                                       : NUMBER_FP32;
}

enum number_type gemm_output_type(enum number_type type)
{
    return type == NUMBER_INT8                         ? NUMBER_INT32
           : type == NUMBER_TF32                       ? NUMBER_FP32
           : type == NUMBER_FP8 || type == NUMBER_INT4 ? NUMBER_FP16
                                                       : type;
}

static void keep_if_faster(struct search *search)
{
    search->trial.cycles = gemm_estimate(search->config, search->request, &search->trial);
    if (search->trial.cycles < search->best.cycles)
        search->best = search->trial;
}

static uint64_t sharers_among(uint64_t readers)
{
    return readers >= 8 ? 8 : readers >= 4 ? 4 : readers >= 2 ? 2 : 1;
}

/* Tries to prefetch neither, A, B and both. Tiles that run at once lie as tile_corner in gemm.cuh
 * says. */
static void try_prefetches(struct search *search)
{
    const struct gemm_request *want = search->request;
    struct gemm_choice *trial = &search->trial;
    const uint64_t height = trial->rows * trial->down;
    const uint64_t down = min_u64(divide_up(want->m, height), BAND_ROWS / height);
    const uint64_t across = min_u64(divide_up(want->n, trial->cols * trial->across),
                                    trial->blocks / trial->cluster / down);
    for (unsigned which = 0; which < 4; which++) {
        trial->a_sharers = which & 1 && trial->a_k_major ? sharers_among(across) : 0;
        trial->b_sharers = which & 2 && trial->b_k_major ? sharers_among(down) : 0;
        keep_if_faster(search);
    }
}

/* A real cluster lies within one GPC, and those are uneven. Fours are only sure of about 32 places
 * in 132 SMs. */
static uint64_t usable_sms(const struct config *config, uint64_t cluster)
{
    const uint64_t unit = cluster == 4 && config->sm_count > 32 ? 32 : cluster;
    return config->sm_count - config->sm_count % unit;
}

static void try_split(struct search *search, uint64_t splits)
{
    const struct gemm_request *want = search->request;
    struct gemm_choice *trial = &search->trial;
    const uint64_t step = trial->type == NUMBER_INT4 ? GEMM_INT4_GROUP : trial->depth;
    trial->k_per_split = round_up(divide_up(want->k, splits), step);
    trial->splits = divide_up(want->k, trial->k_per_split);
    trial->blocks = round_up(divide_up(want->m, trial->rows), trial->down) *
                    round_up(divide_up(want->n, trial->cols), trial->across);
    trial->jobs = trial->blocks * trial->splits * want->batch;
    if (trial->family == GEMM_WGMMA) {
        trial->blocks = min_u64(trial->jobs, usable_sms(search->config, trial->cluster));
        try_prefetches(search);
    } else {
        keep_if_faster(search);
    }
}

static void try_splits(struct search *search)
{
    const struct gemm_request *want = search->request;
    const bool can_split =
        search->trial.family >= GEMM_REGISTER && want->m * want->n < bit(32) && want->batch == 1;
    const uint64_t most = can_split ? min_u64(MAX_SPLITS, divide_up(want->k, 64)) : 1;
    if (want->splits == 1 || (want->splits && can_split))
        try_split(search, want->splits);
    for (uint64_t splits = 1; !want->splits && splits <= most; splits += 1 + splits / 16)
        try_split(search, splits);
}

/* Sets the shared memory, and finds how many blocks an SM holds. */
static bool fits(struct search *search, uint32_t registers)
{
    const struct config *config = search->config;
    struct gemm_choice *trial = &search->trial;
    const uint32_t stage = (trial->rows + trial->cols) * STAGE_DEPTH_BYTES;
    trial->shared = trial->stages * stage;
    /* Each stage has two barriers, and each consumer warp one or two patches for its results. */
    if (trial->family == GEMM_WGMMA)
        trial->shared +=
            MAX_STAGES * 16 +
            trial->rows * 128 * (trial->rows * trial->cols > 64 * 64 && trial->rows < 192 ? 2 : 1);
    const struct launch launch = {.grid = {(uint32_t)trial->cluster, 1, 1},
                                  .block = {trial->threads, 1, 1},
                                  .cluster = {(uint32_t)trial->cluster, 1, 1},
                                  .registers = registers,
                                  .shared_bytes = trial->shared + search->tile->fixed_shared};
    struct demand demand;
    struct occupancy occupancy;
    struct error ignored;
    if (trial->cluster > config->sm_count ||
        !occupancy_of(config, &launch, &demand, &occupancy, &ignored))
        return false;
    trial->resident = trial->family == GEMM_WGMMA ? 1 : occupancy.blocks;
    return true;
}

/* Gives its registers, or 0 if it was not compiled. The first three rungs take any layout. */
static uint32_t name_kernel(struct gemm_choice *trial, bool is_batched)
{
    const char *family = gemm_families[trial->family], *type = number_formats[trial->type].name;
    const bool is_apart =
        trial->family == GEMM_MMA && (trial->type == NUMBER_FP8 || trial->type == NUMBER_INT4);
    const char layout[] = {'_', trial->a_k_major ? 'n' : 't', trial->b_k_major ? 't' : 'n', 0};
    snprintf(trial->file, sizeof trial->file, "gemm_%s%s%s%s", is_batched ? "batched_" : "", family,
             is_apart ? "_" : "",
             trial->widens ? "widening"
             : is_apart    ? type
                           : "");
    const int stem = snprintf(trial->kernel, sizeof trial->kernel, "gemm_%s_%s%s_%ux", family, type,
                              trial->family <= GEMM_REGISTER ? "" : layout, trial->rows);
    char *width = trial->kernel + stem;
    const size_t room = sizeof trial->kernel - (size_t)stem;
    snprintf(width, room, "%u", trial->cols);
    if (!built_in_registers(trial->file, trial->kernel))
        snprintf(width, room, "N"); /* a kernel that takes any width */
    return built_in_registers(trial->file, trial->kernel);
}

static bool can_have_stages(const struct gemm_tile *tile, uint32_t stages)
{
    if (tile->depth)
        return stages == 0;
    return tile->family == GEMM_WGMMA ? stages >= 2 : stages == 3 || stages == 5 || stages == 8;
}

static void try_kernel(struct search *search)
{
    const struct gemm_request *want = search->request;
    struct gemm_choice *trial = &search->trial;
    const uint32_t registers = name_kernel(trial, want->batch > 1);
    if (!registers)
        return;
    search->has_kernel = true;
    trial->depth = search->tile->depth ? search->tile->depth
                                       : (uint64_t)(STAGE_DEPTH_BYTES / gemm_a_size(trial->type));
    const bool is_wgmma = trial->family == GEMM_WGMMA;
    for (unsigned pairs = 0; pairs < (is_wgmma ? 4 : 1); pairs++) {
        trial->down = 1 + pairs % 2;
        trial->across = 1 + pairs / 2;
        trial->cluster = trial->down * trial->across;
        if (want->cluster && trial->cluster != want->cluster)
            continue;
        for (uint32_t fewer = 0; fewer <= MAX_STAGES; fewer++) {
            trial->stages = MAX_STAGES - fewer;
            if (!can_have_stages(search->tile, trial->stages) ||
                (want->stages && trial->stages != want->stages) || !fits(search, registers))
                continue;
            try_splits(search);
            if (is_wgmma) /* it has the SM to itself, so it may as well take all the room */
                break;
        }
    }
}

static bool has_units(const struct config *config, enum gemm_family family, enum number_type type)
{
    const bool is_hopper =
        config->tensor_async && config->tma_width && config->cluster_max_blocks > 1;
    return family < GEMM_MMA ||
           (gemm_tensor_rate(config, type) > 0 && (family == GEMM_MMA || is_hopper));
}

static struct tile_name {
    char text[24];
} tile_name(uint32_t rows, uint32_t cols)
{
    struct tile_name name;
    snprintf(name.text, sizeof name.text, "%ux%u", rows, cols);
    return name;
}

/* Tries a tile on the inputs as they are, and on what a pass before it could make of them. */
static void try_tile(struct search *search, const struct gemm_tile *tile, uint32_t cols)
{
    const struct gemm_request *want = search->request;
    /* Off the Tensor Cores, tf32 is just fp32 whose last bits are 0. */
    const enum number_type own =
        want->type == NUMBER_TF32 && tile->family < GEMM_MMA ? NUMBER_FP32 : want->type;
    const bool can_widen = own == NUMBER_FP8 || own == NUMBER_INT4;
    search->tile = tile;
    for (unsigned widens = 0; widens <= can_widen; widens++) {
        const enum number_type type = widens ? NUMBER_FP16 : own;
        const bool in_registers =
            type == NUMBER_FP8 && tile->family == GEMM_MMA && !search->config->tensor_fp8;
        if (!has_units(search->config, tile->family, in_registers ? NUMBER_FP16 : type))
            continue;
        for (unsigned turns = 0; turns < 4; turns++) {
            const bool turns_a = turns & 1, turns_b = turns & 2;
            if ((turns_a && want->a_k_major) ||
                (turns_b && (want->b_k_major || type == NUMBER_INT4)))
                continue;
            search->trial = (struct gemm_choice){.family = tile->family,
                                                 .type = type,
                                                 .a_k_major = want->a_k_major || turns_a,
                                                 .b_k_major = want->b_k_major || turns_b,
                                                 .widens = in_registers,
                                                 .rows = tile->rows,
                                                 .cols = cols,
                                                 .threads = tile->threads,
                                                 .share = tile->share};
            try_kernel(search);
        }
    }
}

static bool is_of_family(const struct gemm_tile *tile, const struct gemm_request *want)
{
    return want->family == GEMM_AUTO || tile->family == want->family;
}

static uint32_t least_width(const struct gemm_tile *tile)
{
    return tile->family == GEMM_WGMMA ? LEAST_WIDTH : tile->cols;
}

static void explain_tiles(struct setup *setup, const struct gemm_request *want)
{
    setup_fail(setup, "kernel=%s has no tile %s for this dtype, layout and config; its tiles are",
               gemm_families[want->family], want->tile);
    for (const struct gemm_tile *tile = tiles; tile < tiles + COUNT_OF(tiles); tile++) {
        for (uint32_t cols = least_width(tile); cols <= tile->cols; cols += WIDTH_STEP) {
            struct search search = {.config = setup->config, .request = want};
            char word[sizeof(struct tile_name) + 2];
            snprintf(word, sizeof word, " %s,", tile_name(tile->rows, cols).text);
            if (is_of_family(tile, want))
                try_tile(&search, tile, cols);
            if (search.has_kernel && !strstr(setup->err->text, word))
                error_append(setup->err, "%s", word);
        }
    }
    error_append(setup->err, " or leave tile out");
}

static void check_request(struct setup *setup, const struct gemm_request *want)
{
    const char *family = gemm_families[want->family], *type = number_formats[want->type].name;
    const bool needs_tensor = want->family == GEMM_MMA || want->family == GEMM_WGMMA;
    if (needs_tensor && !setup->config->tensor_units)
        setup_fail(setup,
                   "kernel=%s needs Tensor Cores, and tensor.units is 0; use kernel=register",
                   family);
    if (needs_tensor && want->type == NUMBER_FP32)
        setup_fail(setup,
                   "kernel=%s cannot multiply fp32, since Tensor Cores do not; use dtype=tf32",
                   family);
    if (needs_tensor && !has_units(setup->config, GEMM_MMA, want->type))
        setup_fail(setup,
                   "kernel=%s needs Tensor Cores for %s, which this config lacks; use kernel=auto",
                   family, type);
    if (needs_tensor && !has_units(setup->config, want->family, want->type))
        setup_fail(setup, "kernel=wgmma needs tensor.async, a TMA and clusters, not all of which "
                          "this config has; use kernel=mma");
    if (want->splits > 1 && want->family < GEMM_REGISTER)
        setup_fail(setup, "kernel=%s cannot split k; use kernel=register or above", family);
    if (want->splits > 1 && want->m * want->n >= bit(32))
        setup_fail(setup, "split needs m x n to be under 2^32");
    if (want->batch > 1 &&
        (want->splits > 1 || want->family < GEMM_REGISTER || want->family == GEMM_SKINNY))
        setup_fail(setup, "a batch cannot be split, and needs kernel=auto, register, mma or wgmma");
    if (want->stages && want->family < GEMM_MMA)
        setup_fail(setup, "kernel=%s has no stages; use kernel=mma or wgmma", family);
    if (want->stages && want->family == GEMM_MMA &&
        !can_have_stages(&(struct gemm_tile){.family = GEMM_MMA}, (uint32_t)want->stages))
        setup_fail(setup, "kernel=mma has 3, 5 or 8 stages");
    if (want->cluster == 3)
        setup_fail(setup, "cluster is 3; expected 1, 2 or 4");
    if (want->cluster > 1 && want->family < GEMM_WGMMA)
        setup_fail(setup, "kernel=%s has no clusters; use kernel=wgmma", family);
}

bool gemm_choose(struct setup *setup, const struct gemm_request *request, struct gemm_choice *best)
{
    check_request(setup, request);
    if (setup->failed)
        return false;
    struct search search = {.config = setup->config, .request = request, .best.cycles = INFINITY};
    for (const struct gemm_tile *tile = tiles; tile < tiles + COUNT_OF(tiles); tile++)
        for (uint32_t cols = least_width(tile); cols <= tile->cols; cols += WIDTH_STEP)
            if (is_of_family(tile, request) &&
                (!*request->tile || strcmp(request->tile, tile_name(tile->rows, cols).text) == 0))
                try_tile(&search, tile, cols);
    if (!search.has_kernel)
        explain_tiles(setup, request);
    else if (!search.best.rows)
        setup_fail(setup, "no kernel with these keys fits this config's shared memory, registers, "
                          "warps and clusters; leave out kernel, tile, split, stages or cluster");
    *best = search.best;
    return !setup->failed;
}
