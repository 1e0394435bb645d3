#include "plan/plan.h"

#include <stdlib.h>

#include "base/bits.h"

enum { BUFFER_GAP = 2 << 20 };

void plan_free(struct plan *plan)
{
    free(plan->modules.items);
    free(plan->buffers.items);
    free(plan->launches.items);
    free(plan->checks.items);
    arena_free(&plan->arena);
    *plan = (struct plan){0};
}

struct buffer *plan_buffer(const struct plan *plan, const char *name)
{
    for (size_t i = 0; i < plan->buffers.count; i++)
        if (strcmp(plan->buffers.items[i].name, name) == 0)
            return &plan->buffers.items[i];
    return NULL;
}

uint64_t plan_next_address(const struct plan *plan)
{
    for (size_t i = plan->buffers.count; i--;) {
        const struct buffer *buffer = &plan->buffers.items[i];
        if (buffer->address)
            return round_up(buffer->address + buffer_bytes(buffer), BUFFER_GAP) + BUFFER_GAP;
    }
    return 0;
}

uint64_t plan_instruction_limit(const struct plan *plan, uint64_t asked)
{
    enum { USERS_LIMIT = 10000000, BUILT_IN_LIMIT = 2000000000 };
    return asked ? asked : plan->is_built_in ? BUILT_IN_LIMIT : USERS_LIMIT;
}
