# SPDX-License-Identifier: Apache-2.0
"""Runs tests/live/ in a guest, which needs 9p over virtio: built in, or as modules by the image."""

import lzma
import os
import shlex
import sys

import harness
from guest import machine

# The tests whose figures depend on the kernel. All of them would take too long under emulation.
WORDS = os.environ.get("LIVE", "Accuracy Counters Membership Blame test_states.States").split()


class LiveTest(machine.GuestTestCase):
    def modules(self):
        """Copies of the modules that 9p needs, for an image named ROOT/boot/vmlinuz-RELEASE."""
        root, release = self.kernel.parent.parent, self.kernel.name.partition("-")[2]
        folders = [folder for folder in (root / "lib/modules" / release,
                                         root / "usr/lib/modules" / release) if folder.is_dir()]
        if not release or not folders:
            return []
        names = {path.name.split(".")[0].replace("-", "_"): path
                 for path in folders[0].rglob("*.ko*")}
        order = {}

        def need(name):
            if name in names and name not in order:
                data = names[name].read_bytes()
                data = lzma.decompress(data) if names[name].suffix == ".xz" else data
                for other in data.partition(b"\0depends=")[2].partition(b"\0")[0].split(b","):
                    need(other.decode().replace("-", "_"))
                order[name] = self.tmp / f"{len(order):02}-{name}.ko"
                order[name].write_bytes(data)

        for name in ("virtio_pci", "9pnet_virtio", "9p"):
            need(name)
        return order.values()

    def run_live(self, cgroups):
        command = ["on-host-root", "/usr/bin/env", f"PATH={os.environ['PATH']}:/usr/sbin:/sbin",
                   f"PERFREEL_BUILD={harness.BUILD}", "PERFREEL_GUEST=1", "PYTHONUNBUFFERED=1",
                   sys.executable, str(harness.TOP / "tests/run.py"), "live",
                   *(f"-k{word}" for word in WORDS)]
        output = self.boot(shlex.join(command), machine.HERE / "inside/on-host-root",
                           *self.modules(), CGROUPS=cgroups, SHARE="/", LIMIT=900)
        print(f"\ncgroup {cgroups}: {output.splitlines()[-1]}")
        self.assertRegex(output, r"\n[1-9]\d* passed, 0 failed, 0 skipped")

    def test_on_cgroup_v1(self):
        self.run_live("v1")

    def test_on_cgroup_v2(self):
        self.run_live("v2")
