/* Kernels that would take the host's time or memory without bound are stopped, with a reason. */
#include "support/ptx.h"

static void assert_stopped(struct ptx_test test, enum status status, const char *reason)
{
    struct error err = {0};
    assert_false(try_ptx(&test, &err));
    assert_contains(err.text, reason);
    assert_int_equal(err.status, status);
}

static void assert_refused(const char *body, const char *reason)
{
    assert_stopped((struct ptx_test){.body = body}, ST_BAD_INPUT, reason);
}

static void the_parser_has_limits(void **state)
{
    (void)state;
    struct source brackets = {.length = 0}, braces = {.length = 0};
    emit(&brackets, "mov.b32 %%thread, ");
    for (unsigned i = 0; i < 100; i++) {
        emit(&brackets, "-(");
        emit(&braces, "{");
    }
    assert_refused(brackets.text, "an expression is nested over 64 deep");
    assert_refused(braces.text, "braces are nested over 64 deep");
    assert_refused("mov.b32 %thread, 1 / (2 - 2);", "divided by zero");
    assert_refused(".global .b8 a[2][2] = {{1}, {2}};", "needs all of them");
    assert_refused(".global .b8 a[200000000] = {1}, b[200000000] = {1};", "at most 256 MiB in all");
}

static void loops_nest_only_so_deep(void **state)
{
    (void)state;
    for (unsigned depth = 254; depth <= 255; depth++) {
        struct source body = {.length = 0};
        emit(&body, ".reg .pred %%p; setp.ne.u32 %%p, %%thread, 0;\n");
        for (unsigned i = 0; i < depth; i++)
            emit(&body, "L%u:\n", i);
        for (unsigned i = depth; i--;)
            emit(&body, "@%%p bra L%u;\n", i);
        if (depth == 254)
            run_ptx(&(struct ptx_test){.body = body.text});
        else
            assert_refused(body.text, "the loops of test are nested over 254 deep");
    }
}

static void a_cluster_must_fit_the_host(void **state)
{
    (void)state;
    assert_stopped((struct ptx_test){".local .b8 a[524288]; st.local.b32 [a], 1;", .blocks = 8,
                                     .threads = 1024, .cluster = 8},
                   ST_BAD_INPUT, "needs over 2 GiB");
}

static void recursion_saves_only_so_many_registers(void **state)
{
    (void)state;
    struct source function = {.length = 0};
    emit(&function, ".func f() { .reg .b32 r<256>;\n");
    for (unsigned i = 0; i < 256; i++)
        emit(&function, "mov.u32 r%u, %%clock;\n", i);
    emit(&function, "call f;\n");
    for (unsigned i = 0; i < 256; i++)
        emit(&function, "st.shared.u32 [r%u], 0;\n", i);
    emit(&function, "}\n");
    assert_stopped((struct ptx_test){"call f;", .functions = function.text}, ST_FAULT,
                   "its stack overflows, 130 calls deep");
}

/* Each loop would end well within the limit, if its slow instruction counted as one. */
static void slow_instructions_count_for_more(void **state)
{
    (void)state;
    static const char *const steps[] = {
        "call large;",
        "cp.reduce.async.bulk.global.shared::cta.bulk_group.add.u32 [%buffer0], [%tile], 4096;",
        "call vprintf, (format, %buffer0);"};
    struct source functions = {.length = 0};
    emit(&functions, ".func large() { .local .b8 a[131072]; st.local.b32 [a], 1; }\n"
                     ".extern .func vprintf(.param .b64 a, .param .b64 b);\n"
                     ".global .b8 format[2048] = {");
    for (unsigned i = 0; i < 500; i++)
        emit(&functions, "37, 46, 48, 100, "); /* %.0d, which prints nothing for 0 */
    emit(&functions, "0};\n");
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        struct source body = {.length = 0};
        uint8_t zeros[4096] = {0};
        emit(&body,
             ".reg .pred %%p; AGAIN: %s\n"
             "add.u32 %%thread, %%thread, 1; setp.lt.u32 %%p, %%thread, 500; @%%p bra AGAIN;",
             steps[i]);
        assert_stopped((struct ptx_test){body.text, .functions = functions.text,
                                         .buffers = {{zeros, sizeof zeros}}},
                       ST_FAULT, "passed the limit of 100000 instructions");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_parser_has_limits),
        cmocka_unit_test(loops_nest_only_so_deep),
        cmocka_unit_test(a_cluster_must_fit_the_host),
        cmocka_unit_test(recursion_saves_only_so_many_registers),
        cmocka_unit_test(slow_instructions_count_for_more),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
