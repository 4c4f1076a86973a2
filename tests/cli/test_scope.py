# SPDX-License-Identifier: Apache-2.0
"""Ranges of time, and the names by which cgroups and hosts are shown and chosen."""

from cli.test_report import ID, UID, ReportCase
from harness import query
from scene import MS, S, US, Scene

OTHER_ID = "fedcba9876543210" * 4
POD = f"/kubepods.slice/kubepods-pod{UID.replace('-', '_')}.slice"
CONTAINER = f"{POD}/cri-containerd-{ID}.scope"


class RangeTest(ReportCase):
    def stairs(self):
        """In second n, /web waits n + 1 times for 10 ms behind /batch."""
        scene = Scene(windows=6)
        for second in range(6):
            for i in range(second + 1):
                scene.wait(second * S + US + i * 50 * MS, "/web", 10 * MS, "/batch")
            scene.count(second, "/web", "page-faults", 10 ** second)
        scene.lose(5 * S + 900 * MS, 5 * S + 950 * MS, 9)
        return self.load(scene)

    def test_every_spelling_takes_the_windows_that_overlap(self):
        db = self.stairs()
        for start, end in [("1s", "3s"), ("1.9s", "2.1s"), ("22:13:21", "22:13:23"),
                           ("23:13:21.5+01:00", "2023-11-14 22:13:22.500"),
                           ("@1700000001", "2023-11-14T22:13:23Z")]:
            self.report(db, "--from", start, "--to", end, "-G", "/web")
            self.says("2 windows, from 2023-11-14 22:13:21.000 to 2023-11-14 22:13:23.000 UTC, "
                      "2.00 s traced")
            self.assertEqual(self.table("Waits for a CPU")[0][:3], ["/web", "5", "50.0 ms"])
            self.assertEqual(self.table("Counters")[0][2], "110")
            self.assertNotIn("gap", self.text.lower())
        self.report(db, "--from", "5s")
        self.says("1 gap with 9 lost events, 5.0% of the time")

    def test_a_range_of_everything_changes_no_figure(self):
        db = self.stairs()
        self.report(db)
        whole = self.text
        self.report(db, "--from", "22:13")
        for section in "Findings", "Waits for a CPU", "What they waited for", "Counters":
            self.assertIn(section + self.text.partition(section)[2].partition("\n\n")[0], whole)

    def test_the_header_of_a_part_that_was_analyzed_is_that_part(self):
        self.stairs()
        self.report(self.analyze("0.reel", "--from", "1s", "--to", "3s"))
        self.says("2.00 s from 2023-11-14 22:13:21 UTC, 2.00 s traced")

    def test_a_range_that_takes_nothing_says_what_there_is(self):
        db = self.stairs()
        for flags in ["--from", "1m"], ["--to", "22:13"], ["--from", "3s", "--to", "2s"]:
            self.assertIn("the data is from 2023-11-14 22:13:20.000 to 2023-11-14 22:13:26.000",
                          self.perfreel("report", db, *flags, status=1).stderr)
        self.assertIn("time of day", self.perfreel("report", db, "--to", "noon", status=2).stderr)

    def test_a_time_of_day_that_came_twice_is_refused(self):
        db = self.load(Scene(windows=3, window=86400 * S).waits(3, "/web", MS))
        self.assertIn("give the date",
                      self.perfreel("report", db, "--from", "14:03", status=1).stderr)


class LabelsTest(ReportCase):
    def chosen(self, db, text):
        self.report(db, "--cgroup", text)
        return self.names()

    def test_whatever_is_shown_can_be_typed_back(self):
        deep = "/" + "/".join(["a-rather-long-level"] * 3)
        paths = ["/", CONTAINER, f"{POD}/cri-containerd-{OTHER_ID}.scope", f"/docker/{ID[::-1]}",
                 f"/mesos/{UID[::-1][:20]}", f"/x/one{deep}/leaf-of-it", f"/x/two{deep}/leaf-of-it",
                 f"/y/three{deep}/another-leaf"]
        for hosts in ["solo"], [f"prod-web-{n:04}.us-east-1.compute.example.com" for n in (1, 2)]:
            scenes = [Scene(host) for host in hosts]
            for scene in scenes:
                for i, path in enumerate(paths):
                    scene.wait(US + i * 10 * MS, path, MS)
            db = self.load(*scenes)
            self.report(db, "--top", "0", "--sort", "name")
            shown = self.names()
            self.assertEqual(len(set(shown)), len(paths) * len(hosts))
            for label in shown:
                self.assertEqual(self.chosen(db, label), [label])
        self.assertIn("prod-web-0002:pod a1b2c3d4/0123456789ab", shown)
        self.assertIn(f"prod-web-0001:/y/...{deep[20:]}/another-leaf", shown)

    def test_an_id_finds_its_container_or_pod(self):
        scene = Scene().waits(2, CONTAINER, MS).waits(2, f"{POD}/crio-{OTHER_ID}.scope", US, cpu=1)
        db = self.load(scene)
        for text in ID, ID[:12], ID[:12].upper(), f"containerd://{ID}":
            self.assertEqual(self.chosen(db, text), ["pod a1b2c3d4/0123456789ab"])
        self.assertEqual(len(self.chosen(db, UID)), 2)
        self.perfreel("report", db, "--cgroup", ID[:3], status=1)

    def test_hosts_that_differ_only_in_their_domains_keep_those(self):
        db = self.load(*(Scene(f"frontend-proxy.{site}.prod.example.com").waits(1, "/web", MS)
                         for site in ("ams", "fra")))
        self.report(db)
        self.assertEqual(self.names(), ["frontend-proxy.ams:/web", "frontend-proxy.fra:/web"])
        self.assertEqual(self.chosen(db, "frontend-proxy.fra.prod.example.com:/web"),
                         ["frontend-proxy.fra:/web"])


class NamesTest(ReportCase):
    def setUp(self):
        super().setUp()
        scene = Scene()
        for i, path in enumerate([CONTAINER, f"{POD}/cri-containerd-{OTHER_ID}.scope", "/batch"]):
            scene.wait(US + i * 10 * MS, path, (3 - i) * MS)
        scene.write(self.tmp / "a.reel")

    def named(self, text, **options):
        (self.tmp / "names").write_bytes(text.encode())
        return self.analyze("a.reel", "--names", "names", **options)

    def test_a_table_as_people_save_it(self):
        name = "shop/web-1/nginx"
        for text in [f"{CONTAINER}\t{name}\n/batch\tetl\n", f"{name},{ID[:12]}\netl,/batch/",
                     f"\ufeffOur pods\r\n\r\nName;Image;Container ID\r\n{name};x;{ID.upper()}\r\n"
                     ";;\r\netl;;batch\r\n",
                     f'# today\ncgroup,name\n"containerd://{ID}", {name}\n0::/batch,etl\n/gone,x']:
            self.report(self.named(text))
            self.assertEqual(self.names(), [name, "shop/web-1/fedcba987654", "etl"], text)

    def test_any_part_of_a_name_can_be_typed_but_a_path_wins(self):
        db = self.named(f"{ID}\tshop/web-1/batch\n{OTHER_ID}\tshop/web-1/envoy\n")
        for text, rows in [("shop/web-1/batch", 1), ("envoy", 1), ("web-1", 2), ("shop/*/*", 2),
                           ("pod a1b2c3d4/0123456789ab", 1)]:
            self.report(db, "--cgroup", text)
            self.assertEqual([name[:5] for name in self.names()], ["shop/"] * rows)
        self.report(db, "--cgroup", "batch")
        self.assertEqual(self.names(), ["/batch"])

    def test_namesakes_get_their_ids(self):
        db = self.named(f"{ID}\tweb\n{OTHER_ID}\tweb\n")
        self.report(db, "--cgroup", "web")
        self.assertEqual(self.names(), ["web@0123456789ab", "web@fedcba987654"])
        self.report(db, "--cgroup", "web@fedcba987654")
        self.assertEqual(self.names(), ["web@fedcba987654"])

    def test_names_can_be_added_when_the_recording_is_gone(self):
        db = self.analyze("a.reel")
        (self.tmp / "names").write_text(f"{UID}\tshop/web\x1b\n")
        self.perfreel("analyze", "--append", "--names", "names", "-o", db)
        self.assertEqual(query(db, "SELECT cgroup, name FROM cgroups WHERE name NOT NULL"),
                         [{"cgroup": POD, "name": r"shop/web\x1b"}])

    def test_a_bad_table_is_refused_and_a_useless_one_noted(self):
        for text, status, message in [
                ("/a\tx\n/a\ty\n", 1, "names:2: /a is called y here and x above"),
                ("just words\n", 1, "no line is a header with the columns cgroup and name"),
                ("/a,x\n/b,y,z\n", 1, "names:2: the row has 3 columns"),
                ("/a," + "x" * 513, 1, "names:1: the name is longer than 512 bytes"),
                ("/elsewhere\tx\n", 0, "no row of --names")]:
            (self.tmp / "names").write_text(text)
            self.assertIn(message, self.perfreel("analyze", "a.reel", "--names", "names", "-f",
                                                 status=status).stderr)
