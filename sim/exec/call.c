/* Calls and returns. Each lane has a stack of its own, since lanes may part at any depth. */
#include <inttypes.h>
#include <stdlib.h>

#include "exec/warp.h"

enum {
    MAX_CALL_DEPTH = 4096,
    MAX_SAVED_REGISTERS = 1 << 15,
    MAX_LIBRARY_ARGUMENTS = 8,
    TOIL_BYTES = 512
};

struct call {
    uint32_t node; /* the call's own */
    uint32_t routine, start, end;
    bool is_recursive; /* so the callee's rows were saved */
};

struct call_stacks {
    struct lane_stack {
        ARRAY(struct call) calls;
        ARRAY(uint64_t) saved;
    } lanes[WARP_LANES];
    struct bytes passing; /* values on their way from one frame to another */
};

void call_stacks_free(struct call_stacks *calls)
{
    if (!calls)
        return;
    EACH_LANE (lane) {
        free(calls->lanes[lane].calls.items);
        free(calls->lanes[lane].saved.items);
    }
    bytes_free(&calls->passing);
    free(calls);
}

static const struct call *newest_call(const struct warp_state *warp, unsigned lane)
{
    const struct lane_stack *stack = warp->calls ? &warp->calls->lanes[lane] : NULL;
    return stack && stack->calls.count ? &stack->calls.items[stack->calls.count - 1] : NULL;
}

uint64_t frame_start(const struct warp_state *warp, unsigned lane)
{
    const struct call *call = newest_call(warp, lane);
    return call ? call->start : 0;
}

uint64_t frame_end(const struct warp_state *warp, unsigned lane)
{
    const struct call *call = newest_call(warp, lane);
    return call ? call->end : warp->code->routines[0].function->frame_bytes;
}

/* The bytes of an argument or a result, in the lane's present frame. */
struct place {
    uint8_t *bytes;
    size_t size;
};

static struct place place_of_value(struct warp_state *warp, unsigned lane, uint32_t routine,
                                   struct ptx_value *value)
{
    if (value->kind == VALUE_REGISTER)
        return (struct place){
            (uint8_t *)&warp->rows[warp->code->routines[routine].rows[value->number]][lane], 8};
    const uint64_t start = frame_start(warp, lane) + value->constant, end = frame_end(warp, lane);
    if (value->kind == VALUE_FRAME && start < end)
        return (struct place){warp->local + (size_t)lane * warp->code->local_bytes + start,
                              min_u64(value->number, end - start)};
    return (struct place){(uint8_t *)&value->constant, sizeof value->constant};
}

static void pick_up(struct warp_state *warp, unsigned lane, uint32_t routine,
                    struct ptx_value value)
{
    const struct place from = place_of_value(warp, lane, routine, &value);
    warp->toil += from.size / TOIL_BYTES;
    put_varint(&warp->calls->passing, from.size);
    put_bytes(&warp->calls->passing, from.bytes, from.size);
}

static void put_down(struct scanner *in, struct place to)
{
    const size_t size = get_varint(in);
    const uint8_t *from = get_bytes(in, size);
    if (from)
        memcpy(to.bytes, from, min_u64(size, to.size));
}

static struct scanner passing(const struct warp_state *warp)
{
    static const uint8_t nothing[1] = {0};
    const struct bytes *bytes = &warp->calls->passing;
    return scanner_over(bytes->count ? bytes->items : nothing, bytes->count);
}

static void pick_up_arguments(struct warp_state *warp, const struct node *node, unsigned lane)
{
    warp->calls->passing.count = 0;
    for (unsigned i = 0; i < ptx_length(node->in, 2); i++) {
        struct ptx_value value = ptx_value(node->in, 2, i);
        if (value.kind == VALUE_SPECIAL)
            value = (struct ptx_value){VALUE_CONSTANT, .constant = source(warp, node, 2, i)[lane]};
        pick_up(warp, lane, node->routine, value);
    }
}

static void put_down_results(struct warp_state *warp, const struct node *call, unsigned lane)
{
    struct scanner in = passing(warp);
    for (unsigned i = 0; i < ptx_length(call->in, 0); i++) {
        struct ptx_value value = ptx_value(call->in, 0, i);
        put_down(&in, place_of_value(warp, lane, call->routine, &value));
    }
}

static void call_library(struct warp_state *warp, const struct node *node, unsigned lane,
                         const char *name)
{
    uint64_t arguments[MAX_LIBRARY_ARGUMENTS] = {0};
    pick_up_arguments(warp, node, lane);
    struct scanner in = passing(warp);
    for (unsigned i = 0; i < MAX_LIBRARY_ARGUMENTS; i++)
        put_down(&in, (struct place){(uint8_t *)&arguments[i], sizeof *arguments});
    const uint64_t returned = library_call(warp, node, lane, name, arguments);
    warp->calls->passing.count = 0;
    pick_up(warp, lane, node->routine, (struct ptx_value){VALUE_CONSTANT, .constant = returned});
    put_down_results(warp, node, lane);
}

static bool enter(struct warp_state *warp, const struct node *node, unsigned lane, uint32_t callee)
{
    const struct routine *routine = &warp->code->routines[callee];
    const struct ptx_function *function = routine->function;
    struct lane_stack *stack = &warp->calls->lanes[lane];
    struct call call = {.node = (uint32_t)(node - warp->code->nodes.items),
                        .routine = callee,
                        .start =
                            (uint32_t)round_up(frame_end(warp, lane), frame_alignment(function))};
    call.end = call.start + function->frame_bytes;
    if (stack->calls.count == MAX_CALL_DEPTH || stack->saved.count > MAX_SAVED_REGISTERS ||
        call.end > warp->code->local_bytes) {
        warp_fault_as(FAULT_STACK, warp, node, lane, "its stack overflows, %zu calls deep",
                      stack->calls.count);
        return false;
    }
    for (size_t i = stack->calls.count; i-- && !call.is_recursive;)
        call.is_recursive = stack->calls.items[i].routine == callee;
    pick_up_arguments(warp, node, lane);
    if (warp->calls->passing.failed || !array_push(&stack->calls, call) ||
        !array_reserve(&stack->saved, routine->row_count)) {
        warp_out_of_memory(warp);
        return false;
    }
    for (uint32_t i = 0; call.is_recursive && i < routine->row_count; i++)
        stack->saved.items[stack->saved.count++] = warp->rows[routine->first_row + i][lane];
    const uint64_t unused_from = stack->calls.count > 1
                                     ? stack->calls.items[stack->calls.count - 2].end
                                     : warp->code->routines->function->frame_bytes;
    memset(warp->local + (size_t)lane * warp->code->local_bytes + unused_from, 0,
           call.end - unused_from);

    warp->toil +=
        (function->frame_bytes + (call.is_recursive ? routine->row_count * sizeof(uint64_t) : 0)) /
        TOIL_BYTES;

    struct scanner in = passing(warp);
    for (size_t i = 0; i < function->parameters.count; i++) {
        struct ptx_value place = function->parameters.items[i].place;
        if (!function->parameters.items[i].is_result)
            put_down(&in, place_of_value(warp, lane, callee, &place));
    }
    return true;
}

/* 0, which is the kernel, if the lane's pointer is to no function. */
static uint32_t callee_of(struct warp_state *warp, const struct node *node, unsigned lane)
{
    const struct ptx_value named = ptx_value(node->in, 1, 0);
    if (named.kind == VALUE_FUNCTION)
        return named.number;
    for (uint32_t i = 1; i < warp->code->program->routines.count; i++)
        if (warp->code->routines[i].function->address == source(warp, node, 1, 0)[lane])
            return i;
    return 0;
}

void call_function(struct warp_state *warp, const struct node *node, uint32_t mask)
{
    report_rest(warp, node, mask);
    warp_check_limit(warp, node);
    warp->toil += UINT64_C(4) * count_bits(mask);
    if (!warp->runner->has_values) {
        const uint64_t none[MAX_LIBRARY_ARGUMENTS] = {0};
        library_call(warp, node, lowest_bit(mask),
                     warp->code->routines[callee_of(warp, node, 0)].function->name, none);
        return;
    }
    if (!warp->calls && !(warp->calls = calloc(1, sizeof *warp->calls))) {
        warp_out_of_memory(warp);
        return;
    }
    for (uint32_t same; mask && !warp->runner->failed; mask &= ~same) {
        const uint32_t callee = callee_of(warp, node, lowest_bit(mask));
        const struct routine *routine = &warp->code->routines[callee];
        if (routine->function->is_kernel)
            warp_fault(warp, node, lowest_bit(mask),
                       "it calls something that is not a device function");
        same = 0;
        EACH_ACTIVE (lane, mask)
            same |= (uint32_t)(callee_of(warp, node, lane) == callee) << lane;
        EACH_ACTIVE (lane, same) {
            if (warp->runner->failed ||
                (routine->function->code.count && !enter(warp, node, lane, callee)))
                return;
            if (!routine->function->code.count)
                call_library(warp, node, lane, routine->function->name);
        }
        if (routine->function->code.count)
            path_send(warp, same, routine->first_node)->depth++;
    }
}

static void leave(struct warp_state *warp, unsigned lane)
{
    struct lane_stack *stack = &warp->calls->lanes[lane];
    const struct call call = stack->calls.items[stack->calls.count - 1];
    const struct routine *routine = &warp->code->routines[call.routine];
    const struct ptx_function *function = routine->function;
    warp->calls->passing.count = 0;
    for (size_t i = 0; i < function->parameters.count; i++)
        if (function->parameters.items[i].is_result)
            pick_up(warp, lane, call.routine, function->parameters.items[i].place);
    for (uint32_t i = routine->row_count; call.is_recursive && i--;)
        warp->rows[routine->first_row + i][lane] = stack->saved.items[--stack->saved.count];
    stack->calls.count--;
    put_down_results(warp, &warp->code->nodes.items[call.node], lane);
}

static uint32_t caller_of(const struct warp_state *warp, unsigned lane)
{
    const struct lane_stack *stack = &warp->calls->lanes[lane];
    return stack->calls.items[stack->calls.count - 1].node;
}

void return_from_function(struct warp_state *warp, const struct node *node, uint32_t mask)
{
    report_rest(warp, node, mask);
    for (uint32_t same; mask; mask &= ~same) {
        const uint32_t caller = caller_of(warp, lowest_bit(mask));
        same = 0;
        EACH_ACTIVE (lane, mask)
            same |= (uint32_t)(caller_of(warp, lane) == caller) << lane;
        EACH_ACTIVE (lane, same)
            leave(warp, lane);
        path_send(warp, same, caller + 1)->depth--;
    }
}
