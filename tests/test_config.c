#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "support/support.h"

static void check_loads(const char *yaml, const char *key_settings)
{
    struct config *loaded = malloc(sizeof *loaded), *wanted = malloc(sizeof *wanted);
    struct error err;
    write_text("mine.yaml", yaml);
    assert_ok(load_settings(loaded, "mine.yaml", &err) && load_settings(wanted, key_settings, &err),
              err);
    expect(memcmp((char *)loaded, (char *)wanted, offsetof(struct config, name)) == 0,
           "%s is not %s", yaml, key_settings);
    assert_string_equal(loaded->name, "mine");
    free(loaded);
    free(wanted);
}

static void a_config_may_be_written_in_many_ways(void **state)
{
    (void)state;
    static const char *const spellings[] = {
        "extends: v100\nl2:\n  size: 3 MiB\nsm:\n  clock: 2 GHz\n  scheduler: two_level\n",
        "l2.size: 3145728\nsm.clock: 2000MHz\nsm.scheduler: Two-Level\nextends: V100.yaml",
        "\xef\xbb\xbf"
        "extends: v100\r\nl2: {size: 3 mib}\r\nsm: {clock: 2 GHZ, scheduler: two_level}\r\n",
        "---\nextends: 'v100' # base\nl2.size: \"3072\u00a0KiB\"\nsm.clock: 2e9 Hz\nsm.scheduler: "
        "two_level\nhbm:\n",
    };
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        check_loads(spellings[i], "v100 l2.size=3MiB sm.clock=2GHz sm.scheduler=two_level");
    check_loads("extends: toy\nl1.latency: 14 ns\nnoc.latency: 30\nsm.clock: 2 GHz\n",
                "toy sm.clock=2GHz l1.latency=28 noc.latency=15ns");
    check_loads("extends: toy\nshared.carveouts:\n  - 1 KiB\n  - 2 KiB\n",
                "toy shared.carveouts=1024,2048");
    check_loads("extends: toy\nhbm.bandwidth: 400 gb/s\n", "toy hbm.bandwidth=400GB/s");
    check_loads("extends: toy\nl2.size: 1 MB\nhbm.bandwidth: 1 GiB/s\n",
                "toy l2.size=1000000 hbm.bandwidth=1073741824B/s");
}

static void extends_is_relative_to_its_file_and_a_file_beats_a_preset(void **state)
{
    (void)state;
    mkdir("sub", 0700);
    write_text("sub/middle.yaml", "extends: base\nsm.count: 5\nl1.ways: 2\n");
    write_text("sub/base.yaml", "extends: toy\nsm.count: 4\nl2.ways: 3\n");
    check_loads("extends: sub/middle.yaml\nl1.ways: 1\n", "toy sm.count=5 l1.ways=1 l2.ways=3");
    write_text("a100.yaml", "extends: a100\nsm.count: 9\n");
    check_loads("extends: a100.yaml\n", "a100 sm.count=9");
}

static void a_written_config_loads_as_the_same(void **state)
{
    (void)state;
    const char *settings =
        "a100 l2.size=33.3MiB sm.clock=1234.5678MHz l1.latency=17.3ns hbm.t_cl=19";
    struct config *config = malloc(sizeof *config);
    struct error err;
    assert_ok(load_settings(config, settings, &err), err);
    write_config("written.yaml", config);
    check_loads("extends: written.yaml\n", settings);
    free(config);
}

static void a_bad_config_names_the_place_and_the_cause(void **state)
{
    (void)state;
    static const struct {
        const char *yaml, *overrides, *message;
    } cases[] = {
        {"extends: h100\nsm:\n  cuont: 8\n", "",
         "bad.yaml:3: unknown key 'sm.cuont'; did you mean 'sm.count'?"},
        {"bandwidth: 1 TB/s\n", "", "did you mean 'hbm.bandwidth'?"},
        {"author: me\n", "", "unknown key 'author'; `gpusim list params`"},
        {"source: a.cu\nlaunches:\n  - kernel: a\n", "", "bad.yaml is a launch file, not a config"},
        {"extend: h100\n", "", "did you mean 'extends'?"},
        {"\nl1.ways: 0\n", "", "bad.yaml:2: l1.ways is 0; expected 1 to 64 ways"},
        {"sm.count: -3\n", "", "sm.count is -3; expected 1 to 1024"},
        {"sm.count: 2.5\n", "", "expected a whole number"},
        {"sm.count: 1e99\n", "", "expected 1 to 1024"},
        {"sm.count: nan\n", "", "'nan' is not a number"},
        {"sm.count:\n", "", "bad.yaml:1: sm.count has no value"},
        {"sm.clock: 1.98\n", "", "expected a frequency with its unit"},
        {"sm.clock: 1,98 GHz\n", "", "has a comma"},
        {"network.bandwidth: 400 Gb/s\n", "", "'400 Gb/s' counts bits, which in bytes is 50 GB/s"},
        {"extends: toy\n", "hbm.bandwidth=8Tbps", "counts bits, which in bytes is 1 TB/s"},
        {"l2.size: 50 GHz\n", "", "expected a size"},
        {"l2.size: 50 parsecs\n", "", "unknown unit, 'parsecs'"},
        {"l2.size: 9 TiB\n", "", "expected 1 KiB to 4 GiB"},
        {"l2.page: 200\n", "", "a multiple of the 128 B line"},
        {"sm.scheduler: best\n", "",
         "bad.yaml:1: sm.scheduler is 'best'; expected lrr, gto, gty or two_level"},
        {"sm.max_warps: 300\n", "", "at most 64 times sm.subcores, which is 4 (the default)"},
        {"sm.count: 1\nsm:\n  count: 2\n", "", "bad.yaml:3: sm.count is already set on line 1"},
        {"sm:\n\tcount: 1\n", "", "bad.yaml:2: this line is indented with a tab"},
        {"- 1\n", "", "a config is one set of `key: value` lines"},
        {"# nothing\n", "", "the config is empty"},
        {"extends: h900\n", "", "bad.yaml:1: no config file or preset is called 'h900'"},
        {"extends: other.yaml\n", "",
         "other.yaml:1: extends makes a loop: bad.yaml -> other.yaml -> ./bad.yaml"},
        {"extends: toy\n", "l2.sise=1MiB",
         "--set l2.sise=1MiB: unknown key 'l2.sise'; did you mean 'l2.size'?"},
        {"extends: toy\n", "sm.count", "expected KEY=VALUE"},
        {"extends: toy\n", "run.launch=rocket",
         "--set run.launch=rocket: run.launch is 'rocket'; expected stream or graph"},
    };
    struct config *config = malloc(sizeof *config);
    write_text("other.yaml", "extends: ./bad.yaml\n");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char settings[64];
        struct error err;
        write_text("bad.yaml", cases[i].yaml);
        snprintf(settings, sizeof settings, "bad.yaml %s", cases[i].overrides);
        expect(!load_settings(config, settings, &err), "accepted: %s", cases[i].yaml);
        assert_int_equal(err.status, ST_BAD_INPUT);
        assert_contains(err.text, cases[i].message);
    }
    free(config);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_config_may_be_written_in_many_ways),
        cmocka_unit_test(extends_is_relative_to_its_file_and_a_file_beats_a_preset),
        cmocka_unit_test(a_written_config_loads_as_the_same),
        cmocka_unit_test(a_bad_config_names_the_place_and_the_cause),
    };
    return run_in_scratch_folder(tests);
}
