/* What the importer makes of single instruction lines. */
#include <stdlib.h>
#include <string.h>

#include "support/support.h"

struct reading {
    const char *line, *dump;
};

static void check_readings(const struct reading *readings, size_t count, unsigned version)
{
    for (const struct reading *reading = readings; reading < readings + count; reading++) {
        char wanted[256];
        struct trace *trace =
            trace_of(&(struct sass_kernel){.version = version, .code = reading->line});
        char *dump = dump_of(trace);
        snprintf(wanted, sizeof wanted, " %s\n", reading->dump);
        assert_contains(dump, wanted);
        free(dump);
        trace_close(trace);
    }
}

static void wide_operands_cover_all_their_registers(void **state)
{
    (void)state;
    static const struct reading readings[] = {
        {"1 R4 DFMA 3 R6 R255 R8 0", "DFMA R4:5, R6:7, const, R8:9"},
        {"0 DSETP.GT.AND 2 R6 R8 0", "DSETP.GT.AND P0, R6:7, R8:9"},
        {"1 R2 IMAD.WIDE 3 R0 R1 R8 0", "IMAD.WIDE R2:3, R0, R1, R8:9"},
        {"1 R2 CS2R 0 0", "CS2R R2:3"},
        {"1 R2 CS2R.32 0 0", "CS2R.32 R2"},
        {"1 R2 LDC.64 0 0", "LDC.64 R2:3"},
        {"1 UR4 ULDC.64 0 0", "ULDC.64 UR4:5"},
        {"1 R2 F2F.F64.F32 1 R4 0", "F2F.F64.F32 R2:3, R4"},
        {"1 R2 F2F.F32.F64 1 R4 0", "F2F.F32.F64 R2, R4:5"},
        {"1 R2 I2F.F64 1 R4 0", "I2F.F64 R2:3, R4"},
        {"1 R2 F2I.S64 1 R4 0", "F2I.S64 R2:3, R4"},
        {"1 R8 HMMA.16816.F32 3 R0 R4 R8 0", "HMMA.16816.F32 R8:11, R0:3, R4:5, R8:11"},
        {"1 R8 HMMA.1688.F16 3 R0 R4 R8 0", "HMMA.1688.F16 R8:9, R0:1, R4, R8:9"},
        {"1 R8 HMMA.884.F32.F32.STEP2 3 R0 R4 R8 0",
         "HMMA.884.F32.F32.STEP2 R8:9, R0:1, R4:5, R8:9"},
        {"1 R8 IMMA.8816.S8.S8 3 R0 R4 R8 0", "IMMA.8816.S8.S8 R8:9, R0, R4, R8:9"},
        {"1 R8 DMMA.16x8x4 3 R0 R4 R8 0", "DMMA.16x8x4 R8:15, R0:3, R4:5, R8:15"},
        {"0 SHFL.IDX 4 R5 R6 R255 R7 0", "SHFL.IDX R5, R6, const, R7"},
        {"0 LOP3.LUT 3 R255 R4 R255 0", "LOP3.LUT P0, R4, const"},
        {"0 LOP3.LUT 3 R5 R4 R255 0", "LOP3.LUT R5, P0, R4, const"},
        {"1 R5 LOP3.LUT 2 R4 R255 0", "LOP3.LUT R5, R4, const"},
        {"1 R255 IADD3 2 R255 UR63 0", "IADD3 const, const"},
    };
    check_readings(readings, COUNT_OF(readings), 5);
}

static void access_widths_come_from_the_whole_opcode(void **state)
{
    (void)state;
    static const struct reading readings[] = {
        {"=1 1 R4 LDG.E.S8 1 R2 4 2 0x10", "LDG.E.S8 R4, R2:3  global 1 B 0x10"},
        {"=1 1 R4 LDG.E.S16 1 R2 4 2 0x10", "global 2 B 0x10"},
        {"=1 1 R4 LDG.E.LTC128B 1 R2 4 2 0x10", "global 4 B 0x10"},
        {"=1 1 R4 LDG.E.LTC128B.128 1 R2 16 2 0x10", "R4:7, R2:3  global 16 B 0x10"},
        {"=1 0 RED.E.ADD.F64.RN 2 R2 R4 4 2 0x10", "R2:3, R4:5  global 8 B 0x10"},
        {"=1 0 ATOMG.E.MAX.S64 3 R8 R2 R4 4 2 0x10", "R8:9, R2:3, R4:5  global 8 B 0x10"},
        {"=1 0 STG.E.128 3 UR4 R2 R8 16 2 0x10", "UR4, R2:3, R8:11  global 16 B 0x10"},
        {"=1 0 STS.128 2 R1 R4 16 2 0x10", "STS.128 R1, R4:7  shared 16 B 0x10"},
        {"=1 1 R4 LDSM.16.M88.4 1 R1 2 2 0x10", "R4:7, R1  shared 16 B 0x10"},
        {"=1 1 R4 LDSM.16.MT88.2 1 R1 2 2 0x10", "R4:5, R1  shared 16 B 0x10"},
    };
    check_readings(readings, COUNT_OF(readings), 5);
}

static void every_address_mode_and_window_decodes(void **state)
{
    (void)state;
#define LD "1 R4 LD.E 1 R2 4 "
    static const struct reading readings[] = {
        {"=b " LD "0 0x30 0x10 0x0000000000000020 -5", "global 4 B 0x30 0x10 0x20"},
        {"=1c " LD "1 0x100 -8", "global 4 B 0x100 0xf8 0xf0"},
        {"=b " LD "1 0x100 4", "global 4 B 0x100 0x104 0x108"},
        {"=80000011 " LD "2 0x100 -64 4294967296 7", "global 4 B 0x100 0xc0 0x1000000c0"},
        {"=0 " LD "1 0x0 0", "00000000 LD.E R4, R2:3"},
        {"=0 " LD "0", "00000000 LD.E R4, R2:3"},
        /* The local window lies below the shared one, as in real traces. */
        {"=3 " LD "1 0x7f0002000200 4", "shared 4 B 0x200 0x204"},
        {"=3 " LD "1 0x7f0000fffbd0 0", "local 4 B 0xfffbd0 0xfffbd0"},
        {"=1 " LD "2 0x7f0001000000", "global 4 B 0x7f0001000000"},
        {"=1 " LD "2 0x7f0003000000", "global 4 B 0x7f0003000000"},
        {"=1 1 R4 LDS 1 R2 4 2 0x7f0002000200", "shared 4 B 0x200"},
        {"=1 " LD "2 0x40\n@0 =1 " LD "2 0x7f0002000040", "shared 4 B 0x40"},
    };
    check_readings(readings, COUNT_OF(readings), 5);
}

static void version_6_fields_and_hopper_opcodes_are_read(void **state)
{
    (void)state;
    const struct sass_kernel kernel = {
        .version = 6,
        .code = "1 R4 BAR.SYNC 0 0 32 0 Val 1 00000003\n"
                "=1 0 UTMALDG.2D 0 128 0x400 1 0x3 4096 0 4 0x7f00 2 128 0 0 NoVal\n"
                "@0 0 REPLAY_START 0 0 0 0\n"
                "=1 0 SYNCS.PHASECHK.TRANS64.TRYWAIT 2 UR4 R3 8 2 0x400 0 0 Val 1 0 1 80000000\n"
                "@0 0 REPLAY_END 0 0 0 0\n"
                "3*1 R1 FROB.X 2 P1 UP2 0 0 0 NoVal\n1 R1 TWIDDLE 0 0\n"};
    struct trace *trace = trace_of(&kernel);
    struct error err;
    struct kernel *loaded = trace_load_kernel(trace, trace->commands.items->target, &err);
    assert_ok(loaded, err);
    assert_int_equal(loaded->ops[0].arg[0], 3);
    assert_int_equal(loaded->ops[0].arg[1], 32);
    kernel_free(loaded);

    assert_int_equal(trace->note_count, 1);
    assert_contains(trace->notes[0], "unknown opcode run as plain ALU ops: 4 (FROB 3, TWIDDLE 1)");
    struct outcome *outcome = run(trace, "toy");
    assert_metric(outcome, "warp_instructions", 9);
    outcome_free(outcome);
    trace_close(trace);
}

static void bulk_copies_and_mbarrier_ops_are_read(void **state)
{
    (void)state;
#define END " 0 0 NoVal"
#define SYNCS(opcode, value) "=3 0 SYNCS." opcode " 2 UR4 R3 8 1 0x1000400 0 0 0 Val 1 0 1 " value
    static const struct reading readings[] = {
        /* Transfers come in any order, and those out of bounds are counted but not listed. */
        {"0 UTMALDG.3D 0 32 0x1000400 1 0x3 256 0 3 8 0x20 0x0 0x100 0x120 0x1000 0x1020 0x1100 "
         "0x1120" END,
         "load 256 B: 64 B at 0x0 x 2 every 256 x 2 every 4096, mbarrier 0x400, multicast 0x3"},
        {"0 UTMALDG.2D 0 32 0x400 0 128 64 4 0x7f00 4 512" END,
         "load 128 B: 32 B at 0x7f00 x 2 every 512, mbarrier 0x400"},
        {"0 UTMALDG.2D 0 32 0x400 0 64 64 4 0x0 2" END, "load 64 B: 0 B at 0x0, mbarrier 0x400"},
        {"0 UTMALDG.4D.IM2COL 0 32 0x400 0 96 0 4 0x0 3 64 128" END,
         "load 64 B: 32 B at 0x0 x 2 every 64, mbarrier 0x400\n    0000 ffffffff UTMALDG.4D.IM2COL "
         " load 32 B: 32 B at 0xc0, mbarrier 0x400"},
        {"0 UBLKCP.G.S 0 16 0x0 0 48 0 4 0x80 3 16 16" END, "store 48 B: 48 B at 0x80"},
        {"0 UBLKRED.G.S.ADD 0 16 0x0 0 16 0 3 1 0x80" END, "reduce 16 B: 16 B at 0x80"},
        {"0 UBLKPF.L2 0 16 0x0 0 16 0 3 1 0x80" END, "prefetch 16 B: 16 B at 0x80"},
        {"0 UBLKCP.S.S 0 16 0x1000400 0 16 0 3 1 0x80" END,
         "shared copy 16 B: 0 B at 0x0, mbarrier 0x2000400"},
        {SYNCS("EXCH.64", "7ff80000001ffe00"), "shared 8 B 0x400 0x400, value 256"},
        {SYNCS("ARRIVE.TRANS64.ART0", "5"), "0x400 0x400, value 10"},
        {SYNCS("ARRIVE.TRANS64.RED.A1T0", "0"), "0x2000400 0x2000400, value 2"},
        {SYNCS("ARRIVE.TRANS64", "100"), "value 512\n    0000 00000003 SYNCS.ARRIVE.TRANS64 UR4, "
                                         "R3  shared 8 B 0x400 0x400, value 2"},
        {SYNCS("PHASECHK.TRANS64", "80000000"), "P0, UR4, R3  shared 8 B 0x400 0x400, value 1"},
        /* Only an instruction that can reach another block keeps the rank in its address. */
        {"=1 1 R4 LD.E 1 R2 4 2 0x7f0103000040", "shared 4 B 0x4000040"},
        {"=1 1 R4 LDS 1 R2 4 2 0x3000040", "shared 4 B 0x40"},
        {"1 R24 HGMMA.64x8x16.F32 3 R4 UR4 R24 0 0", "R24, R4:7, UR4, R24"},
    };
    check_readings(readings, COUNT_OF(readings), 6);
}

static void one_pc_may_name_several_instructions(void **state)
{
    (void)state;
    const struct sass_kernel kernel = {
        .code = "1 R1 MOV 0 0\n0 CALL.REL 0 0\n@0 1 R1 MOV32I 0 0\n0 RET 0 0\n@20 0 EXIT 0 0"};
    struct trace *trace = trace_of(&kernel);
    char *dump = dump_of(trace);
    assert_contains(dump, "0000 ffffffff MOV R1\n    0010 ffffffff CALL.REL\n    0000 ffffffff "
                          "MOV32I R1\n    0010 ffffffff RET\n");
    free(dump);
    trace_close(trace);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(wide_operands_cover_all_their_registers),
        cmocka_unit_test(access_widths_come_from_the_whole_opcode),
        cmocka_unit_test(every_address_mode_and_window_decodes),
        cmocka_unit_test(version_6_fields_and_hopper_opcodes_are_read),
        cmocka_unit_test(bulk_copies_and_mbarrier_ops_are_read),
        cmocka_unit_test(one_pc_may_name_several_instructions),
    };
    return run_in_scratch_folder(tests);
}
