#include "plan/tensor_map.h"

#include <inttypes.h>

#include "base/bits.h"

enum { ALIGNMENT = 16, MAX_BOX_SIDE = 256, MAX_BOX_BYTES = 256 << 10 };

bool tensor_map_check(const struct tensor_map *map, struct error *err)
{
    if (map->magic != TENSOR_MAP_MAGIC || map->type >= NUMBER_TYPE_COUNT)
        return fail(err, "it is not a tensor map");
    if (map->rank < 1 || map->rank > TENSOR_MAX_RANK)
        return fail(err, "a tensor map has 1 to %d dimensions, not %u", TENSOR_MAX_RANK, map->rank);
    if (number_formats[map->type].bits < 8 || map->address % ALIGNMENT)
        return fail(err,
                    "a tensor's elements must be whole bytes, and its address a multiple of 16");
    uint64_t box_bytes = numbers_bytes(map->type, 1);
    for (unsigned i = 0; i < map->rank; i++) {
        if (map->sizes[i] < 1 || map->sizes[i] > bit(32))
            return fail(err, "a tensor's size is %" PRIu64 "; expected 1 to 2^32", map->sizes[i]);
        if (map->box[i] < 1 || map->box[i] > MAX_BOX_SIDE)
            return fail(err, "a side of the box is %u; expected 1 to %d", map->box[i],
                        MAX_BOX_SIDE);
        if (i && (map->strides[i - 1] % ALIGNMENT || map->strides[i - 1] >= bit(40)))
            return fail(err,
                        "a tensor's stride is %" PRIu64
                        " bytes; expected a multiple of 16, under 2^40",
                        map->strides[i - 1]);
        box_bytes *= map->box[i];
    }
    const uint64_t row = numbers_bytes(map->type, map->box[0]);
    if (map->swizzle != 0 && map->swizzle != 32 && map->swizzle != 64 && map->swizzle != 128)
        return fail(err, "the swizzle is %u; expected 0, 32, 64 or 128 bytes", map->swizzle);
    if (row % ALIGNMENT)
        return fail(err, "a row of the box is %" PRIu64 " bytes; expected a multiple of 16", row);
    if (map->swizzle && row > map->swizzle)
        return fail(err,
                    "a row of the box is %" PRIu64 " bytes, which is more than the swizzle of %u",
                    row, map->swizzle);
    return box_bytes <= MAX_BOX_BYTES || fail(err, "the box is larger than any shared memory");
}
