# SPDX-License-Identifier: Apache-2.0
"""Where each fuzzer starts: pieces of the fixtures and of synthetic recordings."""

import gzip
import random
import re
import struct
import subprocess
import tempfile
from pathlib import Path
from typing import Iterator

from harness import FIXTURES, TOOLS

IMPORTED = FIXTURES / "imported"
FORMS = FIXTURES / "forms"
FORMAT = re.compile(rb"(name: \w+\nID: (\d+)\n.*?print fmt: [^\n]*\n)", re.S)


def zstd(data: bytes, *flags: str) -> bytes:
    return subprocess.check_output(["zstd", "-c", *flags], input=data)


def container() -> Iterator[bytes]:
    with tempfile.NamedTemporaryFile() as file:
        for kernel, order in enumerate(["little", "big", "little", "little", "big"]):
            subprocess.run([TOOLS / "sample_reel", str(kernel), order, file.name], check=True)
            yield Path(file.name).read_bytes()


def payload() -> Iterator[bytes]:
    for reel in container():
        while reel:
            start = 8 + struct.unpack_from("<I", reel, 4)[0]
            end = start
            if reel[8:16] == b"perfreel":
                end += struct.unpack_from("<I", reel, 120)[0]
                yield zstd(reel[start:end], "-d")
            reel = reel[end:]


def tracepoint() -> Iterator[bytes]:
    for data in payload():
        for text, number in FORMAT.findall(data):
            yield text + b"\0" + struct.pack("<H", int(number)) + b"\1\0\0\0\0\0" * 16


def perf_data() -> Iterator[bytes]:
    """Each fixture with only the start of its records, and once as a compressed file."""
    for path in sorted(IMPORTED.glob("*/*.perf.data.gz")):
        data = gzip.decompress(path.read_bytes())
        start, size = struct.unpack_from("<QQ", data, 40)
        records, at = b"", start
        while at < start + size and len(records) < 3000:
            kind, _, length = struct.unpack_from("<IHH", data, at)
            records += data[at:at + length] if kind == 9 or not records else b""
            at += length
        rest = bytearray(data[start + size:])
        for feature in range(bin(int.from_bytes(data[72:104], "little")).count("1")):
            (offset,) = struct.unpack_from("<Q", rest, 16 * feature)
            struct.pack_into("<Q", rest, 16 * feature, offset - size + len(records))
        short = data[:48] + struct.pack("<Q", len(records)) + data[56:start] + records + rest
        yield short
        # The same as perf writes it to a pipe: attributes and tracing data become records.
        attr_size, attrs, attrs_size = struct.unpack_from("<QQQ", data, 16)
        pipe = data[:8] + struct.pack("<Q", 16)
        for at in range(attrs, attrs + attrs_size, attr_size):
            ids, ids_size = struct.unpack_from("<QQ", data, at + attr_size - 16)
            body = data[at:at + attr_size - 16] + data[ids:ids + ids_size]
            pipe += struct.pack("<IHH", 64, 0, 8 + len(body)) + body
        offset, length = struct.unpack_from("<QQ", data, start + size)
        tracing = data[offset:offset + length] + bytes(-length % 8)
        pipe += struct.pack("<IHHQ", 66, 0, 16, len(tracing)) + tracing
        yield pipe + records
        packed = zstd(records)
        yield pipe + struct.pack("<IHH", 81, 0, 8 + len(packed)) + packed
    yield gzip.compress(short, mtime=0)


def trace_dat() -> Iterator[bytes]:
    yield (FORMS / "trace-dat.dat").read_bytes()


def trace_text() -> Iterator[bytes]:
    yield from (path.read_bytes() for path in sorted(FORMS.glob("*.txt")))
    for path in sorted(IMPORTED.glob("*/*.txt.gz")):
        lines = gzip.decompress(path.read_bytes()).splitlines(keepends=True)
        truth = path.with_name(path.name.split(".")[0] + ".truth.tsv").read_bytes()
        yield b"".join(lines[:20])
        for at in range(100, len(lines), len(lines) // 4):
            yield b"".join(lines[at:at + 12]) + b"\0" + b"".join(truth.splitlines(True)[:8])
        yield b"".join({re.search(rb"sched_\w+|$", line)[0]: line for line in lines}.values())


def perf_stat() -> Iterator[bytes]:
    yield from (path.read_bytes() for path in sorted(FORMS.glob("stat-*")))
    for path in sorted(IMPORTED.glob("*/stat-*.csv")):
        yield path.read_bytes()
    yield gzip.compress(path.read_bytes(), mtime=0)
    yield zstd(path.read_bytes())
    yield (b'{"interval" : 1.001, "cpu" : "0", "counter-value" : "5.000000", "unit" : "msec", '
           b'"event" : "task-clock", "cgroup" : "a\\u00e9", "event-runtime" : 1000, '
           b'"pcnt-running" : 50.00, "metric-value" : 0.5, "metric-unit" : "CPUs utilized"}\n')
    yield (b"# started on Thu Jan  1 12:00:00 2026\n\n Performance counter stats for 'system wide':"
           b"\n\n 1,234.56 msec task-clock a # 1.0 CPUs utilized\n 5,678 cycles a (50.00%)\n"
           b" <not counted> branches a\n\n 1.001 seconds time elapsed\n")
    yield b"1.0,S0-D0-C1,2,7,,cycles,a,1000,100.00,,\n1.0,S0,2,9,ns,duration_time,a,9,100.00,,\n"


def names() -> Iterator[bytes]:
    pod, container = "0123abcd-0123-0123-0123-0123456789ab", "0a" * 32
    scope = f"/kubepods.slice/kubepods-pod{pod.replace('-', '_')}.slice"
    for table, path in (
            (f"{container[:12]}\tweb\n", f"/system.slice/docker-{container}.scope"),
            (f'Pods\n\nName;UID;Node\r\n"shop/""cart""";{pod};n1\r\n', scope),
            (f"| id | name |\n|---|---|\n| containerd://{container} | db |\n", f"/a/{container}"),
            ("# names\ncgroup,name\n0::/a//b/,batch\n/c,\n", "/a/b")):
        yield f"{table}\0{path}".encode()
        yield table.encode("utf-16") + f"\0{path}".encode()
        yield gzip.compress(table.encode(), mtime=0) + f"\0{path}".encode()


def host_files() -> Iterator[bytes]:
    yield b"nr_periods 10\nnr_throttled 2\nthrottled_time 5\nthrottled_usec 5\n"
    yield b"max 100000\n"
    yield b"50000 100000\n12\n7\n"
    yield b"0-3,8\n"
    yield (b"30 25 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw\n"
           b"31 25 0:27 /a\\040b /c rw - cgroup none rw,cpu,cpuacct,perf_event\n")
    yield b"{cycles:u,instructions},r1a8,L1-dcache-load-misses,sched:sched_switch\n"
    yield b"cpu/e,f=0x3,name=x,config1=2/k\nconfig:0-7,32-35\nf=1\n2.3e-10\n"


def words() -> Iterator[bytes]:
    yield from [b"1.5secs", b"64MiB", b"2026-01-31T13:00:00.5+01:00", b"@1769860800.25",
                b"/a/**/[!b-d]?*\0/a/x/y/ez", b"p99>+20%,cycles<1.5,max>10ms",
                b"\xe2\x80\xae\033\xff",
                b"/kubepods/burstable/pod0123abcd-0123-0123-0123-0123456789ab/" + b"0a" * 32,
                b"/system.slice/docker-" + b"0a" * 32 + b".scope"]


def rings() -> Iterator[bytes]:
    entries = struct.pack("=I8sIIII8s", 2 | 5 << 5, b"switch", 30, 1, 0, 12, b"long")
    yield struct.pack("=QQ", 2000, len(entries) | 3 << 30) + entries + struct.pack("=Q", 9)
    yield (b"\tfield: local_t commit;\toffset:8;\tsize:8;\n"
           b"\tfield: char data;\toffset:16;\tsize:4080;\n")
    yield (struct.pack("=IHHQI12s", 9, 0, 32, 2000, 12, b"switch") * 3
           + struct.pack("=IHHQQ", 2, 0, 24, 1, 5) + struct.pack("=IHHQ8s", 19, 0, 24, 7, b"/a"))


def database() -> Iterator[bytes]:
    for output in range(9):
        yield bytes([output, 0])
    # In every row of a column: the largest and the least integer, infinity, NULL, an escape code.
    values = [b"\2\77\1", b"\2\77\2", b"\4\xf0\x7f", b"\0", b"\6\33[2J"]
    for column in range(160):
        for output in range(9):
            yield bytes([output, 0, column, 0xff]) + values[(column + output) % len(values)]


def write(name: str, folder: Path) -> None:
    """Fuzzers whose input is a list of steps start from random ones."""
    noise = random.Random(1)
    make = globals().get(name, lambda: (noise.randbytes(size) for size in range(1, 64)))
    inputs = [data for data in make() if len(data) <= 16384]
    folder.mkdir(parents=True)
    for number, data in enumerate(inputs):
        (folder / f"seed-{number}").write_bytes(data)
