"""An installed gpusim finds its presets from any folder, and other projects find its library."""

import subprocess
import unittest
from pathlib import Path

from support.harness import GPUSIM, Case

BUILD = Path(GPUSIM).parent


class Package(Case):
    def shell(self, *command):
        return subprocess.run(command, cwd=self.folder, check=True, text=True,
                              stdout=subprocess.PIPE).stdout

    def check_installed(self, prefix):
        summary = self.shell(f"{prefix}/bin/gpusim", "--config", "a100.yaml", "gemm:m=9,n=9,k=9")
        self.assertRegex(summary, "(?s)on a100.*Check +pass")
        self.assertTrue((self.folder / prefix / "share/gpusim/traces/trace.bin").exists())
        self.assertTrue((self.folder / prefix / "share/gpusim/configs/h100.yaml").exists())
        share = self.folder / prefix / "share"
        self.assertIn(".SS gpusim sweep", (share / "man/man1/gpusim.1").read_text())
        for file in ("bash-completion/completions/gpusim", "zsh/vendor-completions/_gpusim",
                     "fish/vendor_completions.d/gpusim.fish",
                     "doc/gpusim/docs/reference/config.md", "doc/gpusim/sim/include/gpusim.h"):
            self.assertTrue((share / file).exists(), file)

    def test_cmake_install(self):
        self.shell("cmake", "--install", BUILD, "--prefix", "installed")
        self.check_installed("installed")

    def test_another_project_uses_the_library(self):
        self.shell("cmake", "--install", BUILD, "--prefix", "first")
        prefix = (self.folder / "first").rename(self.folder / "moved")
        example = prefix / "share/gpusim/workloads/library"
        self.shell("cmake", "-S", example, "-B", "project", f"-DCMAKE_PREFIX_PATH={prefix}")
        self.shell("cmake", "--build", "project")
        printed = self.shell("project/gather", "toy")
        last = self.result("toy", "gather.bin")["metrics"]
        self.assertIn(f"stride 64: {last['time_us']:g} us", printed)
        self.assertIn(f"us, {64 * 8 * 8 * 32 * 4} bytes", printed.splitlines()[0])

        package = next(prefix.glob("**/gpusim.pc"))
        flags = self.shell("pkg-config", "--cflags", "--libs", package).split()
        self.shell("cc", "-std=c99", "-Wall", "-Werror", example / "gather.c", *flags,
                   f"-Wl,-rpath,{package.parents[1]}")
        self.assertEqual(self.shell("./a.out", "toy"), printed)
        symbols = self.shell("nm", "-D", "--defined-only", package.parents[1] / "libgpusim.so")
        self.assertEqual([line for line in symbols.splitlines() if " gpusim_" not in line], [])

    def test_debian_package(self):
        self.shell("cpack", "--config", BUILD / "CPackConfig.cmake")
        package = next(self.folder.glob("gpusim_*.deb"))
        self.assertIn("libsqlite3", self.shell("dpkg-deb", "--field", package, "Depends"))
        self.shell("dpkg-deb", "--extract", package, "unpacked")
        self.check_installed("unpacked/usr")


if __name__ == "__main__":
    unittest.main()
