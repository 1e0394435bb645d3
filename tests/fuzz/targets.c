#include "fuzz/targets.h"

#include <lzma.h>
#include <stdlib.h>
#include <string.h>

#include "report/report.h"
#include "support/support.h"

static void check_refusal(const struct error *err)
{
    expect(err->status != ST_OK && err->status != ST_HOST && *err->text, "a bad refusal: %s",
           err->text);
}

bool fuzz_config(const uint8_t *data, size_t size)
{
    struct config config;
    struct error err = {0};
    write_data("fuzzed.yaml", data, size);
    if (!load_settings(&config, "fuzzed.yaml", &err)) {
        check_refusal(&err);
        return false;
    }
    write_config("fuzzed.yaml", &config);
    assert_ok(load_settings(&config, "fuzzed.yaml", &err), err);
    return true;
}

static void mend_checksums(uint8_t *data, size_t size)
{
    for (size_t at = FILE_HEADER_BYTES; at + CHUNK_HEADER_BYTES <= size;) {
        struct scanner in = scanner_over(data + at + 4, 4);
        size_t stored = get_fixed(&in, 4);
        if (stored > size - at - CHUNK_HEADER_BYTES)
            return;
        uint32_t crc =
            lzma_crc32(data + at + CHUNK_HEADER_BYTES, stored, lzma_crc32(data + at, 12, 0));
        for (unsigned i = 0; i < 4; i++)
            data[at + 12 + i] = (uint8_t)(crc >> (8 * i));
        at += CHUNK_HEADER_BYTES + stored;
    }
}

/* A valid trace may be a very long one, so the run is cut off. */
static bool count_down(void *context, const char *activity, double share)
{
    (void)activity, (void)share;
    return --*(int *)context > 0;
}

bool fuzz_trace(const uint8_t *data, size_t size)
{
    uint8_t *mended = memcpy(malloc(size + 1), data, size);
    if (trace_recognise(mended, size))
        mend_checksums(mended, size);
    write_data("fuzzed", mended, size);
    free(mended);

    int reports_left = 2000;
    struct progress progress = {count_down, &reports_left};
    struct config config;
    struct result result;
    struct error err = {0};
    assert_ok(load_settings(&config, SMALL_GPU, &err), err);
    result_init(&result, &config, "fuzzed");
    FILE *nowhere = fopen("/dev/null", "w");
    const struct performer performer = {&config, 1, CHECK_IF_QUICK, 20000, .progress = progress};
    struct input input;
    bool ok = input_open(&input, &(const char *){"fuzzed"}, 1, &performer, false, &err) &&
              run_admit(input.trace, &config, &progress, &err) &&
              input_check_values(&input, &performer, &err);
    struct trace *trace = input.trace;
    ok = ok && run_trace(trace, &(struct engine_options){0}, &progress, &result, &err);
    if (ok)
        assert_ok(report_summary(nowhere, &result, (struct stored_as){0}, false, &err) &&
                      report_json(nowhere, &result, (struct stored_as){0}, &err),
                  err);
    else
        check_refusal(&err);
    fclose(nowhere);
    result_free(&result);
    trace_close(trace);
    return ok;
}
