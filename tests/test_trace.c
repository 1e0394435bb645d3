/* trace.bin: what goes in comes out, damage is found, and cursors can skip loop trips. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/hash.h"
#include "kernel/loops.h"
#include "support/support.h"

static struct bytes bytes_of(struct trace *trace)
{
    struct bytes data = {0};
    data.items = malloc(trace->file.size);
    expect(data.items, "out of memory");
    data.count = trace->file.size;
    assert_true(file_read_at(trace->file.fd, 0, data.items, data.count));
    trace_close(trace);
    return data;
}

/* Writes the same random loads as trace text, or as they are dumped. */
static void write_loads(FILE *out, unsigned block, unsigned warp, unsigned count, bool as_dump)
{
    uint64_t random = hash_u64(block * 100 + warp + 1);
    for (unsigned i = 0; i < count; i++) {
        uint64_t style = random_next(&random) % 4, base = random_next(&random);
        uint32_t mask = style ? UINT32_MAX : (uint32_t)random_next(&random) | 1;
        fprintf(out, as_dump ? "    %04x %08x LDG R1, R2  global 4 B" : "@%x =%x 1 R1 LDG 1 R2 4 0",
                i % 300 * 16, mask);
        for (uint64_t rest = mask; rest; rest &= rest - 1) {
            uint64_t lane = lowest_bit(rest);
            uint64_t offsets[] = {lane * 8, lane * lane, -lane * (base % 9000),
                                  random_next(&random)};
            fprintf(out, " 0x%" PRIx64, base + offsets[style]);
        }
        fputc('\n', out);
    }
}

static void write_random_loads(FILE *out, unsigned block, unsigned warp, const void *context)
{
    write_loads(out, block, warp, *(const unsigned *)context, false);
}

static void check_round_trip(unsigned blocks, unsigned warps, unsigned length)
{
    struct trace *trace = trace_of(&(struct sass_kernel){
        .blocks = blocks, .warps = warps, .writer = write_random_loads, .context = &length});
    char *dump = dump_of(trace), *wanted;
    size_t size;
    FILE *out = open_memstream(&wanted, &size);
    for (unsigned i = 0; i < blocks * warps; i++) {
        fprintf(out, "  block (%u,0,0), warp %u\n", i / warps, i % warps);
        write_loads(out, i / warps, i % warps, length, true);
    }
    fclose(out);
    assert_true(strcmp(strchr(dump, '\n') + 1, wanted) == 0);
    free(wanted);
    free(dump);
    trace_close(trace);
}

static void long_warps_and_many_blocks_come_back_exactly(void **state)
{
    (void)state;
    check_round_trip(2, 32, 900); /* many segments each, and more patterns than are kept */
    check_round_trip(2500, 1, 3); /* several index chunks */
}

static bool replays(const char *path, struct error *err)
{
    struct trace *trace = try_open(path, err);
    if (!trace)
        return false;
    struct outcome *outcome = try_run(trace, "toy", (struct engine_options){0});
    bool ok = outcome->ok;
    *err = outcome->err;
    outcome_free(outcome);
    trace_close(trace);
    return ok;
}

static void every_changed_byte_and_every_cut_is_refused(void **state)
{
    (void)state;
    unsigned length = 70;
    struct bytes data =
        bytes_of(trace_of(&(struct sass_kernel){.writer = write_random_loads, .context = &length}));
    assert_non_null(memmem(data.items, data.count, CHUNK_SEGMENT, 4));
    struct error err;
    for (size_t at = 0; at < data.count; at += at < 64 || at + 200 > data.count ? 1 : 13) {
        data.items[at] ^= (uint8_t)bit(at % 8);
        write_data("changed.bin", data.items, data.count);
        data.items[at] ^= (uint8_t)bit(at % 8);
        expect(!replays("changed.bin", &err) && err.status == ST_BAD_INPUT,
               "byte %zu went unnoticed", at);
        assert_contains(err.text, at < MAGIC_BYTES - 1 ? "changed.bin" : "changed.bin: byte ");

        write_data("cut.bin", data.items, at + 1 < data.count ? at + 1 : 1);
        assert_false(replays("cut.bin", &err));
        assert_contains(err.text, "truncated");
    }
    bytes_free(&data);
}

static void an_unknown_chunk_is_skipped_only_if_optional(void **state)
{
    (void)state;
    struct bytes data = bytes_of(trace_of(&(struct sass_kernel){.code = "0 EXIT 0 0"}));
    for (unsigned required = 0; required < 2; required++) {
        struct bytes extended = {0};
        struct error err;
        put_bytes(&extended, data.items, data.count - END_CHUNK_BYTES);
        chunk_put(&extended, NULL, required ? "XTRA" : "xtra", &data);
        put_bytes(&extended, data.items + data.count - END_CHUNK_BYTES, END_CHUNK_BYTES);
        write_data("extended.bin", extended.items, extended.count);
        assert_int_equal(replays("extended.bin", &err), !required);
        if (required)
            assert_contains(err.text, "chunk 'XTRA' needs a newer gpusim");
        bytes_free(&extended);
    }
    bytes_free(&data);
}

/* Ten trips, each with an inner loop of two, a call, a barrier, a commit and its own address. */
static void write_loop(FILE *out, unsigned block, unsigned warp, const void *context)
{
    (void)block, (void)warp, (void)context;
    fputs("@100 0 NOP 0 0\n", out);
    for (unsigned trip = 0; trip < 10; trip++)
        fprintf(out,
                "@110 =1 0 LDGSTS 2 R1 R2 4 2 0x%x\n0 BRA 0 0\n@120 =0 0 BRA 0 0\n0 CALL 0 0\n@0 0 "
                "RET 0 0\n"
                "@140 0 LDGDEPBAR 0 0\n0 BAR.SYNC 0 0 3 0\n=%x 0 BRA 0 0\n",
                trip * 4096, trip < 9 ? UINT32_MAX : 0);
    fputs("0 EXIT 0 0\n", out);
}

static void a_cursor_skips_whole_trips_and_counts_their_waits(void **state)
{
    (void)state;
    struct error err;
    struct trace *trace = trace_of(&(struct sass_kernel){.writer = write_loop});
    struct kernel *kernel = trace_load_kernel(trace, trace->commands.items->target, &err);
    assert_ok(kernel, err);
    struct block *block = kernel->blocks->open(kernel->blocks, 0, 0, &err);
    struct cursor *cursor = block->warps[0];
    struct step step;
    struct access access;
    while (cursor->next_step(cursor, 0, &step, &err) == CURSOR_STEP &&
           !(step.loop && kernel->ops[step.op].pc == 0x110))
        if (step.mask == 1)
            cursor->next_access(cursor, &kernel->ops[step.op], step.mask, &access);

    struct walker walker = {kernel, kernel->blocks, cursor, 0, &err, .step = step};
    const struct trips trips = walk_trips(&walker, 4);
    assert_int_equal(trips.count, 4);
    assert_int_equal(trips.ops, 4 * 8);
    assert_int_equal(trips.period, 1);
    assert_int_equal(trips.beats, 1);
    assert_int_equal(kernel->ops[walker.step.op].pc, 0x110);

    /* Asked for more than are left, it stops at the loop's exit. */
    assert_int_equal(walk_trips(&walker, 99).count, 5);
    assert_int_equal(kernel->ops[walker.step.op].kind, OP_EXIT);
    kernel->blocks->close(block);
    kernel_free(kernel);
    trace_close(trace);
}

static void a_file_that_is_written_again_keeps_its_mode(void **state)
{
    (void)state;
    write_text("private", "old");
    assert_int_equal(chmod("private", 0700), 0); /* which no umask gives a new file */
    struct output output = {.fd = -1};
    struct error err;
    assert_ok(output_open(&output, "private", &err) && output_commit(&output, &err), err);
    output_close(&output);
    struct stat status;
    assert_int_equal(stat("private", &status), 0);
    assert_int_equal(status.st_size, 0);
    assert_int_equal(status.st_mode & 0777, 0700);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(long_warps_and_many_blocks_come_back_exactly),
        cmocka_unit_test(every_changed_byte_and_every_cut_is_refused),
        cmocka_unit_test(an_unknown_chunk_is_skipped_only_if_optional),
        cmocka_unit_test(a_cursor_skips_whole_trips_and_counts_their_waits),
        cmocka_unit_test(a_file_that_is_written_again_keeps_its_mode),
    };
    return run_in_scratch_folder(tests);
}
