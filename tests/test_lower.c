/* Lowering: the ops that PTX becomes, that it keeps every value, and how close it is to ptxas. */
#include <stdlib.h>
#include <string.h>

#include "exec/exec.h"
#include "ptx/flow.h"
#include "ptx/lower/lower.h"
#include "support/random_ptx.h"
#include "support/support.h"

/* More than the default is for hunting bugs. */
static unsigned seed_count(unsigned usual)
{
    const char *asked = getenv("GPUSIM_SEEDS");
    return asked ? (unsigned)strtoul(asked, NULL, 10) : usual;
}

static char *generate(void (*write)(FILE *, uint64_t, unsigned), uint64_t seed, unsigned length)
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    write(out, seed, length);
    fclose(out);
    return text;
}

/* The module is the program's, and goes with it in `discard`. */
static struct ptx_program *lower(const char *text, const char *name, bool optimise)
{
    static const uint64_t addresses[64];
    struct error err;
    struct ptx_module *module = ptx_parse("test.ptx", text, &err);
    assert_ok(module, err);
    const struct ptx_function *kernel = ptx_find_kernel(module, name, &err);
    assert_ok(kernel, err);
    struct ptx_program *program = ptx_link(module, kernel, addresses, &err);
    assert_ok(program && ptx_lower(program, optimise, &err), err);

    uint32_t next = 0;
    for (const struct ptx_function *routine = program->routines.items;
         routine < program->routines.items + program->routines.count; routine++) {
        for (const struct ptx_instruction *in = routine->code.items;
             in < routine->code.items + routine->code.count; next += in++->op_count)
            expect(in->first_op == next && (in->op_count || !ptx_is(in, JUMPS)),
                   "line %u has the wrong ops", in->line);
    }
    assert_int_equal(next, program->ops.count);
    for (const struct op *op = program->ops.items; op < program->ops.items + next; op++) {
        expect(!op_defect(op), "line %u, %s: %s", op->line, op->name, op_defect(op));
        assert_true(op == program->ops.items || op->pc == op[-1].pc || op->pc == op[-1].pc + 16);
    }
    assert_in_range(program->registers, 1, 255);
    return program;
}

static void discard(struct ptx_program *program)
{
    struct ptx_module *module = (struct ptx_module *)program->module;
    ptx_program_free(program);
    ptx_module_free(module);
}

static void senseless_code_gives_sound_ops(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < seed_count(200); seed++) {
        char *text = generate(write_senseless_kernel, seed, 40);
        discard(lower(text, "k", false));
        discard(lower(text, "k", true));
        free(text);
    }
}

enum { RANDOM_BYTES = RANDOM_THREADS * RANDOM_THREAD_BYTES };

static void execute(const char *text, uint64_t seed, bool optimise, uint8_t *result)
{
    static const uint64_t addresses[1];
    struct buffer buffer = {
        "buffer",
        NUMBER_INT32,
        RANDOM_BYTES / 4,
        FIRST_BUFFER_ADDRESS,
        {FILL_RANDOM, seed % 3 ? INT32_MIN : -20, seed % 3 ? INT32_MAX : 20, seed},
        NULL};
    struct plan_module module = {"random.ptx", text, "", addresses, 1};
    struct plan_launch launch = {.kernel = "k",
                                 .launch = {{1, 1, 1}, {RANDOM_THREADS, 1, 1}, {1, 1, 1}, 0, 0},
                                 .parameters = (const uint8_t *)&buffer.address,
                                 .parameter_bytes = sizeof buffer.address,
                                 .repeat = 1};
    const struct plan plan = {.input = "random",
                              .modules = {&module, 1, 1},
                              .buffers = {&buffer, 1, 1},
                              .launches = {&launch, 1, 1}};
    const struct exec_options options = {.threads = 1, .instruction_limit = 1000000};
    struct exec_outcome outcome;
    struct error err;
    struct device *device = device_create(&plan, optimise, &err);
    expect(device && memory_reset(device_memory(device), &err) &&
               device_execute(device, 0, &options, &outcome, &err),
           "seed %u, %soptimised: %s", (unsigned)seed, optimise ? "" : "not ", err.text);
    memcpy(result, memory_contents(device_memory(device), &buffer, 0, RANDOM_BYTES), RANDOM_BYTES);
    device_destroy(device);
}

static void optimising_changes_no_value(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < seed_count(300); seed++) {
        uint8_t plain[RANDOM_BYTES], optimised[RANDOM_BYTES];
        char *text = generate(write_random_kernel, seed, 10 + (unsigned)seed % 150);
        execute(text, seed, false, plain);
        execute(text, seed, true, optimised);
        for (unsigned at = 0; at < RANDOM_BYTES; at++)
            expect(plain[at] == optimised[at], "seed %u differs at byte %u of thread %u",
                   (unsigned)seed, at % RANDOM_THREAD_BYTES, at / RANDOM_THREAD_BYTES);
        free(text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(senseless_code_gives_sound_ops),
        cmocka_unit_test(optimising_changes_no_value),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
