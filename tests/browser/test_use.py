# SPDX-License-Identifier: Apache-2.0
"""The web page in use: with a keyboard, on a phone, through a link, and with awkward names."""

from browser import cluster
from browser.case import PageCase
from browser.driver import DOWN, ENTER, TAB, UP
from harness import BUILD, FIXTURES, query
from scene import incident

TAG = "/shop/<img src=x onerror=document.title=1>"
SCRIPT = "/x</script><script>document.title=2</script><!--"
WEB = cluster.path_of(cluster.WEB)


class UseTest(PageCase):
    def load_node(self, named=True):
        flags = ["--names", cluster.write_names(self.tmp / "names.tsv")] if named else []
        return self.load(cluster.node(cluster.LOSSY_HOST, range(20, 26)), *flags)

    def focused(self):
        return self.browser.run("return document.activeElement.id || document.activeElement.title")

    def test_names_stay_text_and_nothing_is_requested(self):
        self.load(incident(TAG, SCRIPT))
        self.assertIn(SCRIPT, self.exact_parts())
        self.assertIn(TAG, self.browser.run("return document.title"))
        self.assertEqual(self.browser.each("img, script", "e.tagName"), ["SCRIPT", "SCRIPT"])
        self.assertEqual(self.browser.run("return performance.getEntriesByType('resource')"), [])

    def test_a_link_a_reload_and_back_keep_the_choice(self):
        def choice():
            return self.text("#name"), self.chosen_bins(), self.text("title")
        self.load(incident())
        at_first = choice()
        self.choose("/shop/db")
        self.drag(".by-cause", 10.5 / 60, 19.5 / 60)
        chosen, fragment = choice(), self.browser.run("return location.hash")
        self.assertEqual(chosen[:2], ("/shop/db", [10, 19]))
        self.assertRegex(chosen[2], "^/shop/db · 22:13:30 to 22:13:40 UTC · .*example")
        self.browser.navigate("refresh")
        self.assertEqual(choice(), chosen)
        self.browser.navigate("back")
        self.assertEqual(choice()[:2], ("/shop/db", [0, 59]))
        self.browser.navigate("back")
        self.assertEqual(choice(), at_first)
        self.browser.open(self.page, fragment)
        self.assertEqual(choice(), chosen)
        self.browser.open(self.page, "#cgroup=/gone")
        self.assertIn("cgroup /gone", self.text("#unknown"))

    def test_the_keyboard_chooses_a_cgroup_and_a_range_and_keeps_the_focus(self):
        self.load(incident())
        self.browser.type("#filter", "cart")
        for _ in range(8):
            if self.focused() != "/shop/cart":
                self.browser.press(TAB)
        self.browser.press(ENTER)
        self.assertEqual((self.text("#name"), self.focused()), ("/shop/cart", "/shop/cart"))
        for _ in range(8):
            if self.focused() != "from":
                self.browser.press(TAB)
        self.browser.press(DOWN * 3 + TAB + UP * 2)
        self.assertEqual((self.chosen_bins(), self.focused()), ([3, 57], "to"))
        self.browser.press(TAB + ENTER)
        self.assertEqual((self.chosen_bins(), self.focused()), ([0, 59], "reset"))

    def test_on_a_phone_a_tap_reads_a_value_and_a_swipe_chooses_a_range(self):
        self.browser.emulate(390, 800)
        self.load_node()
        self.assertEqual(self.browser.run("return document.documentElement.scrollWidth"), 390)
        self.drag(".by-cause", 22.5 / 60, 22.5 / 60, "touch")
        self.assertIn("22:13:42.000 to 22:13:43.000", self.text("#tip:not([hidden])"))
        self.drag(".by-cause", 10.5 / 60, 40.5 / 60, "touch")
        self.assertEqual(self.chosen_bins(), [10, 40])

    def test_the_table_sorts_and_folds(self):
        def shop():
            return self.browser.each("#listing [data-path^='/shop/']", "e.dataset.path")
        by_run = [row["cgroup"] for row in query(self.load(incident()), """
            SELECT cgroup FROM cgroup_latency WHERE cgroup GLOB '/shop/*' ORDER BY run_ns""")]
        self.browser.click("#listing th[data-key=run] a")
        self.assertEqual(shop(), by_run[::-1])
        self.browser.click("#listing th[data-key=run] a")
        self.assertEqual(shop(), by_run)
        self.browser.click("#listing [data-path='/shop'] button")
        self.assertEqual(shop(), [])

    def test_kubernetes_names_are_whole_and_distinct_and_the_filter_finds_each(self):
        for named in False, True:
            self.load_node(named)
            for view in "tree", "list":
                self.go(view=view)
                rows = self.browser.each("#listing tbody tr",
                                         "[e.dataset.path, e.firstChild.innerText]")
                self.assertEqual(len({name for _, name in rows}), len(rows), rows)
                self.assertEqual(self.browser.each(".scroll", "e.scrollWidth - e.clientWidth"), [0])
                for path, name in rows:
                    self.go(filter=name)
                    self.assertIn(path, self.browser.each("#listing tbody tr", "e.dataset.path"))
        self.assertIn([WEB, cluster.WEB], rows)
        self.browser.type("#filter", " nonsense")
        self.assertRegex(self.text("#listing-note"), "No cgroup matches “.* nonsense”")

    def serious_faults(self):
        self.browser.run((BUILD / "npm/node_modules/axe-core/axe.min.js").read_text())
        return self.browser.call("/execute/async", {"args": [], "script": """
            axe.run().then(({violations}) => arguments[0](violations
                .filter(({impact}) => impact === 'serious' || impact === 'critical')
                .flatMap(({id, nodes}) => nodes.map(node => `${id}: ${node.html}`))))"""})

    def test_axe_finds_nothing_serious_in_either_theme(self):
        sources = [self.load_node(), self.analyze(*cluster.write_fleet(self.tmp, 20)),
                   FIXTURES / "6.12/neighbor.reel", FIXTURES / "imported/4.19/stat-cgroup.csv"]
        backgrounds = set()
        for source in sources:
            for width, dark in (1280, False), (1280, True), (390, True):
                with self.subTest(source=source, width=width, dark=dark):
                    self.browser.emulate(width, dark=dark)
                    self.open(source)
                    self.assertEqual(self.serious_faults(), [])
                    backgrounds.update(self.browser.each("body", "getComputedStyle(e).background"))
        self.browser.click("#theme")
        self.assertEqual(len(backgrounds), 2)
        self.assertIn("rgb(243", self.browser.each("body", "getComputedStyle(e).background")[0])
        self.browser.run("document.getElementById('heading').style.color = '#ddd'")
        self.assertRegex(self.serious_faults()[0], "^color-contrast")
