#include "run/race_check.h"

#include "exec/races.h"
#include "run/transfer.h"

static void note_transfer(const struct plan *plan, const struct plan_step *step,
                          struct races *races)
{
    const struct plan_step *first = step; /* of a collective's ranks */
    if (step->command.kind != COMMAND_COLLECTIVE) {
        races_copied(races, step->to, step->command.address, step->value_bytes);
        return;
    }
    const uint32_t ranks = plan_ranks(plan, (size_t)(first - plan->steps.items));
    for (; step < first + ranks; step++)
        races_written(races, step->to,
                      step->value_bytes /
                          (step->command.collective == COLLECTIVE_REDUCE_SCATTER ? ranks : 1));
}

bool race_check_plan(const struct plan *plan, const struct config *config,
                     const struct exec_options *options, struct races *races, struct error *err)
{
    const struct exec_options checking = {.threads = 1,
                                          .instruction_limit = options->instruction_limit,
                                          .arithmetic = options->arithmetic,
                                          .progress = options->progress,
                                          .races = races};
    for (size_t i = 0; i < plan->buffers.count; i++) {
        const struct buffer *buffer = &plan->buffers.items[i];
        char name[FINDING_NAME];
        snprintf(name, sizeof name, "buffer %s", buffer->name);
        races_freed(races, buffer->address); /* an earlier plan may have had this address */
        if (buffer->fill.kind == FILL_NONE)
            races_fresh(races, buffer->address, buffer_bytes(buffer), name);
    }
    struct device *device = device_create(plan, false, err);
    bool ok = device && memory_reset(device_memory(device), err);
    for (size_t i = 0; ok && i < plan_step_count(plan); i++) {
        const struct command step = plan_command(plan, i);
        struct exec_outcome outcome;
        if (step.kind == COMMAND_KERNEL)
            for (uint32_t left = plan->launches.items[step.target].repeat; ok && left; left--)
                ok = device_execute(device, step.target, &checking, &outcome, err);
        else if ((ok = transfer_execute(plan, i, device_memory(device), config, err)))
            note_transfer(plan, &plan->steps.items[i], races);
    }
    device_destroy(device);
    return ok;
}
