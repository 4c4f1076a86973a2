# SPDX-License-Identifier: Apache-2.0

.PHONY: bench soak bench-programs

bench-programs:
	@tests/install-packages build test bench
	@$(MAKE) --no-print-directory -j$$(nproc) all $(O)/tests/sim_reel $(WORKLOADS)

# perf mounts tracefs where it finds none, and leaves it there. So root gets mounts of its own.
BENCH_PYTHON = PERFREEL_BUILD=$(O) PYTHONPATH=tests \
	       $(shell unshare --mount true 2>/dev/null && echo unshare --mount) $(PYTHON) -m

# T= picks parts by name, and ROUNDS= says how often each contender runs.
bench: bench-programs
	@$(BENCH_PYTHON) bench.run $(T) $(addprefix --rounds ,$(ROUNDS))

soak: bench-programs
	@$(BENCH_PYTHON) bench.soak $(addprefix --minutes ,$(MINUTES))
