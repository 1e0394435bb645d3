/*
 * Blocked for each level of the host's memory: a slab of k is packed into strips that the caches
 * hold, and a patch of C stays in vector registers while two strips go by.
 */
#include "reference/gemm_product.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/bits.h"
#include "base/team.h"
#include "base/vector.h"

enum { SLAB = 256, PATCH_ROWS = 4, PATCH_COLS = 8, BAND_ROWS = 32, LANES = 4 };

typedef double lanes __attribute__((vector_size(LANES * sizeof(double))));

struct slab {
    struct factor a, b;
    double *c, *packed_b;
    size_t first, depth;
    atomic_size_t next_band;
};

/* Lays out `width` lines from `line` on as [k][width], with zeros past the last. */
INLINED void pack(const struct slab *slab, const struct factor *from, size_t line, size_t width,
                  double *strip)
{
    for (size_t k = 0; k < slab->depth; k++) {
        const double *at = from->at + (slab->first + k) * from->k_step;
        for (size_t i = 0; i < width; i++)
            strip[k * width + i] = line + i < from->lines ? at[(line + i) * from->line_step] : 0;
    }
}

INLINED void add_patch(const struct slab *slab, const double *a, size_t row, size_t col)
{
    const double *b = slab->packed_b + col * slab->depth;
    lanes sums[PATCH_ROWS][2] = {0};
    for (size_t k = 0; k < slab->depth; k++, a += PATCH_ROWS, b += PATCH_COLS) {
        lanes left, right;
        memcpy(&left, b, sizeof left);
        memcpy(&right, b + LANES, sizeof right);
        for (size_t i = 0; i < PATCH_ROWS; i++) {
            sums[i][0] += a[i] * left;
            sums[i][1] += a[i] * right;
        }
    }
    double patch[PATCH_ROWS][PATCH_COLS];
    memcpy(patch, sums, sizeof patch);
    for (size_t i = 0; i < min_u64(PATCH_ROWS, slab->a.lines - row); i++)
        for (size_t j = 0; j < min_u64(PATCH_COLS, slab->b.lines - col); j++)
            slab->c[(row + i) * slab->b.lines + col + j] += patch[i][j];
}

VECTORISED static void add_band(const struct slab *slab, size_t top)
{
    double packed_a[BAND_ROWS * SLAB];
    const size_t rows = min_u64(BAND_ROWS, slab->a.lines - top);
    for (size_t i = 0; i < rows; i += PATCH_ROWS)
        pack(slab, &slab->a, top + i, PATCH_ROWS, packed_a + i * slab->depth);
    for (size_t col = 0; col < slab->b.lines; col += PATCH_COLS)
        for (size_t i = 0; i < rows; i += PATCH_ROWS)
            add_patch(slab, packed_a + i * slab->depth, top + i, col);
}

static void add_bands(void *context, unsigned thread)
{
    (void)thread;
    struct slab *slab = context;
    for (size_t top; (top = BAND_ROWS * atomic_fetch_add(&slab->next_band, 1)) < slab->a.lines;)
        add_band(slab, top);
}

bool gemm_product(struct factor a, struct factor b, size_t k, double *c, unsigned threads)
{
    struct slab slab = {.a = a, .b = b};
    slab.c = c;
    slab.packed_b = malloc((b.lines + PATCH_COLS) * SLAB * sizeof *slab.packed_b);
    if (!slab.packed_b)
        return false;
    /* If threads cannot be had, the caller does it all. */
    struct error ignored;
    threads = (unsigned)min_u64(threads, divide_up(a.lines, BAND_ROWS));
    struct team *team = threads > 1 ? team_create(threads, add_bands, &slab, &ignored) : NULL;
    for (; slab.first < k; slab.first += SLAB) {
        slab.depth = min_u64(SLAB, k - slab.first);
        for (size_t col = 0; col < b.lines; col += PATCH_COLS)
            pack(&slab, &b, col, PATCH_COLS, slab.packed_b + col * slab.depth);
        slab.next_band = 0;
        if (team)
            team_run(team);
        else
            add_bands(&slab, 0);
    }
    if (team)
        team_destroy(team);
    free(slab.packed_b);
    return true;
}
