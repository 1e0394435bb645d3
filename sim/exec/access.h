/* From a kernel's addresses to the host's, with every check that keeps it within its memory. */
#ifndef GPUSIM_EXEC_ACCESS_H
#define GPUSIM_EXEC_ACCESS_H

#include "exec/warp.h"

/* A generic address in one of these 4 GiB windows is an offset in that space. */
#define PARAM_WINDOW UINT64_C(0x7c0000000000)
#define LOCAL_WINDOW UINT64_C(0x7d0000000000)
#define SHARED_WINDOW UINT64_C(0x7e0000000000)

uint64_t window_of(enum ptx_space space); /* 0 for global and constant memory */

/* Turns a generic address into one in its own space. Others are left as they are. */
enum ptx_space space_at(enum ptx_space space, uint64_t *address);

/* One access by each lane of `mask`. */
struct lane_accesses {
    row addresses;               /* each in its own space, once found */
    uint8_t *places[WARP_LANES]; /* on the host, if the runner has values */
    uint32_t lanes[SPACE_COUNT]; /* that go to each space */
    uint32_t mask, size;
};

/* Adds up the register and the offset of an address operand. */
void addresses_of(struct warp_state *warp, const struct node *node, unsigned operand,
                  uint64_t *out);

/* Checks the accesses and finds their bytes. False after a fault. `size` is a power of two. */
bool accesses_find(struct warp_state *warp, const struct node *node, enum ptx_space space,
                   enum use use, struct lane_accesses *accesses);

/* The same, from an operand. */
bool accesses_of(struct warp_state *warp, const struct node *node, unsigned operand,
                 enum ptx_space space, enum use use, uint32_t mask, unsigned size,
                 struct lane_accesses *accesses);

void accesses_report(struct warp_state *warp, const struct node *node, enum op_kind kind,
                     const struct lane_accesses *accesses);

/*
 * One lane's copy of any number of bytes, with no rule of alignment. False after a fault. A runner
 * without values only checks the addresses, except that it can read parameters.
 */
bool span_read(struct warp_state *warp, const struct node *node, unsigned lane,
               enum ptx_space space, uint64_t address, uint64_t size, void *to);
bool span_write(struct warp_state *warp, const struct node *node, unsigned lane,
                enum ptx_space space, uint64_t address, uint64_t size, const void *from);

/* As a row of 16-byte pieces is shuffled within `span` bytes; 0 for none. */
static inline uint64_t swizzled(uint64_t address, unsigned span)
{
    return span ? address ^ (address >> 3 & (span - 16)) : address;
}

/* waits.c: for a read that may be part of a wait, and for a write that may end one. */
void watch_read(struct warp_state *warp, const struct node *node,
                const struct lane_accesses *accesses);
void count_signal(struct warp_state *warp, const struct lane_accesses *accesses);

/* atomic.c: the value that an atomic or a reduction leaves. */
uint64_t atomic_result(const struct ptx_instruction *in, enum ptx_type type, bool is_global,
                       uint64_t old, uint64_t b, uint64_t c);

/* mbarrier.c: some of the bytes that a shared address's mbarrier expects have come. */
void mbarrier_complete(struct warp_state *warp, const struct node *node, unsigned lane,
                       uint64_t address, uint32_t bytes);

#endif
