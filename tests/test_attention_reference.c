/* The attention reference, and whether its inputs and tolerance would show a kernel's slips. */
#include <stdlib.h>

#include "reference/reference.h"
#include "support/support.h"
#include "workload/workload.h"

struct answer {
    double *values, tolerance;
    uint64_t count;
};

/* The reference's whole output, with the problem's number `name` changed to `value`. */
static struct answer answer_with(const struct plan *plan, const char *name, double value)
{
    struct plan_number numbers[MAX_WORKLOAD_KEYS];
    struct plan_check check = plan->checks.items[0];
    for (size_t i = 0; i < check.number_count; i++) {
        numbers[i] = check.numbers[i];
        numbers[i].value = strcmp(numbers[i].name, name) == 0 ? value : numbers[i].value;
    }
    check.numbers = numbers;
    const struct problem problem = {plan, &check};
    struct checked_output out[MAX_OUTPUTS];
    assert_int_equal(reference_attention.describe(&problem, out), 1);
    struct answer answer = {calloc(out->rows * out->cols, sizeof(double)), out->tolerance,
                            out->rows * out->cols};
    for (uint64_t i = 0; i < answer.count; i += out->tile_cols) {
        const struct tile tile = {i / out->cols, i % out->cols, 1, out->tile_cols};
        assert_true(reference_attention.compute(&problem, 0, tile, 1, answer.values + i));
    }
    return answer;
}

static struct plan plan_for(const char *input)
{
    struct error err;
    struct config config;
    struct plan plan = {0};
    struct setup setup = {.plan = &plan, .config = &config, .err = &err};
    assert_true(config_load(&config, "h100", NULL, 0, &err));
    assert_true(workload_set_up(&setup, input));
    setup_free(&setup);
    return plan;
}

static void a_window_of_one_gives_v(void **state)
{
    (void)state;
    struct plan plan = plan_for("attention:batch=2,seq=5,heads=2,head_dim=8,window=1,causal=0");
    struct answer answer = answer_with(&plan, "", 0);
    double v[2 * 5 * 2 * 8];
    assert_int_equal(answer.count, COUNT_OF(v));
    buffer_read(plan_buffer(&plan, "v"), 0, COUNT_OF(v), v);
    for (size_t i = 0; i < COUNT_OF(v); i++)
        assert_true(fabs(answer.values[i] - v[i]) < 1e-15);
    free(answer.values);
    plan_free(&plan);
}

static void slips_are_far_outside_the_tolerance(void **state)
{
    (void)state;
    static const struct plan_number slips[] = {
        {"window", 31}, {"window", 33}, {"causal", 0}, {"kv_heads", 1}, {"page", 0}};
    struct plan plan = plan_for("attention:seq=64,heads=4,kv_heads=2,head_dim=16,window=32,page=8");
    struct answer right = answer_with(&plan, "", 0);
    for (size_t i = 0; i < COUNT_OF(slips); i++) {
        struct answer wrong = answer_with(&plan, slips[i].name, slips[i].value);
        double error = 0, largest = 0;
        for (uint64_t j = 0; j < right.count; j++) {
            error = fmax(error, fabs(wrong.values[j] - right.values[j]));
            largest = fmax(largest, fabs(right.values[j]));
        }
        assert_true(error > 10 * right.tolerance * largest);
        free(wrong.values);
    }
    free(right.values);
    plan_free(&plan);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_window_of_one_gives_v),
        cmocka_unit_test(slips_are_far_outside_the_tolerance),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
