# SPDX-License-Identifier: Apache-2.0
#
#   make          builds build/perfreel and build/perfreel-record, and installs nothing
#   make demo     records a small contended workload and prints its report
#   make test     runs the tests
#   make install  installs both below $(DESTDIR)$(PREFIX), and `make deb` packages them
#
# docs/development.md lists the other targets. O= names another build folder, SANITIZE= the
# sanitizers to build with, and WERROR=1 makes warnings errors.

O ?= build
PREFIX ?= /usr/local
CFLAGS ?= -O2 -g
MUSL_CC ?= musl-gcc
PKG_CONFIG ?= pkg-config
PYTHON ?= python3
CLANG ?= clang
BPFTOOL ?= $(or $(shell command -v bpftool),/usr/sbin/bpftool)

WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wundef -Wvla -Wwrite-strings \
	    -Wstrict-prototypes -Wmissing-prototypes $(if $(WERROR),-Werror)
BASE_CFLAGS := -std=gnu11 -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -DHASH_NONFATAL_OOM=1 -pthread \
	       -ffp-contract=off -I. -isystem $(O)/gen $(WARNINGS)
SANITIZE_FLAGS := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all \
		  -fno-omit-frame-pointer)

LIBRARIES := sqlite3 libzstd zlib libprotobuf-c libtraceevent libevent
LIBRARY_CFLAGS = $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --silence-errors --cflags \
		 $(LIBRARIES)))
HOST_CFLAGS = $(BASE_CFLAGS) $(LIBRARY_CFLAGS) $(SANITIZE_FLAGS) $(CPPFLAGS) $(CFLAGS)
HOST_LDFLAGS = -pthread $(SANITIZE_FLAGS) $(CFLAGS) $(LDFLAGS)
HOST_LIBS = $(shell $(PKG_CONFIG) --libs $(LIBRARIES)) -lm

# musl's compiler sees none of the system's headers, so those that the recorder needs are linked
# into a folder of their own. SYSROOT and TRIPLET point a cross build at another set.
TRIPLET ?= $(shell $(CC) -print-multiarch)
MUSL_HEADERS = linux asm-generic $(TRIPLET)/asm asm zstd.h zstd_errors.h xxhash.h uthash.h utlist.h
MUSL_ZSTD ?= $(shell $(CC) -print-file-name=libzstd.a)
MUSL_CFLAGS = $(BASE_CFLAGS) -isystem $(O)/musl/include -O2 -g -ffunction-sections -fdata-sections
MUSL_LDFLAGS = -static -pthread -Wl,--gc-sections

ifeq ($(V),)
say = @printf '  %-6s %s\n' $(1) $@; mkdir -p $(@D);
else
say = mkdir -p $(@D);
endif

need = command -v $(1) >/dev/null || \
	{ echo '$(1) is missing: tests/install-packages build installs what make needs' >&2; exit 1; }

sources = $(wildcard $(1)/*.c $(1)/*/*.c $(1)/*/*/*.c)
FORMAT_SRC := $(call sources,format)
BPF_SRC := $(filter %.bpf.c,$(call sources,record))
RECORD_SRC := $(filter-out $(BPF_SRC),$(call sources,record))
SKELETONS := $(BPF_SRC:%.bpf.c=$(O)/gen/%.skel.h)
ANALYZE_SRC := $(call sources,analyze)
PROTO_SRC := $(patsubst proto/%.proto,$(O)/gen/%.pb-c.c,$(wildcard proto/*.proto))
# Files that the analyzer carries inside it: #include "PATH.inc" gives their bytes and a NUL.
EMBEDDED := $(wildcard $(foreach type,sql html css js,analyze/*/*.$(type) analyze/*/*/*.$(type)))
GENERATED := $(PROTO_SRC) $(EMBEDDED:%=$(O)/gen/%.inc) $(SKELETONS)

objects = $(patsubst %.c,$(O)/obj/%.o,$(1))
FORMAT_OBJ := $(call objects,$(FORMAT_SRC))
RECORD_OBJ := $(call objects,$(RECORD_SRC))
REPLAY_SRC := $(filter analyze/replay/%,$(ANALYZE_SRC))
ANALYZE_OBJ := $(call objects,$(filter-out $(REPLAY_SRC),$(ANALYZE_SRC))) $(O)/obj/replay.o \
	$(PROTO_SRC:.c=.o)

.PHONY: all clean
.DELETE_ON_ERROR:
.SECONDARY:

all: $(O)/perfreel $(O)/perfreel-record

include $(wildcard analyze/*/*.mk analyze/*/*/*.mk)

$(O)/perfreel: $(ANALYZE_OBJ) $(FORMAT_OBJ)
	$(call say,LINK) $(CC) $(HOST_LDFLAGS) -o $@ $^ $(HOST_LIBS)

$(O)/perfreel-record: $(patsubst %.c,$(O)/musl/%.o,$(RECORD_SRC) $(FORMAT_SRC))
	$(call say,LINK) $(MUSL_CC) $(MUSL_LDFLAGS) -o $@ $^ $(MUSL_ZSTD)

$(O)/obj/%.o: %.c | $(GENERATED)
	$(call say,CC) $(CC) $(HOST_CFLAGS) -MD -MP -c -o $@ $<

$(O)/musl/%.o: %.c | $(O)/musl/include $(SKELETONS)
	$(call say,MUSL) $(MUSL_CC) $(MUSL_CFLAGS) -MD -MP -c -o $@ $<

# Replay is compiled as one unit, so that the measures' hooks are inlined into the state machine.
$(O)/obj/replay.o: $(REPLAY_SRC)
	$(call say,CC) $(CC) $(HOST_CFLAGS) -MD -MP -c -o $@ \
		$(addprefix -include ,$(filter-out $<,$(REPLAY_SRC))) $<

$(O)/musl/include:
	@$(call need,$(firstword $(MUSL_CC)))
	$(call say,GEN) mkdir $@ && \
		ln -s $(wildcard $(addprefix $(SYSROOT)/usr/include/,$(sort $(MUSL_HEADERS)))) $@ \
		2>/dev/null || test -e $@/zstd.h

# BPF programs become light skeletons, which load without libbpf. The stamp's name says whether the
# tools are there, so that the skeletons are made again when that changes.
LIBBPF_HEADERS ?= /usr/include/bpf
BPF := $(shell command -v $(CLANG) >/dev/null && $(BPFTOOL) version >/dev/null 2>&1 && \
	 test -e $(LIBBPF_HEADERS)/skel_internal.h && echo on || echo off)
CC_MACROS = $(shell $(CC) -dM -E - </dev/null)
BPF_CFLAGS = -target $(if $(filter __s390x__ __BIG_ENDIAN__ __AARCH64EB__,$(CC_MACROS)),bpfeb,bpfel) \
	     $(if $(filter __x86_64__,$(CC_MACROS)),-DTARGET_X86_64) -mcpu=v3 -O2 -g -Wall \
	     $(if $(WERROR),-Werror) -fdebug-compilation-dir=. -ffreestanding -I. \
	     -isystem $(O)/gen -isystem $(O)/musl/include

$(O)/gen/bpf-$(BPF):
	@mkdir -p $(@D) && rm -f $(@D)/bpf* && ln -s $(LIBBPF_HEADERS) $(@D)/bpf && touch $@
	@test $(BPF) = on || echo 'Building a recorder without BPF, which needs clang, bpftool and' \
		"libbpf's headers: tests/install-packages build installs them" >&2

$(O)/bpf/%.o: %.bpf.c $(O)/gen/bpf-on | $(O)/musl/include
	$(call say,BPF) $(CLANG) $(BPF_CFLAGS) -MMD -MP -c -o $@ $<

ifeq ($(BPF),on)
$(O)/gen/%.skel.h: $(O)/bpf/%.o
	$(call say,SKEL) { printf '#include "record/sys/skeleton.h"\n#define HAVE_BPF 1\n' && \
		$(BPFTOOL) gen skeleton -L $< name $(*F)_bpf; } >$@
else
$(O)/gen/%.skel.h: $(O)/gen/bpf-off
	$(call say,SKEL) : >$@
endif

$(O)/gen/%.pb-c.c: proto/%.proto
	@$(call need,protoc-c)
	$(call say,PROTO) protoc-c --proto_path=proto --c_out=$(@D) $<

$(O)/gen/%.pb-c.o: $(O)/gen/%.pb-c.c | $(GENERATED)
	$(call say,CC) $(CC) $(HOST_CFLAGS) -w -c -o $@ $<

embed = { od -An -v -tu1 $< | sed 's/[0-9][0-9]*/&,/g'; echo 0; } > $@

$(O)/gen/%.inc: %
	$(call say,EMBED) $(embed)

clean:
	rm -rf $(O)

# What is installed, below $(DESTDIR)$(PREFIX). A production host needs only the recorder's files.
RECORD_PAGES := perfreel-record.1 $(patsubst %,perfreel-%.7,recording files cgroups counters install)
ANALYZE_PAGES := perfreel.1 $(patsubst %,perfreel-%.1,analyze report export diff compact cut watch info verify dump) \
	perfreel-format.5 perfreel-codec.5 $(patsubst %,perfreel-%.7,walkthrough inputs latency \
	blame report page diff database recipes export fleet kernels limits sharing watch incidents compatibility)
SHARED_FILES := $(wildcard proto/*.proto) analyze/output/export/clickhouse.sql
COMPLETIONS := share/bash-completion/completions
UNITS := lib/systemd/system
SYSUSERS := lib/sysusers.d/perfreel.conf
man_path = share/man/man$(subst .,,$(suffix $(1)))/$(1)
INSTALLED = $(addprefix bin/,perfreel perfreel-record) $(SYSUSERS) \
	$(patsubst %,$(UNITS)/perfreel-%.service,record watch) \
	$(addprefix $(COMPLETIONS)/,perfreel perfreel-record) \
	$(addprefix share/perfreel/,$(notdir $(SHARED_FILES))) \
	$(foreach page,$(RECORD_PAGES) $(ANALYZE_PAGES),$(call man_path,$(page)))

target = '$(DESTDIR)$(PREFIX)/$(1)'
# Text is generated in place, so that `sudo make install` leaves nothing of root's in $(O).
define install_output
@install -D -m 644 /dev/null $(call target,$(1)) && $(2) >$(call target,$(1))

endef
install_unit = $(call install_output,$(UNITS)/$(2),sed 's|@BINDIR@|$(PREFIX)/bin|' $(1)/$(2).in)
install_pages = $(foreach page,$(1),$(call install_output,$(call man_path,$(page)), \
	docs/man/make-page $(O) $(page) $(ANALYZE_PAGES) $(RECORD_PAGES)))

.PHONY: install install-record install-analyze uninstall deb deb-record deb-analyze

install: install-record install-analyze

install-record: $(O)/perfreel-record
	install -D $< $(call target,bin/perfreel-record)
	$(call install_unit,record,perfreel-record.service)
	$(call install_output,$(COMPLETIONS)/perfreel-record,cat docs/man/completion.bash)
	$(call install_pages,$(RECORD_PAGES))

install-analyze: $(O)/perfreel
	install -D $< $(call target,bin/perfreel)
	install -D -m 644 -t $(call target,share/perfreel) $(SHARED_FILES)
	install -D -m 644 analyze/perfreel.sysusers $(call target,$(SYSUSERS))
	$(call install_unit,analyze,perfreel-watch.service)
	$(call install_output,$(COMPLETIONS)/perfreel,cat docs/man/completion.bash)
	$(call install_pages,$(ANALYZE_PAGES))

uninstall:
	@rm -fv $(foreach file,$(INSTALLED),$(call target,$(file)))
	@rmdir $(call target,share/perfreel) 2>/dev/null || true

VERSION = $(shell sed -n 's/.*PERFREEL_VERSION "\(.*\)"/\1/p' format/base/util.h)
DEB_ARCH ?= $(shell dpkg --print-architecture)
DEB_MAINTAINER ?= perfreel maintainers
STRIP ?= strip
# The Debian packages whose code is in each program, and whose notices must go with it.
NOTICES_record := musl libbpf-dev libzstd-dev libxxhash-dev uthash-dev
NOTICES_analyze := libxxhash-dev uthash-dev
# The views need a newer SQLite than the program's symbols show.
depends_analyze = cd $(root)/../.. && touch debian/control && \
	dpkg-shlibdeps --warnings=0 -xlibsqlite3-0 -O debian/perfreel/usr/bin/perfreel >needs && \
	sed 's/^shlibs:Depends=/Depends: libsqlite3-0 (>= 3.35), /' needs >>debian/perfreel/DEBIAN/control

deb:
	@tests/install-packages build deb
	@$(MAKE) --no-print-directory deb-record deb-analyze

deb-record deb-analyze: name = $(shell sed -n 's/^Package: //p' $*/debian/control)
deb-record deb-analyze: root = $(O)/deb/$*/debian/$(name)
deb-record deb-analyze: deb-%: all
	@rm -rf $(O)/deb/$* && mkdir -p $(root)/DEBIAN $(root)/usr/share/doc/$(name)
	@$(MAKE) -s install-$* DESTDIR=$(root) PREFIX=/usr
	@$(STRIP) $(root)/usr/bin/* && gzip -9nr $(root)/usr/share/man
	@tail -n +1 LICENSE $(wildcard $(NOTICES_$*:%=/usr/share/doc/%/copyright)) \
		>$(root)/usr/share/doc/$(name)/copyright
	@cp $*/debian/* $(root)/DEBIAN
	@printf 'Version: %s\nArchitecture: %s\nMaintainer: %s\nInstalled-Size: %s\n' $(VERSION) \
		$(DEB_ARCH) '$(DEB_MAINTAINER)' $$(du -sk $(root) | cut -f1) >>$(root)/DEBIAN/control
	@$(depends_$*)
	@chmod -R go=u,go-w $(root) && dpkg-deb --root-owner-group -Zgzip --build $(root) $(O)

include tests/tests.mk $(wildcard tests/*/*.mk)
-include $(shell find $(O)/obj $(O)/musl $(O)/bpf -name '*.d' 2>/dev/null)
