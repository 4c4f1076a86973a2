# SPDX-License-Identifier: Apache-2.0
"""Synthetic Kubernetes nodes, with the long names that real ones have."""

import hashlib
import random
import uuid
from pathlib import Path
from typing import List

from scene import MS, S, US, Scene

CONTAINERS = {"shop/web-7d9c6b5f4-x2x9k/nginx": "burstable",
              "shop/cart-5b8f7c-q7wzn/cart": "burstable", "shop/db-0/postgres": "burstable",
              "batch/reindex-28471-lmn4p/indexer": "besteffort"}
WEB, CART, DB, BATCH = CONTAINERS
KUBELET = "/system.slice/kubelet.service"
SLOW_HOST, LOSSY_HOST = 17, 5


def host_name(number: int) -> str:
    return f"prod-web-eu-west-{number:02}.k8s.compute.example.com"


def path_of(container: str) -> str:
    digest, kind = hashlib.sha256(container.encode()).hexdigest(), CONTAINERS[container]
    pod = str(uuid.UUID(digest[32:])).replace("-", "_")
    return (f"/kubepods.slice/kubepods-{kind}.slice/kubepods-{kind}-pod{pod}.slice/"
            f"cri-containerd-{digest}.scope")


def write_names(path: Path) -> Path:
    """For analyze --names."""
    path.write_text("".join(f"{path_of(name)}\t{name}\n" for name in CONTAINERS))
    return path


class NodeScene(Scene):
    """A container's threads are named after it."""

    def thread(self, path: str, comm: str, cpu: int = 0) -> int:
        is_new, tid = (path, comm, cpu) not in self.threads, super().thread(path, comm, cpu)
        if is_new:
            name = next((name for name in CONTAINERS if path_of(name) == path), "kubelet")
            self.script.do("comm", tid, name.split("/")[-1])
        return tid


def busy_second(scene: Scene, rng: random.Random, second: int, crowded: bool, slots: int) -> None:
    web, cart, db, batch = map(path_of, CONTAINERS)
    for slot in range(slots):
        at = second * S + slot * (S // slots) + US
        short = int(rng.lognormvariate(10.2, 0.7))
        if crowded and rng.random() < 0.8:
            scene.wait(at, web, min(int(rng.lognormvariate(16, 0.4)), 19 * MS), batch, 4 * MS)
        else:
            scene.wait(at, web, short * (1 + slot % 2 * 7), web if slot % 2 else None, 4 * MS)
        path = [cart, db][slot % 2] if slot % 10 else KUBELET
        behind = db if slot % 4 == 2 else None
        scene.wait(at + rng.randrange(8 * MS), path, short * (5 if behind else 1), behind,
                   rng.randrange(3 * MS, 14 * MS), cpu=1)
    cycles = rng.randrange(470, 490) * MS
    scene.count(second, web, "task-clock", slots * 4 * MS)
    scene.count(second, web, "cycles", cycles)
    scene.count(second, web, "instructions", int(cycles * (0.9 if crowded else 1.6)))


def node(number: int, crowded: range = range(0), seconds: int = 60, slots: int = 40) -> Scene:
    """In the crowded seconds a batch job takes the web server's CPU."""
    scene, rng = NodeScene(host_name(number), windows=seconds), random.Random(number)
    for second in range(seconds):
        busy_second(scene, rng, second, second in crowded, slots)
    if number == LOSSY_HOST:
        scene.lose(seconds * S * 3 // 4 + 24 * MS, seconds * S * 3 // 4 + 24500 * US, 1234)
    return scene


def write_fleet(folder: Path, hosts: int = 40) -> List[Path]:
    return [node(number, range(12, 17) if number == SLOW_HOST else range(0), 30, 20)
            .write(folder / f"{number}.reel") for number in range(hosts)]
