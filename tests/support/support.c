#include "support/support.h"

#include <ftw.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "report/report.h"

static const struct progress no_progress = {0};

void fail_test(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vfprintf(stderr, format, args);
    va_end(args);
    fputc('\n', stderr);
    _fail(__FILE__, __LINE__);
    abort();
}

int enter_scratch_folder(void **state)
{
    char *folder = strdup("/tmp/gpusim-test-XXXXXX");
    *state = folder;
    return folder && mkdtemp(folder) ? chdir(folder) : -1;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

int leave_scratch_folder(void **state)
{
    int status = nftw(*state, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    free(*state);
    return status;
}

void write_data(const char *path, const void *data, size_t size)
{
    unlink(path); /* truncating would make some file systems flush */
    FILE *out = fopen(path, "wb");
    expect(out && fwrite(data, 1, size, out) == size && fclose(out) == 0, "cannot write %s", path);
}

void write_text(const char *path, const char *text)
{
    write_data(path, text, strlen(text));
}

struct bytes read_data(const char *path)
{
    struct error err;
    struct bytes data = {0};
    int fd = file_open(path, &data.count, &err);
    assert_ok(fd >= 0, err);
    data.items = calloc(data.capacity = data.count + 1, 1);
    expect(data.items && file_read_at(fd, 0, data.items, data.count), "cannot read %s", path);
    close(fd);
    return data;
}

static void write_warp(FILE *out, const struct sass_kernel *kernel, unsigned block, unsigned warp)
{
    char *code, *lines, *rest;
    size_t size;
    FILE *text = open_memstream(&code, &size);
    if (kernel->writer)
        kernel->writer(text, block, warp, kernel->context);
    else
        fputs(kernel->code, text);
    fclose(text);

    unsigned long pc = 0, count = 0;
    text = open_memstream(&lines, &size);
    for (char *line = strtok_r(code, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        if (*line == '@')
            pc = strtoul(line + 1, &line, 16), line++;
        unsigned long mask = UINT32_MAX;
        if (*line == '=')
            mask = strtoul(line + 1, &line, 16), line++;
        unsigned long repeats = 1;
        if (strchr(line, '*'))
            repeats = strtoul(line, &line, 10), line++;
        for (; repeats--; pc += 16, count++)
            fprintf(text, "%04lx %08lx %s\n", pc, mask, line);
    }
    fclose(text);
    fprintf(out, "warp = %u\ninsts = %lu\n%s", warp, count, lines);
    free(lines);
    free(code);
}

void write_kernel(const char *path, const struct sass_kernel *kernel)
{
    unsigned blocks = kernel->blocks ? kernel->blocks : 1,
             warps = kernel->warps ? kernel->warps : 1;
    unlink(path);
    FILE *out = fopen(path, "w");
    expect(out, "cannot write %s", path);
    fprintf(out,
            "-kernel name = %s\n-grid dim = (%u,1,1)\n-block dim = (%u,1,1)\n-shmem = %u\n"
            "-nregs = %u\n-cuda stream id = %u\n-shmem base_addr = 0x%" PRIx64 "\n"
            "-local mem base_addr = 0x%" PRIx64 "\n-accelsim tracer version = %u\n#\n",
            path, blocks, warps * WARP_LANES, kernel->shared, kernel->registers, kernel->stream,
            kernel->version == 6 ? HOPPER_SHARED_BASE : SHARED_BASE, LOCAL_BASE,
            kernel->version ? kernel->version : 5);
    for (unsigned block = 0; block < blocks; block++) {
        fprintf(out, "#BEGIN_TB\nthread block = %u,0,0\n", block);
        if (kernel->cluster)
            fprintf(out, "cluster cta = %u,0,0\n", block % kernel->cluster);
        for (unsigned warp = 0; warp < warps; warp++)
            write_warp(out, kernel, block, warp);
        fputs("#END_TB\n", out);
    }
    fclose(out);
}

struct trace *try_open(const char *path, struct error *err)
{
    static struct config config;
    if (!config.sm_count)
        assert_ok(load_settings(&config, "h100", err), *err);
    struct input input;
    const struct performer performer = {.config = &config, .threads = 1, .mode = CHECK_NEVER};
    input_open(&input, &path, 1, &performer, false, err);
    return input.trace;
}

struct trace *open_input(const char *path)
{
    struct error err;
    struct trace *trace = try_open(path, &err);
    assert_ok(trace, err);
    return trace;
}

struct trace *trace_of(const struct sass_kernel *kernel)
{
    write_kernel("kernel-1", kernel);
    return open_input("kernel-1");
}

bool load_settings(struct config *config, const char *settings, struct error *err)
{
    char *copy = strdup(settings), *rest;
    const char *words[4 * PARAM_TOTAL] = {""};
    size_t count = 0;
    for (char *word = strtok_r(copy, " ", &rest); word; word = strtok_r(NULL, " ", &rest))
        words[count++] = word;
    bool ok =
        config_load(config, words[0], words + 1, count - 1, err) && gpu_check_config(config, err);
    free(copy);
    return ok;
}

void write_config(const char *path, const struct config *config)
{
    unlink(path);
    FILE *out = fopen(path, "w");
    expect(out, "cannot write %s", path);
    config_write(config, out);
    fclose(out);
}

struct outcome *try_run(struct trace *trace, const char *settings, struct engine_options options)
{
    struct outcome *outcome = calloc(1, sizeof *outcome);
    expect(outcome, "out of memory");
    result_init(&outcome->result, &outcome->config, "test");
    outcome->ok = load_settings(&outcome->config, settings, &outcome->err) &&
                  run_admit(trace, &outcome->config, &no_progress, &outcome->err) &&
                  run_trace(trace, &options, &no_progress, &outcome->result, &outcome->err);
    return outcome;
}

struct outcome *run(struct trace *trace, const char *settings)
{
    struct outcome *outcome = try_run(trace, settings, (struct engine_options){.threads = 1});
    expect(outcome->ok, "%s: %s", settings, outcome->err.text);
    return outcome;
}

struct outcome *run_kernel(const struct sass_kernel *kernel, const char *settings)
{
    struct trace *trace = trace_of(kernel);
    struct outcome *outcome = run(trace, settings);
    trace_close(trace);
    return outcome;
}

void outcome_free(struct outcome *outcome)
{
    result_free(&outcome->result);
    free(outcome);
}

double metric(const struct outcome *outcome, const char *name)
{
    struct subject subject = run_subject(&outcome->result);

    return metric_named(&subject, name);
}

double measure(const struct sass_kernel *kernel, const char *settings, const char *name)
{
    struct outcome *outcome = run_kernel(kernel, settings);
    double value = metric(outcome, name);
    outcome_free(outcome);
    return value;
}

static bool same_stats(const struct stats *a, const struct stats *b)
{
    for (enum component component = 0; component < COMPONENT_COUNT; component++)
        if (a->energy[component] != b->energy[component])
            return false;
    return memcmp(&a->counters, &b->counters, sizeof a->counters) == 0 &&
           memcmp(&a->cpu, &b->cpu, sizeof a->cpu) == 0 &&
           memcmp(&a->ops, &b->ops, sizeof a->ops) == 0 && a->flops == b->flops &&
           a->time == b->time && a->launch_time == b->launch_time && a->copy_time == b->copy_time &&
           a->cycles == b->cycles;
}

bool same_results(const struct outcome *a, const struct outcome *b)
{
    const struct result *first = &a->result, *second = &b->result;
    bool same =
        same_stats(&first->total, &second->total) && first->kernels.count == second->kernels.count;
    for (size_t i = 0; same && i < first->kernels.count; i++) {
        const struct kernel_result *x = &first->kernels.items[i], *y = &second->kernels.items[i];
        same = same_stats(&x->kernel.stats, &y->kernel.stats) && x->kernel.start == y->kernel.start;
        for (uint32_t op = 0; same && op < x->op_count; op++) {
            struct instruction_stats left, right;
            struct error err;
            assert_ok(result_instruction(first, x, op, &left, &err) &&
                          result_instruction(second, y, op, &right, &err),
                      err);
            same = memcmp(&left.stats, &right.stats, sizeof left.stats) == 0;
        }
    }
    return same;
}

struct outcome *run_all_ways(struct trace *trace, const char *settings)
{
    static const struct engine_options ways[] = {
        {.threads = 2},
        {.threads = 7},
        {.threads = 2, .window = 13},
#ifndef __SANITIZE_THREAD__ /* one thread cannot race, and these ways are by far the slowest */
        {.threads = 1, .window = 1},
        {.threads = 1, .every_cycle = true},
#endif
    };
    struct outcome *plain = run(trace, settings);
    for (const struct engine_options *way = ways; way < ways + COUNT_OF(ways); way++) {
        struct outcome *other = try_run(trace, settings, *way);
        assert_ok(other->ok, other->err);
        expect(same_results(plain, other), "%s: differs with %u threads, window %u, every cycle %d",
               settings, way->threads, way->window, way->every_cycle);
        outcome_free(other);
    }
    return plain;
}

char *dump_of(struct trace *trace)
{
    char *text;
    size_t size;
    struct error err;
    FILE *out = open_memstream(&text, &size);
    assert_ok(report_info(out, trace, INFO_DUMP, &no_progress, &err), err);
    fclose(out);
    return text;
}
