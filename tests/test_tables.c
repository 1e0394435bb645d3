/* Walks the tables: no knob does nothing, and no counter stays zero. */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "config/presets.h"
#include "support/support.h"

static const char *const bases[] = {
    SMALL_GPU,
    SMALL_GPU " run.launch=graph sm.scheduler=gto sm.registers=16384 l2.miss_entries=64 hbm.banks=8"
              " shared.unit=100 shared.reserved=940 power.limit=10.6W l2.merge_window=20ns",
    SMALL_GPU " die.count=1 l2.partitions=1 l2.merge_window=1us", /* so that SMs share slices */
    SMALL_GPU " l1.prefetcher=stream l2.prefetcher=stream hbm.t_switch=1ns"};

/* Other values to try for a key. A number is tried doubled and halved, or at its limits. */
static unsigned alternatives(const struct param *param, const char *current, bool at_limits,
                             char values[][CONFIG_TEXT])
{
    static const char *const names[] = {"lrr",  "gto",   "fifo",   "random",
                                        "fcfs", "graph", "packed", "stream"};
    unsigned count = 0;
    struct quantity now;
    struct error err;
    if (at_limits) {
        snprintf(values[count++], CONFIG_TEXT, "%s", param->least);
        snprintf(values[count++], CONFIG_TEXT, "%s", param->most);
    } else if (param->type == P_NAME) {
        for (; count < COUNT_OF(names); count++)
            snprintf(values[count], CONFIG_TEXT, "%s", names[count]);
    } else if (param->type != P_SIZES && quantity_parse(current, &now, &err)) {
        now.value += now.value == 0; /* or else run.warmup would go straight to 1,000 */
        for (; count < 2; count++)
            snprintf(values[count], CONFIG_TEXT, "%s",
                     quantity_exact((struct quantity){now.value * (count ? 0.5 : 2), now.dimension})
                         .text);
    }
    for (unsigned i = 0; i < count; i++)
        for (char *space; (space = strchr(values[i], ' '));)
            memmove(space, space + 1, strlen(space));
    return count;
}

static bool changes_a_result(struct trace *trace, const char *base, const struct outcome *before,
                             enum param_id id, bool at_limits)
{
    char values[12][CONFIG_TEXT], settings[2048];
    unsigned count = alternatives(&params[id], before->config.settings[id].text, at_limits, values);
    bool changed = false;
    for (unsigned i = 0; i < count && !changed; i++) {
        snprintf(settings, sizeof settings, "%s %s=%.*s", base, params[id].key, CONFIG_TEXT,
                 values[i]);
        struct outcome *after = try_run(trace, settings, (struct engine_options){0});
        /* Refusing a trace is all that three keys do. Any other must change a count. */
        const bool refuses =
            id == PARAM_hbm_capacity || id == PARAM_tensor_async || id == PARAM_cluster_max_blocks;
        changed = after->ok ? !same_results(before, after)
                            : refuses && strstr(after->err.text, params[id].key);
        outcome_free(after);
    }
    return changed;
}

/* The model knows nothing of values. These are for the executor, a note or a CUDA program. */
static bool changes_only_values(enum param_id id)
{
    return id == PARAM_tensor_fraction_bits || id == PARAM_tensor_products ||
           id == PARAM_tensor_fp8_fraction_bits || id == PARAM_tensor_async_name ||
           id == PARAM_sm_architecture;
}

static void every_config_key_changes_some_result(void **state)
{
    (void)state;
    struct trace *trace = mixed_trace(1, 10);
    struct outcome *before[COUNT_OF(bases)];
    for (size_t i = 0; i < COUNT_OF(bases); i++)
        before[i] = run(trace, bases[i]);
    for (enum param_id id = 0; param_is_for_gpus(id); id++) {
        /* test_cluster.c walks the interconnect's keys, and test_llm.py those for LLMs. */
        bool changes =
            changes_only_values(id) || param_is_interconnect(id) || param_is_for_llms(id);
        /* Limits come last, since some make a run a thousand times as long. */
        for (int at_limits = false; at_limits <= true; at_limits++)
            for (size_t i = 0; i < COUNT_OF(bases) && !changes; i++)
                changes = changes_a_result(trace, bases[i], before[i], id, at_limits);
        expect(changes, "%s changes nothing", params[id].key);
    }
    for (size_t i = 0; i < COUNT_OF(bases); i++)
        outcome_free(before[i]);
    trace_close(trace);
}

static void every_metric_is_not_zero_in_some_run(void **state)
{
    (void)state;
    struct trace *trace = mixed_trace(1, 10);
    struct outcome *outcome =
        run(trace, SMALL_GPU " l1.prefetcher=next_line l2.prefetcher=next_line");
    for (const struct metric *metric = metrics; metric < metrics + metric_count; metric++) {
        struct subject subject = metric->scopes & OF_RUN ? run_subject(&outcome->result)
                                                         : kernel_subject(&outcome->result, 0);
        /* The tests of clusters and of LLMs ask the same of their own. */
        if (metric_applies(metric, &subject) && strcmp(metric->name, "nvlink_utilization") != 0)
            expect(metric_value(metric, &subject) > 0, "%s stays zero", metric->name);
        expect(*metric->unit && *metric->help, "%s lacks a unit or a definition", metric->name);
        for (const struct metric *other = metrics; other < metric; other++)
            assert_string_not_equal(metric->name, other->name);
    }
    outcome_free(outcome);
    trace_close(trace);
}

static void every_policy_gives_its_own_result(void **state)
{
    (void)state;
    static const char *const settings[] = {SMALL_GPU,
                                           SMALL_GPU " sm.scheduler=lrr",
                                           SMALL_GPU " sm.scheduler=gto",
                                           SMALL_GPU " sm.scheduler=gty",
                                           SMALL_GPU " l1.policy=fifo",
                                           SMALL_GPU " l2.policy=near_lru",
                                           SMALL_GPU " l1.policy=random",
                                           SMALL_GPU " l2.policy=fifo",
                                           SMALL_GPU " l2.policy=random"};
    struct trace *trace = mixed_trace(2, 10);
    struct outcome *outcomes[COUNT_OF(settings)];
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        outcomes[i] = run(trace, settings[i]);
        for (size_t j = 0; j < i; j++)
            assert_false(same_results(outcomes[i], outcomes[j]));
    }
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        outcome_free(outcomes[i]);
    trace_close(trace);
}

/* A preset leaves out the keys of what its GPU lacks, and those that describe a run. */
static bool may_be_left_out(const struct config *c, const char *key)
{
    const struct {
        const char *prefix;
        bool is_unused;
    } groups[] = {{"run.", true},
                  {"framework.", true},
                  {"node.sustained_energy", true},
                  {"node.chip_spread", true},
                  {"straggler.", true},
                  {"sm.scheduler_group", strcmp(c->sm_scheduler, "two_level") != 0},
                  {"l1.prefetch", !config_is_cpu(c)},
                  {"l2.prefetch", !config_is_cpu(c)},
                  {"tensor.async_", !c->tensor_async},
                  {"tensor.fp8_", !c->tensor_async},
                  {"tma.", !c->tma_width},
                  {"cluster.", c->cluster_max_blocks == 1},
                  {"l2.page", config_partitions(c) == 1},
                  {"l2.link_", c->l2_partitions == 1},
                  {"die.link_", c->die_count == 1}};
    for (size_t i = 0; i < COUNT_OF(groups); i++)
        if (groups[i].is_unused && text_starts_with(key, groups[i].prefix))
            return true;
    return false;
}

static void presets_set_every_key_and_the_defaults_are_an_h100(void **state)
{
    (void)state;
    struct config *preset = malloc(sizeof *preset), *defaults = malloc(sizeof *defaults);
    struct error err;
    for (size_t i = 0; i < preset_count; i++) {
        assert_ok(load_settings(preset, presets[i].name, &err), err);
        for (size_t id = 0; id < PARAM_TOTAL; id++)
            expect(strstr(preset->settings[id].place, "preset") ||
                       !param_applies(preset, (enum param_id)id) ||
                       (preset->node_gpus == 1 && param_is_interconnect((enum param_id)id)) ||
                       may_be_left_out(preset, params[id].key),
                   "%s leaves out %s", presets[i].name, params[id].key);
    }
    write_text("bare.yaml", "run.warmup: 0\n");
    assert_ok(load_settings(defaults, "bare.yaml", &err) && load_settings(preset, "h100", &err),
              err);
    for (size_t id = 0; id < PARAM_TOTAL; id++)
        assert_string_equal(defaults->settings[id].text, preset->settings[id].text);
    free(preset);
    free(defaults);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_config_key_changes_some_result),
        cmocka_unit_test(every_metric_is_not_zero_in_some_run),
        cmocka_unit_test(every_policy_gives_its_own_result),
        cmocka_unit_test(presets_set_every_key_and_the_defaults_are_an_h100),
    };
    return run_in_scratch_folder(tests);
}
