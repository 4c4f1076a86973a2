# SPDX-License-Identifier: Apache-2.0
"""What is installed from a clone, or from its packages, works once the clone is gone."""

import json
import os
import shutil
import stat
import subprocess

import harness
from live.host import SCHEDLOAD, Sandbox, why_not_live
from package.installed import class_folder, files_below, make


class InstallTest(harness.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.top = class_folder(cls)
        clone = cls.top / "clone"
        subprocess.run(["git", "clone", "-q", harness.TOP.as_uri(), clone], check=True)
        make(clone, f"-j{len(os.sched_getaffinity(0))}", "install", f"PREFIX={cls.top}/prefix")
        staged = [f"DESTDIR={cls.top}/with space", "PREFIX=/opt/reel"]
        make(clone, "install", *staged)
        cls.staged = files_below(cls.top / "with space")
        cls.staged_unit = next(cls.top.glob("with space/**/*-record.service")).read_text()
        (cls.top / "with space/opt/reel/bin/other").touch()
        make(clone, "uninstall", *staged)
        make(clone, "deb")
        cls.debs = {deb.name.split("_")[0]: shutil.move(deb, cls.top)
                    for deb in clone.glob("build/*.deb")}
        cls.changes = subprocess.check_output(["git", "-C", clone, "status", "--porcelain"])
        shutil.rmtree(clone)

    def dpkg(self, *args):
        """Runs dpkg on a root of the test's own, which holds no other package."""
        root = self.tmp / "root"
        (root / "var/lib/dpkg").mkdir(parents=True, exist_ok=True)
        self.command("dpkg", f"--root={root}", "--log=/dev/null", "--force-not-root",
                     "--force-bad-path", "--force-script-chrootless", *args)
        return root / "usr"

    def field(self, package, name):
        return self.command("dpkg-deb", "--field", self.debs[package], name).stdout.strip()

    def records_analyzes_and_exports(self, prefix):
        if why_not_live():
            self.skipTest(why_not_live())
        perfreel = prefix / "bin/perfreel"
        with Sandbox() as box:
            self.command(perfreel, "record", "-G", f"{box.path}/*", "-o", "run.reel", "--",
                         SCHEDLOAD, "neighbor", 1, *box.dirs)
        victim = f"{box.path}/victim"
        self.assertIn(victim, self.command(perfreel, "analyze", "run.reel").stdout)
        self.command(perfreel, "report", "run.db", "--html", "run.html")
        export = [perfreel, "export", "run.db", "--format"]
        windows = [json.loads(line)["perf"]
                   for line in self.command(*export, "json", "-G", victim).stdout.splitlines()]
        waits = harness.scalar(self.tmp / "run.db", "SELECT count(*) FROM waits WHERE cgroup = ?",
                               victim)
        self.assertGreater(waits, 0)
        self.assertEqual(sum(window["sched_latency"]["waits"] for window in windows), waits)
        message = self.command(*export, "protobuf", "-G", "/", "--last", "--bare",
                               text=False).stdout
        decoded = self.command("protoc", "-I", prefix / "share/perfreel", "perfreel.proto",
                               "--decode", "perfreel.PerfStatistics", input=message, text=False)
        self.assertIn(b"timestamp: ", decoded.stdout)

    def test_from_a_clone(self):
        self.records_analyzes_and_exports(self.top / "prefix")

    def test_from_the_packages(self):
        self.records_analyzes_and_exports(self.dpkg("--force-depends", "-i", *self.debs.values()))

    def test_destdir_holds_all_and_is_named_in_nothing(self):
        self.assertEqual(self.staged,
                         [f"opt/reel/{file}" for file in files_below(self.top / "prefix")])
        self.assertIn("\nExecStart=/opt/reel/bin/perfreel-record ", self.staged_unit)

    def test_all_can_be_read_whatever_the_umask(self):
        for root in self.top / "prefix", self.dpkg("--force-depends", "-i", *self.debs.values()):
            for path in root.rglob("*"):
                mode = 0o755 if path.is_dir() or path.parent.name == "bin" else 0o644
                self.assertEqual(stat.S_IMODE(path.stat().st_mode), mode, path)

    def test_uninstall_removes_its_own_files_only(self):
        self.assertEqual(files_below(self.top / "with space"), ["opt/reel/bin/other"])

    def test_the_checkout_stays_clean(self):
        self.assertEqual(self.changes, b"")

    def test_the_recorder_installs_alone_on_nothing(self):
        usr = self.dpkg("-i", self.debs["perfreel-record"])
        self.assertEqual(os.listdir(usr / "bin"), ["perfreel-record"])
        recorder = usr / "bin/perfreel-record"
        self.assertNotIn("INTERP", self.command("readelf", "-l", recorder).stdout)
        self.assertEqual(self.command(recorder, "--version").stdout.split()[1],
                         self.field("perfreel-record", "Version"))
        self.dpkg("--purge", "perfreel-record")
        self.assertEqual(files_below(usr), [])

    def test_the_analyzer_depends_on_its_libraries(self):
        for library in "libc6", "libsqlite3", "libzstd", "libprotobuf-c":
            self.assertIn(library, self.field("perfreel", "Depends"))

    def test_the_packages_hold_what_make_installs(self):
        usr = self.dpkg("--force-depends", "-i", *self.debs.values())
        self.assertEqual(sorted(file.removesuffix(".gz") for file in files_below(usr)
                                if not file.endswith("/copyright")),
                         files_below(self.top / "prefix"))
