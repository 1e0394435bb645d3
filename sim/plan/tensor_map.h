/*
 * What TMA needs to know of a tensor. CUDA keeps the 128 bytes of a map opaque, so the layout is
 * ours. Traces hold maps among their parameters, so it must not change.
 */
#ifndef GPUSIM_PLAN_TENSOR_MAP_H
#define GPUSIM_PLAN_TENSOR_MAP_H

#include "base/error.h"
#include "base/number.h"

enum { TENSOR_MAX_RANK = 5, TENSOR_MAP_BYTES = 128 };

#define TENSOR_MAP_MAGIC UINT32_C(0x70616d74) /* "tmap" */

/* As for cuTensorMapEncodeTiled, the innermost dimension is first. */
struct tensor_map {
    uint32_t magic;
    uint8_t type; /* an enum number_type */
    uint8_t rank;
    uint8_t swizzle;   /* in bytes: 0, 32, 64 or 128 */
    uint8_t fills_nan; /* rather than 0, for elements outside the tensor */
    uint64_t address;
    uint64_t sizes[TENSOR_MAX_RANK];       /* in elements */
    uint64_t strides[TENSOR_MAX_RANK - 1]; /* in bytes, of every dimension but the first */
    uint32_t box[TENSOR_MAX_RANK];         /* the elements that one copy moves */
    uint32_t unused[5];
};

_Static_assert(sizeof(struct tensor_map) == TENSOR_MAP_BYTES, "a map is passed by value");

/* Holds a map to the rules that CUDA's driver does. */
bool tensor_map_check(const struct tensor_map *map, struct error *err);

#endif
