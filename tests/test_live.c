/* A run whose commands arrive one by one: its values, its times, its repeats and its trace. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "live/live.h"
#include "support/support.h"

#define SMALL "h100 sm.count=4"

#define KERNEL(name, body)                                                              \
    ".entry " name "(.param .u64 to, .param .u64 from, .param .u32 k) {\n"              \
    ".reg .u32 %i, %n, %t, %k, %v; .reg .u64 %to, %from, %at;\n"                        \
    "ld.param.u64 %to, [to]; ld.param.u64 %from, [from]; ld.param.u32 %k, [k];\n"       \
    "mov.u32 %i, %ctaid.x; mov.u32 %n, %ntid.x; mov.u32 %t, %tid.x;\n"                  \
    "mad.lo.u32 %i, %i, %n, %t; mul.wide.u32 %at, %i, 4; add.u64 %to, %to, %at;\n" body \
    "st.global.u32 [%to], %v; ret; }\n"
#define LOAD "add.u64 %at, %from, %at; ld.global.u32 %v, [%at];\n"

/* clang-format off */
static const char ptx[] = ".version 7.0\n.target sm_80\n.address_size 64\n"
    ".global .u32 counter = 7;\n"
    KERNEL("add", LOAD "add.u32 %v, %v, %k;\n")
    KERNEL("stride", "mul.lo.u32 %i, %i, %k; mul.wide.u32 %at, %i, 4;\n" LOAD)
    KERNEL("gather", LOAD "mul.wide.u32 %at, %v, 4;\n" LOAD)
    KERNEL("count", "atom.global.add.u32 %v, [counter], %k;\n")
    KERNEL("stop", "mov.u32 %v, 0; trap;\n");
/* clang-format on */

enum { BLOCK = 128, BLOCKS = 8, COUNT = BLOCK * BLOCKS, BYTES = 4 * COUNT };

static const struct live_stream FIRST = {0, 0}, SECOND = {0, 1};

struct program {
    struct config config;
    struct live *live;
    uint32_t module;
    struct result result;
    enum live_failure failure;
    struct error err;
};

static struct program *start(const char *settings, struct live_options options)
{
    struct program *p = calloc(1, sizeof *p);
    expect(p, "out of memory");
    assert_ok(load_settings(&p->config, settings, &p->err), p->err);
    options.config = &p->config;
    options.input = "program";
    options.trace_path = "trace.bin";
    options.engine.threads = (unsigned)max_u64(options.engine.threads, 1);
    result_init(&p->result, &p->config, "program");
    assert_ok((p->live = live_create(&options, &p->err)) &&
                  live_add_module(p->live, "test.ptx", ptx, &p->module, &p->err),
              p->err);
    return p;
}

static struct program *start_sampled(const char *settings)
{
    return start(settings, (struct live_options){.engine.sampling = SAMPLE_IF_LONG});
}

static const struct result *finish(struct program *p)
{
    assert_ok(live_finish(p->live, &p->result, &p->err), p->err);
    return &p->result;
}

static void end(struct program *p)
{
    live_destroy(p->live);
    result_free(&p->result);
    free(p);
}

static uint64_t allocate(struct program *p, uint32_t device, uint64_t bytes)
{
    uint64_t address;
    assert_ok(live_allocate(p->live, device, bytes, &address, &p->err), p->err);
    return address;
}

static uint32_t *words(struct program *p, uint64_t address)
{
    uint8_t *bytes = live_bytes(p->live, address, 4);
    expect(bytes, "no memory there");
    return (uint32_t *)bytes;
}

static bool try_launch(struct program *p, struct live_stream stream, const char *name, uint64_t to,
                       uint64_t from, uint32_t k, struct live_launch shape)
{
    const uint64_t parameters[] = {to, from, k};
    assert_ok((shape.kernel = live_kernel(p->live, p->module, name, &p->err)), p->err);
    shape.parameters = (const uint8_t *)parameters;
    return live_launch(p->live, stream, &shape, &p->failure, &p->err);
}

static const struct live_launch USUAL = {.grid = {BLOCKS, 1, 1}, .block = {BLOCK, 1, 1}};

static void launch(struct program *p, struct live_stream stream, const char *name, uint64_t to,
                   uint64_t from, uint32_t k)
{
    assert_ok(try_launch(p, stream, name, to, from, k, USUAL), p->err);
}

static void transfer(struct program *p, struct live_stream stream, struct live_transfer what)
{
    assert_ok(live_transfer(p->live, stream, &what, &p->err), p->err);
}

static double seconds_at(struct program *p, struct live_mark mark)
{
    sim_time time;
    assert_ok(live_time_of(p->live, mark, &time, &p->err), p->err);
    return (double)time / FS_PER_SECOND;
}

static double seconds(struct program *p, struct live_stream stream)
{
    return seconds_at(p, live_mark(p->live, stream));
}

static void expect_near(double got, double wanted, double tolerance)
{
    expect(fabs(got / wanted - 1) <= tolerance, "%g is not within %g of %g", got, tolerance,
           wanted);
}

static void expect_same_replay(struct program *p, const char *settings, enum sampling sampling)
{
    struct trace *trace = open_input("trace.bin");
    struct outcome *again =
        try_run(trace, settings, (struct engine_options){1, .sampling = sampling});
    assert_ok(again->ok, again->err);
    assert_int_equal(again->result.total.time, p->result.total.time);
    assert_int_equal(again->result.total.copy_time, p->result.total.copy_time);
    assert_int_equal(again->result.total.counters.l2_lookups, p->result.total.counters.l2_lookups);
    assert_string_equal(again->result.input_hash, p->result.input_hash);
    outcome_free(again);
    trace_close(trace);
}

static void allocations_come_and_go(void **state)
{
    (void)state;
    struct program *p =
        start(SMALL " hbm.capacity=1MiB", (struct live_options){.engine.threads = 2});
    const uint64_t a = allocate(p, 0, BYTES), b = allocate(p, 0, BYTES);
    uint64_t none;
    assert_false(live_allocate(p->live, 0, 1 << 20, &none, &p->err));
    assert_contains(p->err.text, "hbm.capacity");
    uint32_t *host = calloc(COUNT, 4);
    expect(host, "out of memory");
    assert_ok(live_map(p->live, 0, LIVE_END_ADDRESS, BYTES, host, &p->err), p->err);
    assert_false(live_map(p->live, 0, LIVE_END_ADDRESS, 1, host, &p->err));
    assert_int_equal(live_memory_used(p->live, 0), 2 * BYTES);
    words(p, a)[COUNT - 1] = 5;
    launch(p, FIRST, "add", b, a, 1);
    assert_false(live_free(p->live, a + 4));
    assert_true(live_free(p->live, a));
    assert_false(live_free(p->live, a));
    assert_null(live_bytes(p->live, b + 1, BYTES));
    launch(p, FIRST, "add", LIVE_END_ADDRESS, b, 10);
    assert_int_equal(host[0], 11);
    assert_int_equal(host[COUNT - 1], 16);
    assert_false(try_launch(p, FIRST, "add", b, a, 1, USUAL));
    assert_int_equal(p->failure, LIVE_ILLEGAL_ADDRESS);
    assert_int_equal(finish(p)->total.kernels, 2); /* the first is timed after its input is gone */
    end(p);
    free(host);
}

static void each_device_has_its_own_variables(void **state)
{
    (void)state;
    struct program *p = start("dgx-h100 sm.count=4", (struct live_options){.no_timing = true});
    const uint64_t out = allocate(p, 0, BYTES);
    struct live_allocation counters[2];
    launch(p, (struct live_stream){1, 0}, "count", out, 0, 2);
    for (uint32_t device = 0; device < 2; device++)
        assert_ok(live_variable(p->live, p->module, device, "counter", &counters[device], &p->err),
                  p->err);
    assert_int_equal(*words(p, counters[0].address), 7);
    assert_int_equal(*words(p, counters[1].address), 7 + 2 * COUNT);
    assert_false(live_free(p->live, counters[0].address));
    live_reset_module(p->live, p->module, 1);
    assert_int_equal(*words(p, counters[1].address), 7);
    assert_non_null(live_bytes(p->live, out, BYTES));
    assert_int_equal(finish(p)->kernels.count, 0);
    end(p);
}

static void a_failed_launch_says_why(void **state)
{
    (void)state;
    struct program *p = start_sampled(SMALL);
    const uint64_t a = allocate(p, 0, BYTES + 8);
    const struct {
        const char *kernel;
        uint64_t from;
        struct live_launch shape;
        enum live_failure why;
    } cases[] = {
        {"add", a + 2, USUAL, LIVE_MISALIGNED_ADDRESS},
        {"gather", 0, USUAL, LIVE_ILLEGAL_ADDRESS},
        {"stop", a, USUAL, LIVE_TRAP},
        {"add", a, {.grid = {1, 1, 1}, .block = {2048, 1, 1}}, LIVE_BAD_SHAPE},
        {"add", a, {NULL, {3, 1, 1}, {32, 1, 1}, .cluster = {2, 1, 1}}, LIVE_BAD_CLUSTER},
        {"add",
         a,
         {NULL, {1, 1, 1}, {32, 1, 1}, .dynamic_shared_bytes = UINT32_MAX},
         LIVE_TOO_MUCH_SHARED},
        {"add", a, {NULL, {999, 1, 1}, {1, 1, 1}, .is_cooperative = true}, LIVE_NOT_CORESIDENT},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_false(try_launch(p, FIRST, cases[i].kernel, a, cases[i].from, 1, cases[i].shape));
        assert_int_equal(p->failure, cases[i].why);
    }
    launch(p, FIRST, "gather", a, allocate(p, 0, BYTES), 0);
    assert_int_equal(finish(p)->total.kernels, 1);
    end(p);
}

static void copies_take_their_links_time_and_overlap(void **state)
{
    (void)state;
    enum { LONG = 4 << 20 };
    struct program *p = start(SMALL, (struct live_options){0});
    const uint64_t a = allocate(p, 0, LONG), b = allocate(p, 0, LONG);
    const double each = LONG / p->config.pcie_bandwidth;
    const struct live_transfer in = {LIVE_COPY_IN, a, .bytes = LONG},
                               out = {LIVE_COPY_OUT, .from = b, .bytes = LONG};
    transfer(p, FIRST, in);
    transfer(p, SECOND, out);
    expect_near(seconds(p, FIRST), each, 0.05);
    expect_near(seconds(p, SECOND), each, 0.05);

    transfer(p, FIRST, in);
    assert_ok(live_wait(p->live, SECOND, live_mark(p->live, FIRST), &p->err), p->err);
    const struct live_mark waited = live_mark(p->live, SECOND);
    transfer(p, SECOND, out);
    expect_near(seconds_at(p, waited), 2 * each, 0.05);

    /* The host has waited for only the first, so this starts beside the second and ends first. */
    launch(p, FIRST, "add", a, a, 1);
    expect_near(seconds(p, FIRST), 2 * each, 0.08);
    assert_ok(live_synchronise_device(p->live, 0, &p->err), p->err);
    expect_near(seconds(p, FIRST), 3 * each, 0.05);
    assert_false(finish(p)->sampled.is_sampled);
    expect_same_replay(p, SMALL, SAMPLE_NEVER);
    end(p);
}

static void copies_in_a_device_take_hbms_time(void **state)
{
    (void)state;
    enum { LONG = 8 << 20 };
    struct program *p = start_sampled("h100 sm.count=16 l2.size=640KiB hbm.bandwidth=200GB/s");
    const uint64_t a = allocate(p, 0, LONG), b = allocate(p, 0, LONG);
    transfer(p, FIRST, (struct live_transfer){LIVE_COPY_DEVICE, a, b, LONG});
    const double copied = seconds(p, FIRST);
    transfer(p, FIRST, (struct live_transfer){LIVE_SET, b, .bytes = LONG});
    const double set = seconds(p, FIRST) - copied, peak = p->config.hbm_bandwidth;
    /* What L2 still holds at the end has not been written back. */
    const double held = (double)p->config.l2_size;
    expect(copied > (2.0 * LONG - held) / peak && copied < 2.0 * LONG / (0.75 * peak), "%g s",
           copied);
    expect(set > (LONG - held) / peak && set < LONG / (0.75 * peak), "%g s", set);
    end(p);
}

/* Two buffers change places, two kernels alternate, and one argument counts the steps. */
static struct program *loop(enum sampling sampling, uint32_t steps)
{
    struct program *p = start(SMALL, (struct live_options){.engine = {2, .sampling = sampling}});
    const uint64_t buffers[] = {allocate(p, 0, BYTES), allocate(p, 0, BYTES)};
    const uint64_t zeros = allocate(p, 0, BYTES), out = allocate(p, 0, BYTES);
    for (uint32_t step = 0; step < steps; step++) {
        launch(p, FIRST, "add", buffers[step % 2], buffers[1 - step % 2], step);
        launch(p, FIRST, "gather", out, zeros, step);
        if (step % 16 == 0)
            seconds(p, FIRST);
    }
    assert_int_equal(*words(p, buffers[(steps - 1) % 2]), steps * (steps - 1) / 2);
    assert_int_equal(finish(p)->total.kernels, 2 * steps);
    double calls = 0;
    for (size_t i = 0; i < p->result.kernels.count; i++)
        calls += kernel_calls(&p->result.kernels.items[i].kernel);
    assert_int_equal(calls, 2 * steps);
    return p;
}

static void a_loop_is_timed_until_it_settles(void **state)
{
    (void)state;
    enum { STEPS = 200 };
    struct program *exact = loop(SAMPLE_NEVER, STEPS), *quick = loop(SAMPLE_IF_LONG, STEPS);
    assert_false(exact->result.sampled.is_sampled);
    assert_true(quick->result.sampled.is_sampled);
    assert_true(quick->result.sampled.share < 0.1);
    assert_true(exact->result.kernels.count < STEPS / 2 && quick->result.kernels.count < 40);
    expect_near((double)quick->result.total.time, (double)exact->result.total.time, 0.01);
    assert_int_equal(quick->result.total.ops.states[STATE_selected],
                     exact->result.total.ops.states[STATE_selected]);
    struct bytes file = read_data("trace.bin");
    assert_true(file.count < 4096);
    bytes_free(&file);
    expect_same_replay(quick, SMALL, SAMPLE_IF_LONG);
    end(exact);
    end(quick);
}

static uint64_t last_sectors(struct program *p)
{
    const struct result *result = finish(p);
    return result->kernels.items[result->kernels.count - 1].kernel.stats.counters.l1_load_sectors;
}

/* After `before` launches, an argument changes that steers, or else the data of one late block. */
static uint64_t sectors_after_change(const char *kernel, unsigned before)
{
    struct program *p =
        start(SMALL, (struct live_options){.engine = {2, .sampling = SAMPLE_ALWAYS}});
    const uint64_t from = allocate(p, 0, UINT64_C(8) * BYTES), to = allocate(p, 0, BYTES);
    for (unsigned i = 0; i < before; i++)
        launch(p, FIRST, kernel, to, from, 1);
    for (uint32_t i = 0; i < BLOCK; i++)
        words(p, from)[5 * BLOCK + i] = 8 * i;
    launch(p, FIRST, kernel, to, from, 8);
    const uint64_t sectors = last_sectors(p);
    assert_true(p->result.kernels.items[p->result.kernels.count - 1].kernel.calls == 0);
    end(p);
    return sectors;
}

static void a_launch_that_differs_is_no_repeat(void **state)
{
    (void)state;
    assert_int_equal(sectors_after_change("stride", 20), COUNT);
    assert_int_equal(sectors_after_change("gather", 20), COUNT / 8 + (COUNT - BLOCK) / 32 + BLOCK);
    assert_int_equal(sectors_after_change("gather", 0), COUNT / 8 + (COUNT - BLOCK) / 32 + BLOCK);
}

static void devices_share_the_fabric(void **state)
{
    (void)state;
    enum { LONG = 64 << 20 };
    const char *settings = "dgx-h100 sm.count=4";
    const struct live_stream other = {1, 0};
    struct program *p = start_sampled(settings);
    const uint64_t a = allocate(p, 0, LONG), b = allocate(p, 1, LONG);
    assert_int_equal(live_device_count(p->live), 8);
    launch(p, FIRST, "add", a, a, 1);
    const double before = seconds(p, FIRST);
    transfer(p, other, (struct live_transfer){LIVE_COPY_DEVICE, b, a, LONG});
    const double rate = LONG / (seconds(p, other) - before);
    expect(rate > 0.6 * p->config.nvlink_bandwidth && rate < p->config.nvlink_bandwidth, "%g B/s",
           rate);
    for (unsigned i = 0; i < 50; i++) {
        launch(p, other, "add", b, b, 1);
        launch(p, FIRST, "add", a, a, 1);
    }
    expect_near(seconds(p, other), seconds(p, FIRST), 0.02);
    assert_int_equal(finish(p)->cluster.gpus, 2);
    assert_int_equal(p->result.total.kernels, 101);
    expect_same_replay(p, settings, SAMPLE_IF_LONG);
    end(p);
}

static void a_cpu_is_refused_but_replays_the_trace(void **state)
{
    (void)state;
    struct program *p = loop(SAMPLE_IF_LONG, 2);
    struct trace *trace = open_input("trace.bin");
    struct outcome *replayed = run(trace, "xeon-8480");
    assert_int_equal(replayed->result.kernels.count, 4);
    assert_null(live_create(&(struct live_options){.config = &replayed->config}, &p->err));
    assert_contains(p->err.text, "is a CPU");
    outcome_free(replayed);
    trace_close(trace);
    end(p);
}

/* Random launches, writes, memsets and frees, beside a plain model of them. The last is mapped. */
static void check_idle_launches(unsigned threads)
{
    enum { BUFFERS = 4, WIDE = 512, WORDS = WIDE * BLOCK }; /* wide enough for threads */
    static uint32_t model[BUFFERS][WORDS], host[WORDS];
    memset(model, 0, sizeof model);
    memset(host, 0, sizeof host);
    struct program *p =
        start(SMALL, (struct live_options){.no_timing = true, .engine.threads = threads});
    uint64_t at[BUFFERS] = {[BUFFERS - 1] = LIVE_END_ADDRESS}, seed = threads;
    /* The variable comes first, so that the last allocation's address is used again. */
    struct live_allocation counter;
    assert_ok(live_variable(p->live, p->module, 0, "counter", &counter, &p->err), p->err);
    for (unsigned i = 0; i < BUFFERS - 1; i++)
        at[i] = allocate(p, 0, sizeof host);
    assert_ok(live_map(p->live, 0, LIVE_END_ADDRESS, sizeof host, host, &p->err), p->err);
    const struct live_launch wide = {.grid = {WIDE, 1, 1}, .block = {BLOCK, 1, 1}};
    for (unsigned step = 0, to = 0, from = 1, k = 1; step < 300; step++) {
        const unsigned choice = random_next(&seed) % 16, some = random_next(&seed) % BUFFERS;
        if (choice == 0) {
            (some == BUFFERS - 1 ? host : words(p, at[some]))[step] = model[some][step] = step;
        } else if (choice <= 2) {
            const size_t bytes = choice == 1 ? sizeof host : 8;
            assert_true(live_set(p->live, at[some], bytes, step % 2));
            memset(model[some], (int)(step % 2), bytes);
        } else if (choice == 3) {
            assert_true(live_free(p->live, at[2]));
            assert_int_equal(allocate(p, 0, sizeof host), at[2]);
            memset(model[2], 0, sizeof host);
        } else if (choice <= 6) {
            *(choice == 4 ? &to : choice == 5 ? &from : &k) = some;
        } else {
            assert_ok(try_launch(p, FIRST, "add", at[to], at[from], k, wide), p->err);
            for (unsigned i = 0; i < WORDS; i++)
                model[to][i] = model[from][i] + k;
        }
        for (unsigned i = 0; i < BUFFERS; i++)
            expect(!memcmp(live_peek(p->live, at[i], sizeof host), model[i], sizeof host),
                   "buffer %u is wrong after step %u", i, step);
    }
    expect(live_idle_launches(p->live) > 10, "few launches were idle");
    end(p);
}

static void only_a_launch_that_changes_nothing_is_left_out(void **state)
{
    (void)state;
    check_idle_launches(1);
    check_idle_launches(2);
}

static void count_characters(void *context, const uint8_t *text, size_t length)
{
    (void)text;
    *(size_t *)context += length;
}

static void a_launch_that_prints_or_allocates_is_never_idle(void **state)
{
    (void)state;
    /* clang-format off */
    static const char calls[] = ".version 7.0\n.target sm_80\n.address_size 64\n"
        ".extern .func (.param .u32 r) vprintf(.param .u64 a, .param .u64 b);\n"
        ".extern .func (.param .u64 r) malloc(.param .u64 a);\n"
        ".global .u8 text[2] = {120, 0};\n"
        KERNEL("say", "mov.u64 %at, text; call (%v), vprintf, (%at, %at);\n")
        KERNEL("take", "call (%at), malloc, (%from); cvt.u32.u64 %v, %at;\n");
    /* clang-format on */
    size_t printed = 0;
    struct program *p = start(
        SMALL,
        (struct live_options){.no_timing = true, .print = count_characters, .context = &printed});
    assert_ok(live_add_module(p->live, "calls.ptx", calls, &p->module, &p->err), p->err);
    const uint64_t out = allocate(p, 0, BYTES), large = 16 << 20;
    launch(p, FIRST, "take", out, large, 0);
    assert_int_equal(*words(p, out), 0); /* more than the heap has at first */
    assert_ok(live_set_heap(p->live, large + 4096, &p->err), p->err);
    launch(p, FIRST, "take", out, large, 0);
    assert_int_not_equal(*words(p, out), 0);
    assert_false(live_set_heap(p->live, large, &p->err));
    for (unsigned i = 0; i < 4; i++)
        launch(p, FIRST, i < 2 ? "say" : "take", out, 16, 0);
    assert_int_equal(printed, 2 * COUNT);
    assert_int_equal(live_idle_launches(p->live), 0);
    end(p);
}

static void an_idle_launch_takes_its_time(void **state)
{
    (void)state;
    double times[2];
    for (unsigned is_touched = 0; is_touched < 2; is_touched++) {
        struct program *p = start(SMALL, (struct live_options){0});
        const uint64_t a = allocate(p, 0, BYTES), b = allocate(p, 0, BYTES);
        for (unsigned i = 0; i < 6; i++) {
            launch(p, FIRST, i % 2 ? "gather" : "add", b, a, 0);
            if (is_touched)
                *words(p, a) = 0;
            launch(p, FIRST, i % 2 ? "gather" : "add", b, a, 0);
        }
        assert_int_equal(live_idle_launches(p->live), is_touched ? 0 : 6);
        times[is_touched] = seconds(p, FIRST);
        assert_int_equal(finish(p)->total.kernels, 12);
        end(p);
    }
    assert_true(times[0] == times[1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(allocations_come_and_go),
        cmocka_unit_test(each_device_has_its_own_variables),
        cmocka_unit_test(a_failed_launch_says_why),
        cmocka_unit_test(copies_take_their_links_time_and_overlap),
        cmocka_unit_test(copies_in_a_device_take_hbms_time),
        cmocka_unit_test(a_loop_is_timed_until_it_settles),
        cmocka_unit_test(a_launch_that_differs_is_no_repeat),
        cmocka_unit_test(only_a_launch_that_changes_nothing_is_left_out),
        cmocka_unit_test(a_launch_that_prints_or_allocates_is_never_idle),
        cmocka_unit_test(an_idle_launch_takes_its_time),
        cmocka_unit_test(devices_share_the_fabric),
        cmocka_unit_test(a_cpu_is_refused_but_replays_the_trace),
    };
    return run_in_scratch_folder(tests);
}
