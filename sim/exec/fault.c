/* Stops a launch, and says which thread went wrong where. */
#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"
#include "exec/warp.h"

struct place_text place_of(const struct code *code, const struct node *node)
{
    const struct ptx_program *program = code->program;
    const struct ptx_instruction *in = node->in;
    struct place_text out;
    const char *file = code->routines[node->routine].function->source_file;
    const uint32_t line = ptx_own_line(in);
    if (file && line)
        snprintf(out.text, sizeof out.text, "%.100s:%u (%.100s:%u)", file, line,
                 path_tail(program->module->name), in->line);
    else
        snprintf(out.text, sizeof out.text, "%.200s:%u", program->module->name, in->line);
    return out;
}

void warp_fault(struct warp_state *warp, const struct node *node, unsigned lane, const char *format,
                ...)
{
    struct runner *runner = warp->runner;
    warp->stops = true;
    if (runner->failed)
        return;
    char cause[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    uint32_t thread[3];
    thread_position(warp, lane, thread);
    error_set(&runner->error, ST_FAULT, "kernel %s, at %s, block (%s), thread (%s):\n  %s",
              kernel_short_name(warp->code->routines[0].function->name).text,
              place_of(warp->code, node).text, shape_text(warp->block->position).text,
              shape_text(thread).text, cause);
    text_clean(runner->error.text, true);
    runner->failed = true;
    runner->fault = FAULT_OTHER;
}

void warp_out_of_memory(struct warp_state *warp)
{
    warp->stops = true;
    warp->runner->failed = warp->runner->failed || !fail_memory(&warp->runner->error);
}
