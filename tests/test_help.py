"""Help, the man page, `gpusim list --json` and shell completion."""

import json
import os
import re
import shutil
import subprocess
import unittest
from pathlib import Path

from support.harness import GPUSIM, ROOT, Case


class Help(Case):
    def candidates(self, *words):
        lines = self.gpusim("--complete", *words).stdout.splitlines()
        return [line.split("\t")[0] for line in lines]

    def test_the_overview_is_one_screen_and_names_every_command(self):
        overview = self.gpusim("--help").stdout
        self.assertEqual(overview, self.gpusim("help").stdout)
        self.assertLessEqual(len(overview.splitlines()), 24)
        self.assertLessEqual(max(map(len, overview.splitlines())), 80)
        for command in self.candidates(""):
            self.assertRegex(overview, rf"\b{command}\b")

    def test_each_command_describes_just_the_options_that_it_takes(self):
        commands = self.candidates("")
        self.assertIn("sweep", commands)
        for command in commands:
            page = self.gpusim("help", command).stdout
            self.assertEqual(page, self.gpusim(command, "-h").stdout)
            self.assertRegex(page, r"(?s)^Usage: gpusim .*For example:\n  gpusim .*docs/")
            self.assertLessEqual(max(map(len, page.splitlines())), 80, command)
            shown = set(re.findall(r"(?m)^  (?:-o, )?(--[a-z-]+)", page))
            offered = set(self.candidates(command, "--")) - {"--help", "--version"}
            self.assertEqual(shown, offered, command)
        self.assertIn("the trace to write", self.gpusim("help", "trace").stdout)
        self.assertNotIn("--db", self.gpusim("help", "trace").stdout)

    def test_a_wrong_start_says_what_to_type(self):
        for args, message in (("", "Try:   gpusim --config h100 gemm"),
                              ("list", "configs|workloads"), ("lab", "3  latency-hiding"),
                              ("swep --config h100 gemm", "did you mean `gpusim sweep`?"),
                              ("help lsit", "did you mean `gpusim list`?"),
                              ("frobnicate", "`gpusim --help` lists them"),
                              ("gem --config toy", "did you mean gemm?"),
                              ("list labs --markdown", "is for workloads")):
            done = self.gpusim(*args.split(), status=2)
            self.assertIn(message, done.stderr)
            self.assertEqual(done.stdout, "")
        (self.folder / "chain").rename(self.folder / "swep")
        self.gpusim("swep", "--config", "toy", "--no-db")

    def test_a_word_in_the_wrong_place_is_told_where_it_belongs(self):
        self.write("a.cu", "int main() {}\n")
        before = self.files()
        for args, message in (
            ("a.cu", "gpusim exec --config h100 -- a.cu"),
            (f"--config toy {GPUSIM} 12", f"gpusim exec --config toy -- {GPUSIM}"),
            ("info a.cu", "-o trace.bin -- a.cu"),
            ("exec --config toy ./a -n 5", "put -- before"),
            ("toy gemm", "write --config toy"),
            ("validate h100", "write --config h100"),
            ("-c toy gemm", "did you mean --config?"),
            ("version", "did you mean `gpusim --version`?"),
            ("--config toy gemm m=8", " gemm:m=8"),
            ("--config toy --m 8 gemm", " gemm:m=VALUE"),
            ("--config toy --set m=8 gemm", " gemm:m=8"),
            ("--config toy l2.size=1MiB gemm", "write --set l2.size=1MiB"),
            ("--config toy --l2.size 1MiB gemm", "write --set l2.size=VALUE"),
            ("--config toy --set l2.size=1 MiB gemm", "no spaces, as l2.size="),
            ("--config toy --set sm.count=1,2 chain", "sweep --vary"),
            ("--config toy --vary sm.count=1,2 chain", "which is for `sweep`"),
            ("--config toy,h100 chain", "use `gpusim compare`"),
            ("--config toy chain --json a.json", "--json > a.json"),
            ("--config toy chain --report --json", "--report needs a value"),
            ("sweep --config toy chain -o a.csv", "write --csv a.csv"),
            ("info llm_decode:tp=2", "gpusim --config dgx-h100 llm_decode:tp=2\n"),
            ("list labs a b", "'b' is one argument too many"),
        ):
            done = self.gpusim(*args.split(), status=2)
            self.assertIn(message, done.stderr)
            self.assertEqual((done.stdout, self.files()), ("", before), args)
        self.assertIn("only the last --config counts, so h100 is left out",
                      self.gpusim("--config", "h100", "--config", "toy", "chain").stderr)

    def test_a_whole_validation_says_at_once_how_long_it_takes(self):
        with self.start("validate", "--threads", 1) as process:
            first = process.stderr.readline()
            process.kill()
        self.assertRegex(first, r"validating all \d+ rows.* processor time")

    @unittest.skipUnless(shutil.which("groff"), "needs groff")
    def test_the_man_page_has_every_command_and_no_warning(self):
        done = subprocess.run(["groff", "-man", "-ww", "-Tascii", "-P-cbou"], capture_output=True,
                              input=self.gpusim("help", "--man").stdout, text=True, check=True)
        self.assertEqual(done.stderr, "")
        for command in self.candidates(""):
            self.assertIn(f"\n   gpusim {command}\n", done.stdout)
        self.assertIn("--vary KEY=A,B,C", done.stdout)

    def test_lists_as_json_have_what_the_text_has(self):
        for what in set(self.candidates("list", "")) - {"runs"}:
            text = " ".join(self.gpusim("list", what).stdout.split())
            entries = json.loads(self.gpusim("list", what, "--json").stdout)[what]
            self.assertGreater(len(entries), 5)
            for entry in entries:
                self.assertIn(entry["name"], text)
                self.assertIn(entry["help"], text)
        toy = json.loads(self.gpusim("list", "params", "--json", "--config", "toy").stdout)
        self.assertEqual([toy["params"][0][field]
                          for field in ("name", "default", "value", "machines")],
                         ["sm.count", "132", "2", ["gpu"]])

    def test_a_word_narrows_a_list(self):
        def names(what, word):
            listed = json.loads(self.gpusim("list", what, word, "--json").stdout)[what]
            return [entry["name"] for entry in listed]

        self.assertEqual(names("workloads", "gemm"), ["gemm"])
        self.assertEqual(names("workloads", "LLM_"), ["llm_prefill", "llm_decode", "llm_train"])
        self.assertEqual(names("metrics", "dram__bytes_read.sum"), ["dram_read_bytes"])
        self.assertEqual(names("params", "colour"), [])
        self.assertIn("none of the", self.gpusim("list", "params", "colour", status=2).stderr)

    def test_a_workload_has_help(self):
        page = self.gpusim("help", "gemm").stdout
        self.assertRegex(page, r"(?s)^Usage: gpusim --config CONFIG gemm.*layout=nt")
        self.assertNotIn("softmax", page)
        self.assertEqual(page, self.gpusim("--config", "nothing", "gemm:m=1", "--help").stdout)

    def test_stored_runs_are_listed(self):
        self.assertIn("no database", self.gpusim("list", "runs", status=2).stderr)
        results = [self.result(config, "chain", "--db", "my.db") for config in ("toy", "v100")]
        runs = json.loads(self.gpusim("list", "runs", "--db", "my.db", "--json").stdout)["runs"]
        for run, result in zip(runs, results, strict=True):
            self.assertEqual([run[field] for field in ("id", "config", "input", "bound")],
                             [result[field] for field in ("run_id", "config", "input", "bound")])
            self.assertAlmostEqual(run["time_us"], result["metrics"]["time_us"])
        self.assertRegex(self.gpusim("list", "runs", "toy", "--db", "my.db").stdout,
                         r"\A +1  \S+ +550 ns  chain on toy\n\Z")

    def test_candidates(self):
        for line, expected in (
            ("sw", "sweep swiglu swiglu_backward :files"),
            ("--config h1", ":files h100"),
            ("sweep --config=a100,h2", ":files --config=a100,h200"),
            ("--set sm.cl", "sm.clock="),
            ("sweep --vary sm.scheduler=lrr,gt", "sm.scheduler=lrr,gto sm.scheduler=lrr,gty"),
            ("--config h100 gemm:m=4,la", "gemm:m=4,layout="),
            ("info gemm:dtype=int", "gemm:dtype=int8 gemm:dtype=int4"),
            ("compare h100:l2.si", "h100:l2.size="),
            ("compare h100 a100 --input poi", "pointer_chase :files"),
            ("lab ro", "roofline :files"),
            ("list p", "params policies"),
            ("list params l", ""),
            ("--config toy sweep --va", "--vary"),
            ("help soft", "softmax"),
            ("trace --d", ""),
            ("--threads ", ""),
            ("--db ", ":files"),
        ):
            self.assertEqual(self.candidates(*line.split(" ")), expected.split(), line)

    def shell(self, *command):
        path = f"{Path(GPUSIM).parent}:{os.environ['PATH']}"
        return subprocess.run(command, cwd=self.folder, text=True, check=True,
                              stdout=subprocess.PIPE,
                              env={**os.environ, "PATH": path, "HOME": str(self.folder)}).stdout

    def test_bash(self):
        script = ('source "$0"; compopt() { :; }; COMP_LINE=$1 COMP_POINT=${#1};'
                  '_gpusim gpusim "$2"; echo "${COMPREPLY[@]}"')
        for line, word, expected in (("gpusim --set sm.scheduler=g", "g", "gto gty"),
                                     ("gpusim db ", "", "merge"),
                                     ("gpusim info cha", "cha", "chain")):
            printed = self.shell("bash", "-c", script, ROOT / "completions/gpusim.bash", line, word)
            self.assertEqual(printed.strip(), expected)

    @unittest.skipUnless(shutil.which("fish"), "needs fish")
    def test_fish(self):
        for line, expected in (("--set sm.scheduler=lr", "sm.scheduler=lrr"), ("info cha", "chain"),
                               ("db ", "merge"), ("--db=cha", "--db=chain")):
            printed = self.shell("fish", "-N", "-c", "source $argv[1]; complete -C $argv[2]",
                                 ROOT / "completions/gpusim.fish", f"gpusim {line}")
            self.assertEqual(re.findall(r"(?m)^\S+", printed), [expected])

    @unittest.skipUnless(shutil.which("zsh"), "needs zsh")
    def test_zsh(self):
        """Types each line and a Tab at an interactive zsh, in which Ctrl-T shows the line."""
        self.write("setup", f"""autoload compinit; compinit -uD
            source {ROOT}/completions/gpusim.zsh
            show() {{ print -r -- $BUFFER >>lines; BUFFER= }}
            zle -N show; bindkey -e; bindkey '^T' show; print $((6 * 7))ready""")
        script = r"""zmodload zsh/zpty; zpty z zsh -fi
            zpty -w z "source setup"; zpty -r z ignored "*42ready*"
            for line; do zpty -wn z "gpusim $line"$'\t\x14'; done
            zpty -w z exit; zpty -r z"""
        self.shell("zsh", "-fc", script, "zsh", "--set sm.cl", "info gemm:dtype=b", "info cha")
        self.assertEqual((self.folder / "lines").read_text().splitlines(),
                         ["gpusim --set sm.clock=", "gpusim info gemm:dtype=bf16 ",
                          "gpusim info chain "])


class Yaml(Case):
    def test_spaces_that_are_not_spaces_are_named(self):
        launches = "launches:\n  - {kernel: k, grid: [1]}\n"
        for args, text, message in (
            ("--config f chain", "sm:\n  count: 2\n\tclock: 1 GHz\n", "f:3: .* tab"),
            ("--config f chain", "sm:\n\xa0\xa0count: 2\n", "f:2: .* non-breaking"),
            ("--config f chain", "extends:\xa0toy\nsm.count: 2\n", "f:1: .* non-breaking"),
            ("info f", launches.replace("  ", "\t"), "f:2: .* tab"),
            ("info f", launches.replace("  ", "\xa0\xa0"), "f:2: .* non-breaking"),
            ("info f", launches.replace(", ", ",\xa0"), "f:2: .* non-breaking"),
            ("lab f", "title: a\nexperiments:\n-\xa0name: b\n", "f:3: .* non-breaking"),
        ):
            self.write("f", text)
            self.assertRegex(self.gpusim(*args.split(), status=2).stderr, message)
        self.write("f", "extends: toy\t# a,\xa0b\nl2.size: 1\xa0MiB\n")
        self.gpusim("--config", "f", "--no-db", "chain")


if __name__ == "__main__":
    unittest.main()
