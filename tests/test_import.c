/* Accel-Sim's files: every form, and what is wrong with broken ones. */
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "support/forms.h"
#include "support/support.h"

static void every_form_gives_the_same_kernel(void **state)
{
    (void)state;
    for (const struct text_form *form = text_forms; form < text_forms + text_form_count; form++) {
        struct bytes data = kernel_in_form(form);
        write_data("no-suffix", data.items, data.count);
        struct trace *trace = open_input("no-suffix");
        char *dump = dump_of(trace);
        assert_string_equal(dump, form_dump);
        assert_int_equal(trace->note_count, 0);

        struct error err;
        struct kernel *kernel = trace_load_kernel(trace, trace->commands.items->target, &err);
        assert_ok(kernel, err);
        assert_int_equal(kernel->launch.cluster[1], form->clusters ? 2 : 1);
        assert_int_equal(kernel->ops[1].line, form->line_numbers ? 42 : 0);
        kernel_free(kernel);
        free(dump);
        trace_close(trace);
        bytes_free(&data);
    }
}

static void a_file_that_is_cut_short_never_passes_in_silence(void **state)
{
    (void)state;
    for (const struct text_form *form = text_forms; form < text_forms + text_form_count; form++) {
        struct bytes data = kernel_in_form(form);
        for (size_t size = 0; size < data.count; size += 3) {
            struct error err;
            write_data("cut", data.items, size);
            struct trace *trace = try_open("cut", &err);
            if (!trace) {
                assert_int_equal(err.status, ST_BAD_INPUT);
                assert_contains(err.text, "cut");
            } else if (!trace->note_count) { /* only the last line's optional fields were lost */
                char *dump = dump_of(trace);
                assert_string_equal(dump, form_dump);
                free(dump);
            }
            trace_close(trace);
        }
        bytes_free(&data);
    }
}

#define HEADER(grid, block) \
    "-grid dim = " grid "\n-block dim = " block "\n-accelsim tracer version = 5\n#\n"
#define WARP(count) "#BEGIN_TB\nthread block = 0,0,0\nwarp = 0\ninsts = " #count "\n"
#define START(count) HEADER("(1,1,1)", "(32,1,1)") WARP(count)
#define NOP "0000 ffffffff 0 NOP 0 0\n"

static void a_broken_file_names_the_line_and_the_cause(void **state)
{
    (void)state;
    static const struct {
        const char *text, *message;
    } cases[] = {
        {"hello\n", "bad is not a trace"},
        {"CREATE TABLE ops (\n kernel_id INTEGER NOT NULL,\n", "bad is not a trace"},
        {"-block dim = (32,1,1)\n#\n", "bad:2: the header needs a line such as `-grid dim"},
        {HEADER("(1,1)", "(32,1,1)"), "bad:1: expected x,y,z"},
        {HEADER("(1,1,1)", "(2048,1,1)"), "the block is (2048,1,1); its x must be 1 to 1024"},
        {HEADER("(1,1,1)", "(64,32,1)"), "the limit is 1024 in all"},
        {HEADER("(1,99999,1)", "(32,1,1)"), "its y must be 1 to 65535"},
        {"-nregs = 300\n" HEADER("(1,1,1)", "(32,1,1)"), "300 registers; the limit is 255"},
        {"-accelsim tracer version = 7\n", "bad:1: expected a tracer version from 1.2 to 6"},
        {HEADER("(1,1,1)", "(32,1,1)"), "truncated: it ends after its header"},
        {START(2) NOP "#END_TB\n", "bad:10: the trace is truncated: warp 0 has 1 of its 2"},
        {START(99999999999999) NOP, "has 1 of its 99999999999999"},
        {START(1) NOP, "truncated: it ends inside a block"},
        {START(1) NOP NOP, "bad:10: expected `warp = N` or #END_TB"},
        {START(1) NOP "warp = 0\n", "warp 0 appears twice"},
        {START(1) NOP "warp = 1\n", "warp 1 is outside the block, which has 1"},
        {START(1) NOP "#END_TB\n" WARP(0) "#END_TB\n", "bad: block (0,0,0) appears twice"},
        {HEADER("(1,1,1)", "(32,1,1)") "#BEGIN_TB\nthread block = 1,0,0\n", "outside the grid"},
        {START(1) "0000 fffffzff 0 NOP 0 0\n",
         "bad:9: expected a lane mask of 8 hex digits, found 'fffffzff'"},
        {START(1) "0000 ffffffff 1 R256 MOV 0 0\n",
         "expected a register from R0 to R255, found 'R256'"},
        {START(1) "0000 00000007 1 R1 LDG 0 4 2 0x10 4\n", "expected a delta for each active lane"},
        {START(1) "0000 ffffffff 1 R1 LDG 0 4 9 0x10 4\n", "expected an address mode"},
        {START(1) "0000 ffffffff 0 BAR.SYNC 0 0 16 0\n", "its barrier number is over 15"},
        {"-grid dim = (1,1,1)\n-block dim = (32,1,1)\n#\n" WARP(1) NOP,
         "bad:8: expected block and warp numbers"},
        {"MemcpyHtoD,0x10\n", "bad:1: expected a count of bytes"},
        {"MemcpyHtoD,0x10,99999999999999999\n", "at most 1 TiB"},
        {"MemcpyHtoD,0x10,64\ngone/kernel-9.traceg\n", "bad:2: there is no file 'gone/kernel-9"},
        {"\nkernel-9.traceg\n", "bad:2: there is no file 'kernel-9.traceg'"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error err;
        write_text("bad", cases[i].text);
        expect(!try_open("bad", &err), "accepted: %s", cases[i].text);
        assert_int_equal(err.status, ST_BAD_INPUT);
        assert_contains(err.text, cases[i].message);
    }
}

static void a_folder_is_read_through_its_list(void **state)
{
    (void)state;
    mkdir("run", 0700);
    write_text("run/kernel-1-ctx_0x5.traceg.xz", START(1) NOP "#END_TB");
    write_text("run/kernelslist_ctx_0x5",
               "\xef\xbb\xbfMemcpyHtoD,0x00007f0000000000,64\r\n\r\ncudaMalloc,"
               "1\r\nMemcpyDtoH\r\nkernel-1-ctx_0x5.traceg");
    struct trace *trace = open_input("run");
    assert_int_equal(trace->commands.count, 2);
    assert_int_equal(trace->commands.items[0].address, 0x7f0000000000);
    assert_int_equal(trace->commands.items[1].instructions, 1);
    trace_close(trace);
}

static void a_list_may_name_its_kernels_by_any_path(void **state)
{
    (void)state;
    mkdir("moved", 0700);
    write_text("moved/kernel-1.traceg", START(1) NOP "#END_TB");
    write_text("gemm.traceg", START(2) NOP NOP "#END_TB");
    write_text("list", "./moved/kernel-1.traceg\n# gemm.traceg\ngemm.traceg\n");
    struct trace *trace = open_input("list");
    assert_int_equal(trace->commands.count, 2);
    assert_int_equal(trace->commands.items[0].instructions, 1);
    assert_int_equal(trace->commands.items[1].instructions, 2);
    trace_close(trace);
}

static void version_1_may_list_lanes_that_are_predicated_off(void **state)
{
    (void)state;
    char text[1024] = "-grid dim = (1,1,1)\n-block dim = (32,1,1)\n#\n" WARP(
        1) "0 0 0 0 0000 00000006 1 R1 LDG 0 4 0";
    for (unsigned lane = 0; lane < WARP_LANES; lane++)
        snprintf(text + strlen(text), 32, " 0x%x%s", 16 * lane, lane == 31 ? "\n#END_TB" : "");
    write_text("old", text);
    struct trace *trace = open_input("old");
    char *dump = dump_of(trace);
    assert_contains(dump, "global 4 B 0x10 0x20\n");
    free(dump);
    trace_close(trace);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_form_gives_the_same_kernel),
        cmocka_unit_test(a_file_that_is_cut_short_never_passes_in_silence),
        cmocka_unit_test(a_broken_file_names_the_line_and_the_cause),
        cmocka_unit_test(a_folder_is_read_through_its_list),
        cmocka_unit_test(a_list_may_name_its_kernels_by_any_path),
        cmocka_unit_test(version_1_may_list_lanes_that_are_predicated_off),
    };
    return run_in_scratch_folder(tests);
}
