/* libgpusim through its public header. test_package.py uses it from outside the tree. */
#include <gpusim.h>
#include <locale.h>
#include <math.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/team.h"
#include "support/support.h"

#define TRACE "test_library.bin"
#define PLUGIN "test_library_plugin.c"
#define BUILT "test_library_plugin.so"

static int begin(void **state)
{
    *state = gpusim_create();
    return (int)gpusim_load_config(*state, "toy");
}

static int end(void **state)
{
    gpusim_destroy(*state);
    unlink(TRACE);
    unlink(PLUGIN);
    return 0;
}

static void refused(struct gpusim *sim, enum gpusim_status status, const char *message)
{
    assert_int_equal(status, GPUSIM_BAD_INPUT);
    assert_contains(gpusim_error(sim), message);
}

/* One warp, with `count` FFMAs that each need the last. */
static struct gpusim_trace *chain(struct gpusim *sim, int count)
{
    struct gpusim_trace *trace;
    assert_int_equal(gpusim_trace_begin(sim, TRACE, &trace), GPUSIM_OK);
    gpusim_trace_kernel(trace, "chain", &(struct gpusim_launch){.block = {32}, .registers = 8});
    gpusim_trace_block(trace, 0);
    const struct gpusim_op fma = {"fp32", .flops = 2, .writes = {{1, 1}}, .reads = {{1, 1}}};
    for (int i = 0; i < count; i++) {
        uint32_t number;
        gpusim_trace_op(trace, &fma, &number);
        gpusim_trace_execute(trace, 0, number, UINT32_MAX, NULL);
    }
    return trace;
}

static double chain_metric(struct gpusim *sim, int count, const char *name)
{
    struct gpusim_result *result;
    assert_int_equal(gpusim_trace_finish(chain(sim, count)), GPUSIM_OK);
    assert_int_equal(gpusim_run(sim, TRACE, &result), GPUSIM_OK);
    const double value = gpusim_kernel_metric(result, 0, name);
    assert_string_equal(gpusim_kernel_name(result, 0), "chain");
    gpusim_result_free(result);
    return value;
}

static void a_written_trace_takes_the_cycles_worked_out_by_hand(void **state)
{
    assert_int_equal(gpusim_set(*state, "fp32.latency", "7"), GPUSIM_OK);
    assert_int_equal(chain_metric(*state, 110, "cycles") - chain_metric(*state, 10, "cycles"), 700);
    assert_int_equal(chain_metric(*state, 10, "flops"), 10 * 32 * 2);
}

static void a_mistake_in_a_trace_sticks_and_leaves_no_file(void **state)
{
    static const struct {
        struct gpusim_op op;
        uint32_t warp, number;
        uint64_t block;
        const char *message;
    } mistakes[] = {
        {{.kind = "fp23"}, .message = "did you mean"},
        {{.kind = "load"}, .message = "address space"},
        {{"load", .space = "global", .width = 260}, .message = "over 255"},
        {{"load", .space = "global", .width = 4}, .number = 1, .message = "needs addresses"},
        {{"poll", .space = "global", .width = 4}, .message = "more than addresses"},
        {{"int", .reads = {{335, 2}}}, .message = "register"},
        {{.kind = "exit"}, .warp = 1, .message = "warp 1"},
        {{.kind = "exit"}, .number = 2, .message = "op 2"},
        {{.kind = "exit"}, .block = 1, .message = "outside a grid"},
        {{.kind = "exit"}, .message = "appears twice"},
    };
    for (size_t i = 0; i < COUNT_OF(mistakes); i++) {
        struct gpusim_trace *trace = chain(*state, 1);
        gpusim_trace_op(trace, &mistakes[i].op, NULL);
        gpusim_trace_execute(trace, mistakes[i].warp, mistakes[i].number, 1, NULL);
        gpusim_trace_block(trace, mistakes[i].block);
        refused(*state, gpusim_trace_finish(trace), mistakes[i].message);
        assert_int_equal(access(TRACE, F_OK), -1);
    }
}

static void a_refused_setting_changes_nothing(void **state)
{
    struct gpusim *sim = *state;
    assert_int_equal(gpusim_set(sim, "l2.size", "1mib"), GPUSIM_OK);
    refused(sim, gpusim_set(sim, "l2.size", "1 GHz"), "l2.size");
    refused(sim, gpusim_set(sim, "sm.scheduler", "best"), "gto");
    refused(sim, gpusim_load_config(sim, "h101"), "h100");
    refused(sim, gpusim_option(sim, "mode", "quick"), "exact");
    refused(sim, gpusim_option(sim, "threads", "0"), "all");
    assert_string_equal(gpusim_get(sim, "l2.size"), "1 MiB");
    assert_null(gpusim_get(sim, "cpu.cores"));

    assert_int_equal(gpusim_load_config(sim, "epyc-7763"), GPUSIM_OK);
    for (int i = 0; i < 20; i++)
        assert_int_equal(gpusim_set(sim, "cpu.clock", "2GHz"), GPUSIM_OK);
    refused(sim, gpusim_set(sim, "sm.clock", "1GHz"), "cpu.clock");
}

static void a_result_outlives_its_config(void **state)
{
    struct gpusim_result *result;
    const char *json;
    refused(*state, gpusim_run(*state, "strem", &result), "stream");
    assert_null(result);
    assert_int_equal(gpusim_run(*state, "stream:elements=999", &result), GPUSIM_OK);
    const double share = gpusim_metric(result, "hbm_utilization");
    assert_int_equal(gpusim_load_config(*state, "h100"), GPUSIM_OK);
    assert_true(share > 0 && gpusim_metric(result, "hbm_utilization") == share);
    assert_true(isnan(gpusim_metric(result, "tokens_per_s")) != 0);
    assert_true(isnan(gpusim_kernel_metric(result, gpusim_kernel_count(result), "cycles")) != 0);

    int64_t run = 0;
    unlink("test_library.db");
    assert_int_equal(gpusim_store(result, "test_library.db", &run), GPUSIM_OK);
    unlink("test_library.db");
    assert_int_equal(run, 1);
    assert_int_equal(gpusim_json(result, &json), GPUSIM_OK);
    assert_contains(json, gpusim_verdict(result));
    size_t count = 0;
    for (const char *name; (name = gpusim_metric_name(result, count)); count++) {
        assert_contains(json, name);
        assert_true(!isnan(gpusim_metric(result, name)));
    }
    assert_in_range(count, 50, 1000);
    gpusim_result_free(result);
}

/* A scheduler that adds p.step to p.sum for each instruction. */
static void write_plugin(int preset)
{
    FILE *file = fopen(PLUGIN, "w");
    assert_non_null(file);
    fprintf(
        file,
        "#include <gpusim_plugin.h>\n"
        "static unsigned pick(struct gpusim_context *self, const struct gpusim_subcore *core)\n"
        "{ self->counters[0] += self->params[0]; return gpusim_first(core->ready); }\n"
        "GPUSIM_PLUGIN(p, GPUSIM_WARP_SCHEDULER, .help = \"\", .pick_warp = pick,\n"
        "    .params = (const struct gpusim_param[]){{\"step\", .preset = %d, .most = 9}, {0}},\n"
        "    .counters = (const struct gpusim_counter[]){{\"sum\"}, {0}});\n",
        preset);
    fclose(file);
}

static void a_rebuilt_plugin_loads_while_another_simulator_has_the_old_one(void **state)
{
    (void)state;
    struct gpusim *sims[2] = {gpusim_create(), gpusim_create()};
    for (int i = 0; i < 2; i++) {
        write_plugin(i + 1);
        /* NOLINTNEXTLINE(cert-env33-c) */
        assert_int_equal(system("cc -shared -fPIC -I'" HEADERS "' " PLUGIN " -o " BUILT), 0);
        assert_int_equal(gpusim_load_plugin(sims[i], BUILT), GPUSIM_OK);
        assert_int_equal(gpusim_load_config(sims[i], "toy"), GPUSIM_OK);
        unlink(BUILT);
    }
    assert_string_equal(gpusim_get(sims[0], "p.step"), "1");
    assert_string_equal(gpusim_get(sims[1], "p.step"), "2");
    gpusim_destroy(sims[0]);
    gpusim_destroy(sims[1]);
}

static void a_plugin_has_its_keys_and_counters(void **state)
{
    write_plugin(1);
    refused(*state, gpusim_load_plugin(*state, PLUGIN), "before any config");
    gpusim_destroy(*state);
    struct gpusim *sim = *state = gpusim_create();
    assert_int_equal(gpusim_load_plugin(sim, PLUGIN), GPUSIM_OK);
    assert_int_equal(gpusim_load_config(sim, "toy"), GPUSIM_OK);
    assert_string_equal(gpusim_get(sim, "p.step"), "1");
    refused(sim, gpusim_set(sim, "p.step", "10"), "0 to 9");
    assert_int_equal(gpusim_set(sim, "p.step", "3"), GPUSIM_OK);
    assert_int_equal(gpusim_set(sim, "sm.scheduler", "p"), GPUSIM_OK);
    assert_int_equal(chain_metric(sim, 10, "p.sum"), 30);

    struct gpusim_result *result;
    assert_int_equal(gpusim_run(sim, TRACE, &result), GPUSIM_OK);
    assert_int_equal(gpusim_metric(result, "p.sum"), 30);
    size_t count = 0;
    while (gpusim_metric_name(result, count))
        count++;
    assert_string_equal(gpusim_metric_name(result, count - 1), "p.sum");
    gpusim_result_free(result);
}

static int stop(void *context, const char *activity, double share)
{
    (void)context, (void)activity, (void)share;
    return 1;
}

static void a_run_can_be_stopped(void **state)
{
    struct gpusim_result *result;
    gpusim_on_progress(*state, stop, NULL);
    assert_int_equal(gpusim_run(*state, "stream", &result), GPUSIM_STOPPED);
    assert_null(result);
}

static void note_locale(void *context, unsigned thread)
{
    _Atomic(locale_t) *seen = context;
    if (thread)
        *seen = uselocale((locale_t)0);
    while (!*seen)
        sched_yield();
}

/* The library runs in the C locale, as its caller's may write 1.5 as 1,5. So must its threads. */
static void host_threads_take_the_librarys_locale(void **state)
{
    (void)state;
    const locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0), callers = uselocale(plain);
    _Atomic(locale_t) seen = (locale_t)0;
    struct error err;
    struct team *team = team_create(2, note_locale, &seen, &err);
    assert_non_null(team);
    team_run(team);
    team_destroy(team);
    uselocale(callers);
    assert_true(seen == plain);
    freelocale(plain);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_written_trace_takes_the_cycles_worked_out_by_hand, begin,
                                        end),
        cmocka_unit_test_setup_teardown(a_mistake_in_a_trace_sticks_and_leaves_no_file, begin, end),
        cmocka_unit_test_setup_teardown(a_refused_setting_changes_nothing, begin, end),
        cmocka_unit_test_setup_teardown(a_result_outlives_its_config, begin, end),
        cmocka_unit_test_setup_teardown(a_plugin_has_its_keys_and_counters, begin, end),
        cmocka_unit_test_setup_teardown(
            a_rebuilt_plugin_loads_while_another_simulator_has_the_old_one, begin, end),
        cmocka_unit_test_setup_teardown(a_run_can_be_stopped, begin, end),
        cmocka_unit_test(host_threads_take_the_librarys_locale),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
