# SPDX-License-Identifier: Apache-2.0
#
# Builds both programs for arm64, against Debian's libraries unpacked under $(O), and replays the
# fixtures with that analyzer under qemu-user.

CROSS := $(O)/arm64
CROSS_TRIPLET := aarch64-linux-gnu
CROSS_CC ?= $(CROSS_TRIPLET)-gcc
CROSS_ROOT := $(abspath $(CROSS)/sysroot)
CROSS_LIB := $(CROSS_ROOT)/usr/lib/$(CROSS_TRIPLET)
CROSS_EMULATOR := qemu-aarch64 -L /usr/$(CROSS_TRIPLET) -E LD_LIBRARY_PATH=$(CROSS_LIB)
# Of a -dev package alone, the linker takes the static archive. libtracecmd has none.
CROSS_PACKAGES := musl-dev linux-libc-dev libzstd-dev zlib1g-dev libxxhash-dev uthash-dev \
		  libsqlite3-dev libprotobuf-c-dev libtraceevent-dev libtracefs-dev \
		  libevent-dev libevent-2.1-7 libtracecmd-dev libtracecmd1 libtracefs1 libtraceevent1 libzstd1

.PHONY: test-cross check-cross

$(CROSS)/musl.specs:
	@tests/guest/unpack-packages arm64 $(CROSS_ROOT) $(CROSS_PACKAGES)
	@sed 's| /usr/| $(CROSS_ROOT)/usr/|g; s|-L/usr/|-L$(CROSS_ROOT)/usr/|g; s|^/usr/|$(CROSS_ROOT)/usr/|' \
		$(CROSS_ROOT)/usr/lib/aarch64-linux-musl/musl-gcc.specs > $@

check-cross: $(CROSS)/musl.specs
	@PKG_CONFIG_SYSROOT_DIR=$(CROSS_ROOT) PKG_CONFIG_LIBDIR=$(CROSS_LIB)/pkgconfig \
		$(MAKE) --no-print-directory O=$(CROSS) CC='$(CROSS_CC)' SYSROOT=$(CROSS_ROOT) \
		MUSL_CC='$(CROSS_CC) -specs $<' MUSL_ZSTD=$(CROSS_LIB)/libzstd.a \
		CPPFLAGS='-isystem $(CROSS_ROOT)/usr/include' \
		LDFLAGS='-L$(CROSS_LIB) -Wl,-rpath-link,$(CROSS_LIB)' all
	@# With no folder of libraries, only a static arm64 program starts.
	qemu-aarch64 $(CROSS)/perfreel-record --version
	@PERFREEL_BUILD=$(CROSS) PERFREEL_EMULATOR='$(CROSS_EMULATOR)' \
		$(PYTHON) tests/run.py cli -k test_fixtures -k test_forms

test-cross:
	@tests/install-packages build cross
	@$(MAKE) --no-print-directory -j$$(nproc) check-cross
