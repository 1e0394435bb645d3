/* Says what each stuck warp waits for. */
#include <inttypes.h>

#include "gpu/sm/sm.h"
#include "gpu/units.h"

static void describe_mbarrier(const struct warp *warp, struct error *err)
{
    const struct mbarrier *barrier = mbarrier_find(warp->block, warp->waits->address);
    error_append(err, "phase %u of the mbarrier at 0x%x, which ", warp->waits->value,
                 barrier->address);
    if (barrier->initialised)
        error_append(err, "lacks %" PRId64 " of %u arrivals and %" PRId64 " bytes",
                     barrier->arrivals_left, barrier->arrivals, barrier->bytes_left);
    else
        error_append(err, "was never initialised");
}

static void describe_cluster_barrier(const struct warp *warp, struct error *err)
{
    const struct cluster *cluster = &warp->block->cluster;
    unsigned reached = 0;
    for (unsigned rank = 0; rank < cluster->size; rank++)
        reached += cluster->heard[rank] >= warp->waits->cluster_arrivals;
    error_append(err, "the cluster barrier, which %u of %u blocks have wholly reached", reached,
                 cluster->size);
}

static void describe_wait(const struct sm *sm, const struct warp *warp, struct error *err)
{
    const struct kernel *kernel = sm->chip->jobs[warp->job].kernel;
    const struct op *op = warp->op->op;
    uint32_t at[3];
    launch_block_position(&kernel->launch, warp->block->streams->id, at);
    error_append(err, "\n  kernel %s, block (%s), warp %u, at ",
                 kernel_short_name(kernel->name).text, shape_text(at).text, warp->index_in_block);
    if (op->line)
        error_append(err, "line %u, ", op->line);
    error_append(err, "pc 0x%04x (%s), waits for ", op->pc, op->name);

    if (warp->wait == WAIT_BARRIER) {
        const struct barrier *barrier = &warp->block->barriers[warp->barrier];
        error_append(err, "barrier %u, which %u of %u warps have reached", warp->barrier,
                     barrier->arrived, warps_expected(warp->block, barrier));
    } else if (warp->wait == WAIT_CLUSTER) {
        describe_cluster_barrier(warp, err);
    } else if (op->kind == OP_MBARRIER_WAIT) {
        describe_mbarrier(warp, err);
    } else { /* every other wait ends by itself */
        error_append(err, "write %u to %saddress 0x%" PRIx64, warp->waits->value,
                     op->space == SPACE_SHARED ? "shared " : "", warp->waits->address);
    }
}

unsigned sm_describe_waits(const struct unit *unit, unsigned *budget, struct error *err)
{
    const struct sm *sm = (const struct sm *)unit;
    unsigned stuck = 0;
    for (unsigned slot = 0; slot < sm->slots_per_core; slot++) {
        for (unsigned core = 0; core < sm->core_count; core++) {
            const struct warp *warp = &sm->cores[core].warps[slot];
            stuck += warp->wait != WAIT_NONE;
            if (warp->wait != WAIT_NONE && *budget) {
                --*budget;
                describe_wait(sm, warp, err);
            }
        }
    }
    return stuck;
}
