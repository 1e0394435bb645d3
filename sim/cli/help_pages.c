/* The words of the help. After a change, run docs/generate. */
#include "cli/help.h"

const char help_tagline[] = "runs GPU kernels on a model of the hardware, and explains their time";

const char help_input[] =
    "INPUT is a workload such as `gemm:m=512,dtype=fp16`, a launch file for your own kernels, a "
    "`trace.bin`, or an Accel-Sim trace's folder, kernel list or kernel file.";

const struct help_term help_statuses[] = {
    {"0", "Done."},
    {"1", "A check failed: a wrong value, a race, a false claim or a missed target."},
    {"2", "Bad usage, config or input, or a kernel that this config cannot run."},
    {"3", "The kernel faulted or deadlocked."},
    {"4", "A host failure, such as a full disk."},
    {NULL, NULL},
};

const struct help_term help_environment[] = {
    {"GPUSIM_CACHE", "The folder that keeps the kernel times of LLM steps; empty for none. "
                     "Default: `$XDG_CACHE_HOME/gpusim` or `~/.cache/gpusim`."},
    {"TMPDIR", "Where an input's trace lies during a run."},
    {"CC", "The compiler of plug-ins. Default: `cc`."},
    {NULL, NULL},
};

const struct help_page help_pages[VERB_COUNT] = {
    [VERB_RUN] =
        {.usage = {"--config CONFIG INPUT", "run --config CONFIG INPUT"},
         .about = "Simulates the input on a GPU, a cluster or a CPU, checks its values, says where "
                  "the time went, and stores the run in SQLite.",
         .examples = {"gpusim --config h100 gemm:m=256,n=256,k=256",
                      "gpusim --config a100 --set l2.size=20MiB softmax:rows=256 --report run.html",
                      "gpusim --config dgx-h100 llm_decode:model=llama-3.1-70b,tp=8  # slow"},
         .manual = "results.md"},
    [VERB_EXEC] =
        {.usage = {"exec --config CONFIG -- PROGRAM [ARGS]",
                   "exec --config CONFIG -- FILE.cu [ARGS]"},
         .about =
             "Runs a program that was built with `nvcc -cudart shared`, or compiles it first. It "
             "needs no GPU, and its events give simulated times. Its output and exit status are "
             "its own, unless a kernel faults. The summary follows on standard error.",
         .examples = {"gpusim exec --config h100 -- workloads/examples/triad.cu 65536"},
         .manual = "exec.md",
         .own = {[OPT_OUTPUT] = {NULL, "write a trace, to replay on other configs"},
                 [OPT_MAX_INSTRUCTIONS] =
                     {NULL, "a warp that runs more is stopped as an endless loop (default 1e9)"}}},
    [VERB_LIST] =
        {.usage = {"list configs|workloads|params|metrics|policies|labs [WORD]",
                   "list runs [WORD]"},
         .about =
             "Describes what is built in: the presets for `--config`, the workloads and their "
             "keys, the config keys for `--set`, the metrics of a run, the schedulers and other "
             "policies, or the labs. `runs` are those that are stored, with the ids that `compare` "
             "and `report` take. WORD keeps the entry of that name, or else those that mention it.",
         .examples = {"gpusim list workloads", "gpusim list params l2",
                      "gpusim list params --config xeon-8480"},
         .manual = "usage.md",
         .own = {[OPT_CONFIG] = {NULL,
                                 "only the keys and metrics of this machine, with its values"},
                 [OPT_PLUGIN] = {NULL, "add this plug-in's policy, keys and counters; may repeat"},
                 [OPT_DB] = {NULL, "the database of runs (default gpusim.db)"},
                 [OPT_MARKDOWN] = {NULL,
                                   "print workloads, params or metrics as a page of the manual"}}},
    [VERB_COMPARE] =
        {.usage = {"compare CONFIG CONFIG... --input INPUT", "compare ID ID..."},
         .about = "Puts runs side by side, and says why each differs from the first. A number is a "
                  "stored run, from `gpusim list runs`. A config runs the input, and may have keys "
                  "of its own after a colon.",
         .examples = {"gpusim compare h100 h100:sm.count=66 a100 --input softmax:rows=256",
                      "gpusim compare 1 2"},
         .manual = "usage.md",
         .own = {[OPT_SET] = {NULL, "override a key of every config; may repeat"},
                 [OPT_NO_DB] = {NULL, "do not store the runs"},
                 [OPT_REPORT] = {NULL, "write a page with pictures of the comparison"}}},
    [VERB_SWEEP] =
        {.usage = {"sweep --config CONFIG --vary KEY=A,B,C INPUT...", "sweep STUDY.yaml"},
         .about =
             "Runs every combination of some settings, and gives a table, a CSV file and plots. "
             "Points are stored as they end, so the same command resumes a sweep, or extends it.",
         .examples = {"gpusim sweep --config h100 --vary sm.count=33,66,132 softmax:rows=256",
                      "gpusim sweep --config h100,a100 --vary m,n,k=64..256x2 gemm --csv gemm.csv"},
         .manual = "sweeps.md",
         .own = {[OPT_CONFIG] = {NULL, "a YAML file or a preset, or a list of them; may repeat"},
                 [OPT_SET] = {NULL,
                              "set a config's or a workload's key at every point; may repeat"},
                 [OPT_OUTPUT] = {"FOLDER", "write each plot there as SVG"},
                 [OPT_NO_DB] = {NULL, "store nothing, and so resume nothing"},
                 [OPT_REPORT] = {NULL, "write a page with the table and the plots"},
                 [OPT_CHECK] = {NULL, "check values (default: only a launch file's)"},
                 [OPT_METRIC] = {"A,B", "the table's columns, or one formula; may repeat"}}},
    [VERB_EXPLAIN] = {.usage = {"explain --config CONFIG INPUT"},
                      .about = "Runs the input again with each resource doubled or each delay "
                               "halved, and ranks the speed-ups. That costs about 17 runs.",
                      .examples = {"gpusim explain --config h100 stream:elements=1e5"},
                      .manual = "explain.md",
                      .own = {[OPT_NO_DB] = {NULL, "do not store the runs"}}},
    [VERB_REPORT] = {.usage = {"report [--run ID] -o FILE.html",
                               "report [--run ID] --watch|--timeline FILE.json"},
                     .about = "Draws a stored run, or several side by side, in one HTML file that "
                              "opens offline. Warps are shown only if the run captured them.",
                     .examples = {"gpusim report -o latest.html",
                                  "gpusim report --run 1,2 -o both.html"},
                     .manual = "report.md",
                     .own = {[OPT_OUTPUT] = {"FILE.html", "the page to write"},
                             [OPT_DB] = {NULL, "the database to read (default gpusim.db)"}}},
    [VERB_LAB] =
        {.usage = {"lab NAME|NUMBER|FOLDER"},
         .about = "Runs one of the labs on why GPUs win, and when they lose: prints its tables and "
                  "writes its plots. Read its handout first. `gpusim list labs` names them.",
         .examples = {"gpusim lab scheduler --handout", "gpusim lab scheduler"},
         .manual = "labs.md",
         .own = {[OPT_SET] = {NULL, "change a config's or a workload's key, where the lab does not "
                                    "vary it; may repeat"},
                 [OPT_OUTPUT] = {"FOLDER", "for the plots (default NAME-plots)"}}},
    [VERB_TRACE] =
        {.usage = {"trace INPUT... -o FILE"},
         .about = "Records workloads and launch files, one after another, or converts an Accel-Sim "
                  "trace. The `trace.bin` replays on any config that has the units that it needs.",
         .examples = {"gpusim trace softmax:rows=256 gelu:rows=256 -o two.bin",
                      "gpusim --config a100 two.bin"},
         .manual = "trace-format.md",
         .own = {[OPT_CONFIG] = {NULL, "the GPU whose kernels a workload picks (default h100)"},
                 [OPT_OUTPUT] = {NULL, "the trace to write"},
                 [OPT_CHECK] = {NULL, "also compare values with the reference"},
                 [OPT_NO_CHECK] =
                     {NULL, "execute only what the trace needs, even if that hides a fault"}}},
    [VERB_INFO] =
        {.usage = {"info INPUT"},
         .about = "Shows an input's kernels, sizes and instruction mix, and times nothing. It "
                  "reads the whole of a trace, so it also finds any damage.",
         .examples = {"gpusim info gemm:m=256,n=256,k=256",
                      "gpusim info stream:elements=32 --dump"},
         .manual = "lowering.md",
         .own = {[OPT_CONFIG] = {NULL, "the GPU whose kernels a workload picks (default h100)"}}},
    [VERB_VALIDATE] =
        {.usage = {"validate [CASES.csv]"},
         .about = "Simulates cases that were measured on real GPUs, and says how far off the model "
                  "is. With no file it takes the shipped cases, which are over an hour of work for "
                  "one core. It exits 1 if a target is missed.",
         .examples = {"gpusim validate --suite collectives --config dgx-b200 --match all_reduce",
                      "gpusim validate --suite gemm --config h100 --plot gemm.svg  # slow"},
         .manual = "validate.md",
         .own = {[OPT_CONFIG] = {"A,B", "only the rows of these configs"},
                 [OPT_SUITE] = {"A,B", "only the rows of these suites"},
                 [OPT_SET] = {NULL,
                              "override a key in every row, after the row's own; may repeat"}}},
    [VERB_MEASURE] =
        {.usage = {"measure --config CONFIG INPUT..."},
         .about = "Runs workloads or launch files on a real GPU, compares their values with the "
                  "simulator's, and adds their times to a CSV file that `gpusim validate` reads.",
         .examples = {"gpusim measure --config h100 softmax gemm -o mine.csv  # needs a GPU"},
         .manual = "measure.md",
         .own = {[OPT_CONFIG] = {NULL, "the config that describes the real GPU"},
                 [OPT_SET] = {NULL, "override a config key, which the row keeps; may repeat"},
                 [OPT_OUTPUT] = {NULL, "the CSV file to add to (default measured.csv)"},
                 [OPT_CHECK] = {NULL, "compare with the simulator's values, even if that is slow"},
                 [OPT_NO_CHECK] = {NULL, "compare no values"},
                 [OPT_METRIC] = {NULL, "time_us (default), cycles, bandwidth_gbs, gflops, "
                                       "cycles_per_op, power_w or energy_j"},
                 [OPT_SUITE] = {NULL, "the rows' suite (default measured)"}}},
    [VERB_DB] = {.usage = {"db merge OUT IN..."},
                 .about = "Adds to OUT, which may be new, the runs and sweeps of other databases "
                          "that it lacks. The inputs are not changed.",
                 .examples = {"gpusim db merge all.db gpusim.db"},
                 .manual = "slurm.md"},
    [VERB_HELP] =
        {.usage = {"help [COMMAND|WORKLOAD]"},
         .about =
             "Describes a command, as `gpusim COMMAND --help` does, or a workload and its keys.",
         .examples = {"gpusim help sweep", "gpusim help gemm", "gpusim help --man > gpusim.1"},
         .manual = "usage.md"},
};
