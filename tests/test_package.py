"""An installed gpusim finds its presets from any folder."""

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
        summary = self.shell(f"{prefix}/bin/gpusim", "--config", "a100.yaml",
                             f"{prefix}/share/gpusim/traces/trace.bin")
        self.assertIn("trace.bin on a100", summary)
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
