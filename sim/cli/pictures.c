#include "cli/pictures.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "report/html.h"
#include "report/pictures.h"

static bool read_setting(struct capture_request *request, const struct config *config,
                         const char *key, const char *text, struct error *err)
{
    uint64_t sm = UINT64_MAX;
    const struct {
        const char *key;
        uint64_t least, most, *value;
    } keys[] = {{"kernel", 1, UINT32_MAX, &request->kernel},
                {"sm", 0, config->sm_count - 1, &sm},
                {"from", 0, UINT64_C(1000000000000000), &request->from},
                {"cycles", 1, MAX_CAPTURE_CYCLES, &request->cycles}};
    size_t i = 0;
    while (i < COUNT_OF(keys) && strcmp(keys[i].key, key) != 0)
        i++;
    if (i == COUNT_OF(keys))
        return fail(err, "unknown key '%s'; expected kernel, sm, from or cycles", key);
    if (keys[i].value == &request->kernel) {
        request->kernel = 0;
        *request->name = '\0';
        if (text[strspn(text, "+-.0123456789")])
            return snprintf(request->name, sizeof request->name, "%s", text) > 0;
    }
    char *end;
    const double number = strtod(text, &end);
    if (*end || !*text || !(number >= (double)keys[i].least && number <= (double)keys[i].most) ||
        number != floor(number))
        return fail(err, "%s is '%s'; expected %" PRIu64 " to %" PRIu64, key, text, keys[i].least,
                    keys[i].most);
    *keys[i].value = (uint64_t)number;
    request->sm = sm == UINT64_MAX ? request->sm : (int32_t)sm;
    return true;
}

bool options_capture(const struct options *options, const struct config *config,
                     struct capture_request *request, struct error *err)
{
    *request = (struct capture_request){.sm = FIRST_BLOCKS_SM, .cycles = CAPTURE_CYCLES};
    char text[1024], *rest;
    const char *given = options->values[OPT_CAPTURE];
    snprintf(text, sizeof text, "%s", given ? given : "");
    text_clean(text, false);
    for (char *part = strtok_r(text, ",", &rest); part; part = strtok_r(NULL, ",", &rest)) {
        char *equals = strchr(part, '=');
        if (!equals)
            return fail(err,
                        "--capture has '%s'; expected keys and values, as in "
                        "kernel=2,sm=0,from=1000,cycles=500",
                        part);
        *equals = '\0';
        if (!read_setting(request, config, text_trim(part), text_trim(equals + 1), err))
            return fail_at(err, "--capture");
    }
    return true;
}

bool pictures_open(struct pictures *pictures, struct invocation *call, const char *page_path)
{
    const char *timeline_path = call->options.values[OPT_TIMELINE];
    *pictures = (struct pictures){page_path, timeline_path, .page.fd = -1, .timeline.fd = -1,
                                  .watches = call->options.values[OPT_WATCH] != NULL};
    if (page_path && timeline_path && is_same_file(page_path, timeline_path))
        return fail(&call->err, "the report and the timeline would both be %s", page_path);
    return (!page_path || invocation_open_output(call, page_path, &pictures->page)) &&
           (!timeline_path || invocation_open_output(call, timeline_path, &pictures->timeline));
}

bool pictures_write(struct pictures *pictures, struct invocation *call, struct database *db,
                    const int64_t *runs, size_t count, const char *explanation)
{
    const char *const *given = call->options.values;
    struct error *err = &call->err;
    FILE *out = given[OPT_JSON] ? stderr : stdout;
    const struct chart_style style = {terminal_is_unicode(),
                                      given[OPT_CAPTURE] && strstr(given[OPT_CAPTURE], "cycles")};
    terminal_clear(&call->terminal);
    fflush(stdout);
    if (pictures->watches && (fputc('\n', out), !report_watch(out, db, runs[0], style)))
        return false;
    if (pictures->timeline_path &&
        !((out = writing_begin(&pictures->timeline, err)) &&
          writing_end(&pictures->timeline, out, report_timeline(out, db, runs[0]), err)))
        return false;
    return !pictures->page_path ||
           ((out = writing_begin(&pictures->page, err)) &&
            writing_end(&pictures->page, out, report_html(out, db, runs, count, explanation), err));
}

void pictures_close(struct pictures *pictures)
{
    output_close(&pictures->page);
    output_close(&pictures->timeline);
}
