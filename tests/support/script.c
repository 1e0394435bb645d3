#include "support/script.h"

#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "trace/recorder.h"

enum { MOST_BLOCKS = 8 };

struct script {
    struct trace_writer writer;
    struct recorder *recorder;
    struct block_recording *blocks[MOST_BLOCKS];
    uint32_t pcs[MOST_BLOCKS * MAX_BLOCK_WARPS], lines;
    unsigned block_count, block_warps;
    int fd;
    struct error err;
};

struct script *script_begin(unsigned blocks, unsigned block_warps, unsigned cluster)
{
    struct script *script = calloc(1, sizeof *script);
    expect(script && blocks <= MOST_BLOCKS, "cannot script %u blocks", blocks);
    const struct launch launch = {
        {blocks, 1, 1}, {block_warps * WARP_LANES, 1, 1}, {cluster, 1, 1}, SCRIPT_REGISTERS, 0};
    script->fd = scratch_open(&script->err);
    assert_ok(trace_writer_start(&script->writer, script->fd, "script", &script->err), script->err);
    script->recorder = recorder_create(&script->writer, &launch, &script->err);
    assert_ok(script->recorder, script->err);
    script->block_count = blocks;
    script->block_warps = block_warps;
    for (unsigned i = 0; i < blocks; i++)
        script->blocks[i] = recorder_begin_block(script->recorder, i, &script->err);
    return script;
}

static void add(struct script *script, unsigned warp, struct op op, struct execution *execution)
{
    op.pc = 16 * script->pcs[warp]++;
    op.line = ++script->lines;
    snprintf(op.name, sizeof op.name, "%s", op_kind_names[op.kind]);
    assert_ok(recorder_add_op(script->recorder, &op, &execution->op, &script->err), script->err);
    recorder_add(script->recorder, script->blocks[warp / script->block_warps],
                 warp % script->block_warps, execution);
}

void say(struct script *script, unsigned warp, struct op op, uint64_t address, uint32_t value)
{
    struct execution execution = {.mask = op.width ? UINT32_MAX : 1, .value = value};
    for (uint64_t lane = 0; lane < WARP_LANES; lane++)
        execution.addresses[lane] = address + lane * op.width;
    op.width = op.width ? op.width : 4;
    add(script, warp, op, &execution);
}

void say_bulk(struct script *script, unsigned warp, enum bulk_kind kind, struct bulk bulk)
{
    add(script, warp,
        (struct op){.kind = OP_COPY_BULK, .space = SPACE_GLOBAL, .width = 16, .arg = {kind}},
        &(struct execution){.mask = 1, .bulk = bulk});
}

void say_sleep(struct script *script, unsigned warp, unsigned nanoseconds)
{
    say(script, warp, (struct op){.kind = OP_SLEEP, .arg = {nanoseconds}}, 0, 0);
}

struct trace *script_end(struct script *script)
{
    struct error err;
    struct command command;
    for (unsigned i = 0; i < script->block_count; i++)
        assert_ok(recorder_end_block(script->recorder, script->blocks[i], &err), err);
    assert_ok(recorder_finish(script->recorder, "script", &command, &err) &&
                  trace_writer_add_command(&script->writer, &command, &err) &&
                  trace_writer_finish(&script->writer, &err),
              err);
    recorder_destroy(script->recorder);
    trace_writer_free(&script->writer);
    struct trace *trace = trace_open(script->fd, "script", &err);
    assert_ok(trace, err);
    free(script);
    return trace;
}

struct outcome *script_run(struct script *script, const char *settings)
{
    struct trace *trace = script_end(script);
    struct outcome *outcome = run_all_ways(trace, settings);
    trace_close(trace);
    return outcome;
}

double script_measure(struct script *script, const char *settings, const char *name)
{
    struct outcome *outcome = script_run(script, settings);
    double value = metric(outcome, name);
    outcome_free(outcome);
    return value;
}

void script_must_fail(struct script *script, const char *settings, enum status status,
                      const char *message)
{
    struct trace *trace = script_end(script);
    struct outcome *outcome = try_run(trace, settings, (struct engine_options){0});
    expect(!outcome->ok, "it ran, though it should fail with: %s", message);
    assert_contains(outcome->err.text, message);
    assert_int_equal(outcome->err.status, status);
    outcome_free(outcome);
    trace_close(trace);
}
