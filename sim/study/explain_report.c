/* An explanation in plain words, or as JSON. */
#include <ctype.h>
#include <inttypes.h>
#include <math.h>

#include "report/json.h"
#include "report/summary.h"
#include "report/wrap.h"
#include "stats/verdict.h"
#include "study/explain.h"

static double metric_of(const struct variant *variant, const char *name)
{
    const struct subject subject = run_subject(&variant->result);
    return metric_named(&subject, name);
}

static bool helps(const struct variant *variant)
{
    return variant_is_significant(variant) && variant->speedup > 1;
}

static bool is_throttled(const struct variant *variant)
{
    return !config_is_cpu(&variant->config) &&
           metric_of(variant, "sm_clock_mhz") * 1e6 < 0.98 * variant->config.sm_clock;
}

/* A paragraph is built in an error's text, which has the room and cuts off safely. */
static void print_paragraph(FILE *out, struct error *paragraph)
{
    paragraph->text[0] = (char)toupper((unsigned char)paragraph->text[0]);
    print_wrapped(out, paragraph->text, 0);
}

static void print_advice(FILE *out, const struct explanation *explanation)
{
    struct variant *const *ranked = explanation->ranked;
    struct error say = {0};
    size_t best = 0;
    while (best + 1 < explanation->count && !helps(ranked[best]))
        best++;
    if (best + 1 == explanation->count) {
        print_wrapped(out, "No one change makes it faster.", 0);
        return;
    }
    error_append(&say, "%s would help most: it is then %.3g times as fast.",
                 ranked[best]->change->words, ranked[best]->speedup);
    if (best + 2 < explanation->count && helps(ranked[best + 1]))
        error_append(&say, " Next is %s, at %.3g.", ranked[best + 1]->change->words,
                     ranked[best + 1]->speedup);
    if (ranked[best]->speedup < 1.25)
        error_append(&say, " No one change gives much, so several limits are close together.");
    print_paragraph(out, &say);
    fputs("To try it:", out);
    for (size_t i = 0, column = 10; i < ranked[best]->keys.count; i++) {
        const char *text = ranked[best]->keys.texts[i];
        const bool fits = column + strlen(text) + 7 <= 78;
        column = (fits ? column : 2) + strlen(text) + 7;
        fprintf(out, "%s --set %s", fits ? "" : " \\\n  ", text);
    }
    fputc('\n', out);
}

static void print_row(FILE *out, const struct variant *variant, const struct variant *baseline)
{
    const double energy =
        ratio(metric_of(variant, "energy_j"), variant->work * metric_of(baseline, "energy_j"));
    fprintf(out, "  %-35s %7.2fx %9s %6.2fx  %s%s", variant->change->words, variant->speedup,
            time_text(variant->result.total.time).text, energy,
            bound_names[run_verdict(&variant->result).bound],
            is_throttled(variant) ? ", power" : "");
    if (fabs(variant->work - 1) > 1e-6)
        fprintf(out, "; %.3g times the work", variant->work);
    fputc('\n', out);
}

static void print_ranking(FILE *out, const struct explanation *explanation)
{
    struct error idle = {0};
    size_t rows = 0;
    bool is_sampled = false;
    for (size_t i = 0; i + 1 < explanation->count; i++) {
        const struct variant *variant = explanation->ranked[i];
        if (variant_is_significant(variant)) {
            if (!rows++)
                fprintf(out, "\n%-37s %8s %9s %7s  Then bound by\n", "With", "Speed-up", "Time",
                        "Energy");
            print_row(out, variant, explanation->variants);
        } else if (variant->has_run) {
            error_append(&idle, "%s%s", *idle.text ? ", " : "", variant->change->words);
            is_sampled |= variant->result.sampled.is_sampled;
        }
    }
    if (*idle.text) {
        error_locate(&idle, "Within 1%%%s", is_sampled ? ", or the sampling error" : "");
        error_append(&idle, ".");
        fputc('\n', out);
        print_paragraph(out, &idle);
    }
}

void explanation_print(FILE *out, const struct explanation *explanation)
{
    const struct variant *baseline = explanation->variants;
    struct error say = {0};
    fprintf(out, "%s on %s takes %s", explanation->label, baseline->config.name,
            time_text(baseline->result.total.time).text);
    if (baseline->run_id)
        fprintf(out, " (run %" PRId64 ")", baseline->run_id);
    fputc('\n', out);
    print_wrapped(out, run_verdict(&baseline->result).text, 0);
    fputc('\n', out);
    print_advice(out, explanation);
    print_ranking(out, explanation);
    for (size_t i = 1; i < explanation->count; i++) {
        const struct variant *variant = &explanation->variants[i];
        if (variant->has_run)
            continue;
        error_set(&say, ST_OK, "Not tried with %s: %s", variant->change->words,
                  variant->refusal.text);
        print_paragraph(out, &say);
    }
}

static json_t *run_json(const struct variant *variant)
{
    const struct result *result = &variant->result;
    return json_pack("{so sf sf ss sb sb sf}", "run_id", json_id(variant->run_id), "time_us",
                     metric_of(variant, "time_us"), "energy_j", metric_of(variant, "energy_j"),
                     "bound", bound_names[run_verdict(result).bound], "throttled",
                     is_throttled(variant), "sampled", result->sampled.is_sampled, "sampling_error",
                     result->sampled.error);
}

static json_t *change_json(const struct variant *variant)
{
    json_t *keys = json_array();
    for (size_t i = 0; keys && i < variant->keys.count; i++)
        json_array_append_new(keys, json_string(variant->keys.texts[i]));
    json_t *change = json_pack("{ss ss so}", "name", variant->change->name, "change",
                               variant->change->words, "set", keys);
    const bool ok =
        !variant->has_run
            ? json_object_set_new(change, "reason", json_string(variant->refusal.text)) == 0
            : json_object_update_new(
                  change, json_pack("{sf sb sf}", "speedup", variant->speedup, "significant",
                                    variant_is_significant(variant), "work", variant->work)) == 0 &&
                  json_object_update_new(change, run_json(variant)) == 0;
    if (!ok)
        json_decref(change);
    return ok ? change : NULL;
}

bool explanation_json(FILE *out, const struct explanation *explanation, struct error *err)
{
    const struct variant *baseline = explanation->variants;
    bool ok = json_begin(
        out,
        json_pack("{ss ss ss so}", "config", baseline->config.name, "input", explanation->label,
                  "verdict", run_verdict(&baseline->result).text, "baseline", run_json(baseline)),
        "changes", err);
    json_t *not_tried = json_array();
    for (size_t i = 0; ok && i + 1 < explanation->count; i++) {
        const struct variant *variant = explanation->ranked[i];
        ok = variant->has_run
                 ? json_item(out, change_json(variant), i, err)
                 : json_array_append_new(not_tried, change_json(variant)) == 0 || fail_memory(err);
    }
    ok = ok && json_end(out, json_pack("{sO}", "not_tried", not_tried), err);
    json_decref(not_tried);
    return ok;
}
