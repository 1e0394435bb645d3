"""An installed gpusim finds its presets and workloads from any folder."""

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

    def test_cmake_install(self):
        self.shell("cmake", "--install", BUILD, "--prefix", "installed")
        self.check_installed("installed")

    def test_debian_package(self):
        self.shell("cpack", "--config", BUILD / "CPackConfig.cmake")
        package = next(self.folder.glob("gpusim_*.deb"))
        self.assertIn("libsqlite3", self.shell("dpkg-deb", "--field", package, "Depends"))
        self.shell("dpkg-deb", "--extract", package, "unpacked")
        self.check_installed("unpacked/usr")


if __name__ == "__main__":
    unittest.main()
