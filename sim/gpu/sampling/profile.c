#include "gpu/sampling/profile.h"

#include <math.h>
#include <stdlib.h>

#include "base/bits.h"
#include "base/hash.h"

enum { FIRST_BINS = 16, MOST_BINS = 1 << 16 };

/* The ops that may be read in all, about a third of a second, and what opening a warp costs. */
#define MOST_READ 3e7
#define OPENING 100

/* Blocks that differ by less than this are the same, and a straggler is so many times the mean. */
#define SAME 0.01
#define LONG_BLOCK 4

static double bin_work(const struct profile *profile, uint64_t bin)
{
    return profile->sums[bin + 1] - profile->sums[bin];
}

static uint64_t bin_start(const struct profile *profile, uint64_t bin)
{
    return (uint64_t)((double)profile->blocks * (double)bin / (double)profile->bins);
}

static bool fill_bins(struct profile *profile, const struct kernel *kernel,
                      struct block_source *source, uint64_t bins, uint64_t *read, struct error *err)
{
    free(profile->sums);
    profile->bins = bins;
    profile->sums = calloc(bins + 1, sizeof *profile->sums);
    if (!profile->sums)
        return fail_memory(err);
    double least = INFINITY, most = 0, steps = 0;
    for (uint64_t bin = 0; bin < bins; bin++) {
        /* Multiples of the golden ratio fall in step with no pattern in the grid. */
        const uint64_t first = bin_start(profile, bin), size = bin_start(profile, bin + 1) - first;
        const uint64_t offset =
            (uint64_t)((double)((bin + 1) * HASH_STEP >> 11) * 0x1p-53 * (double)size);
        struct passed block = {0};
        if (!walk_block(kernel, source, first + offset, &block, read, err))
            return false;
        const double work = (double)block.ops;
        *read += (uint64_t)launch_warps(&kernel->launch) * OPENING;
        profile->sums[bin + 1] = profile->sums[bin] + work;
        least = fmin(least, work);
        most = fmax(most, work);
        steps += bin ? pow(work - bin_work(profile, bin - 1), 2) : 0;
    }
    profile->is_uniform = most <= least * (1 + SAME);
    /* Neighbouring bins differ by about as much as the blocks within one do. */
    profile->doubt =
        sqrt(steps * (1 - (double)bins / (double)profile->blocks)) / fmax(profile->sums[bins], 1);
    return true;
}

bool profile_take(struct profile *profile, const struct kernel *kernel, struct block_source *source,
                  uint64_t instructions, struct error *err)
{
    const uint64_t blocks = profile->blocks = kernel->block_count;
    uint64_t read = 0;
    if (!fill_bins(profile, kernel, source, min_u64(blocks, FIRST_BINS), &read, err))
        return false;
    if (profile->is_uniform && fabs(profile_work(profile, 0, blocks) - (double)instructions) <=
                                   SAME * (double)instructions)
        return true;
    const uint64_t affordable = (uint64_t)(MOST_READ / (double)read * (double)profile->bins);
    const uint64_t bins = min_u64(min_u64(affordable, blocks), MOST_BINS);
    return bins <= profile->bins || fill_bins(profile, kernel, source, bins, &read, err);
}

void profile_free(struct profile *profile)
{
    free(profile->sums);
}

static double work_before(const struct profile *profile, uint64_t block)
{
    const double each = (double)profile->blocks / (double)profile->bins, at = (double)block / each;
    const uint64_t bin = min_u64((uint64_t)at, profile->bins - 1);
    return each * (profile->sums[bin] + (at - (double)bin) * bin_work(profile, bin));
}

double profile_work(const struct profile *profile, uint64_t first, uint64_t end)
{
    return work_before(profile, end) - work_before(profile, first);
}

uint64_t profile_first_straggler(const struct profile *profile, uint64_t first, uint64_t wave)
{
    const double mean = profile->sums[profile->bins] / (double)profile->bins;
    for (uint64_t bin = 0; bin < profile->bins; bin++) {
        const uint64_t start = bin_start(profile, bin);
        const double work = bin_work(profile, bin);
        if (start >= first && work > LONG_BLOCK * mean &&
            2 * work > profile_work(profile, start, profile->blocks) / (double)wave)
            return start;
    }
    return profile->blocks;
}
