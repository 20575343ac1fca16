# SPDX-License-Identifier: MIT
#
#   make             the module for the running kernel (or KDIR=) and userland
#   make install     under DESTDIR and PREFIX; make uninstall undoes it
#   make deb         Debian packages, in build/deb/
#   make demo        a tour, in a virtual machine
#   make check       linters and tests, in virtual machines
#   make fuzz, make soak, ...    the slow tests; see Documentation/testing.rst
#   make bench       beside the peers; SUITE= picks one
#
# Everything is built under build/.

VERSION := $(shell sed -n '1s/.*(\(.*\)).*/\1/p' debian/changelog)

KDIR ?= /lib/modules/$(shell uname -r)/build
KERNEL ?= latest
CFLAGS ?= -O2 -g
CXXFLAGS ?= -O2 -g

MAKEFLAGS += --no-print-directory --no-builtin-rules
.DELETE_ON_ERROR:
.SECONDARY:

.PHONY: all module guest demo check check-install check-arm64 check-6.1 check-6.12 lint clean
all:
	@$(call prerequisites,module userland)
	@$(MAKE) module userland

include userspace/build.mk packaging/build.mk
include $(wildcard userspace/*/build.mk selftests/build.mk)

# $(call kbuild,DIR,KDIR,ARGS,CROSS_COMPILE). Older kernels build a module only beside
# its sources, so DIR gets a tree of links to them. CC is for userland: the module is
# built by the kernel's compiler.
define kbuild
mkdir -p $(1)/selftests/bench
find $(1) -xtype l -delete
cp -rsf $(CURDIR)/Kbuild $(CURDIR)/kmod $(1)/
cp -rsf $(CURDIR)/selftests/bench/kmod $(1)/selftests/bench/
$(MAKE) -C $(2) M=$(CURDIR)/$(1) CONFIG_DEBUG_INFO_BTF_MODULES= $(3) \
	$(if $(4),CROSS_COMPILE=$(4)) $$(packaging/kernel-compiler $(2) $(4)) modules
endef

# Kbuild goes by dates, and would keep objects that were made for another kernel.
module:
	@$(call prerequisites,module)
	@cmp -s $(KDIR)/include/generated/utsrelease.h build/host/utsrelease.h || rm -rf build/host
	@mkdir -p build/host && cp -u $(KDIR)/include/generated/utsrelease.h build/host/
	+$(call kbuild,build/host,$(KDIR),,$(CROSS_COMPILE))

# $(call cross,ARCH,ARGS) makes userland targets for another architecture, in
# build/cross/ARCH/build/.
define cross
mkdir -p build/cross/$(1)
ln -sfr Makefile debian packaging selftests uapi userspace build/cross/$(1)/
$(MAKE) -C build/cross/$(1) CC=$(1)-linux-gnu-gcc CXX=$(1)-linux-gnu-g++ AR=$(1)-linux-gnu-ar $(2)
endef

# What selftests/vm/run needs for KERNEL.
guest: guest-module $(if $(filter arm64,$(KERNEL)),arm64-userland,userland)
GUEST_ARCH_arm64 := ARCH=arm64
GUEST_ARCH_uml := ARCH=um
.PHONY: guest-module arm64-userland
guest-module:
	+$(call kbuild,build/$(KERNEL),"$$(selftests/vm/kernel $(KERNEL))/build",RALLOC_TESTS=y \
		$(GUEST_ARCH_$(KERNEL)),$(if $(filter arm64,$(KERNEL)),aarch64-linux-gnu-))

# The step tests drive x86 registers through ptrace.
ARM64_TESTS = $(filter-out selftests/shared/step/%,$(basename $(shell find selftests -name '*_test.c*')))

arm64-userland:
	+$(call cross,aarch64,LDFLAGS="-L$$(selftests/vm/kernel arm64-root)/usr/lib/aarch64-linux-gnu" \
		userland $(ARM64_TESTS:%=build/%))

# For 32-bit x86: make i686 TARGETS=build/lib/libralloc.so
.PHONY: i686
i686:
	+$(call cross,i686,$(or $(TARGETS),build/lib/libralloc.so build/lib/libralloc.a))

demo:
	@scripts/need gcc libc6-dev
	@selftests/vm/run -- build/examples/demo
	@$(MAKE) -s bench SUITE=kernel BENCH_ARGS=--brief

check:
	@selftests/check

check-install:
	@selftests/install/check

# Every job that takes its kernels from the environment.
check-arm64 check-6.1 check-6.12: check-%:
	@selftests/vm/run --kernel $* --print-kdir >/dev/null
	@KERNELS=$* selftests/check $(basename $(notdir \
		$(shell grep -rl --include='*.job' KERNELS selftests)))

lint:
	@scripts/lint

.PHONY: lint-module
lint-module:
	+$(call kbuild,build/lint,$(KDIR),W=1 KCFLAGS=-Werror C=1 CF=-Wsparse-error)

# The manual, in build/docs/. kernel-doc comes from the kernel's source.
SPHINX_SETTINGS := project=ralloc release=$(VERSION) extensions=kerneldoc primary_domain=c \
	kerneldoc_srctree=$(CURDIR) highlight_language=none html_theme=sphinx_rtd_theme \
	html_show_copyright=0 c_id_attributes=__always_inline,__must_check,__percpu,__user,__malloc

.PHONY: docs
docs:
	@scripts/need python3-sphinx python3-sphinx-rtd-theme
	export srctree="$$(selftests/vm/kernel source)" PYTHONDONTWRITEBYTECODE=1 && \
		PYTHONPATH="$$srctree/Documentation/sphinx" \
		sphinx-build -CqW --keep-going $(SPHINX_SETTINGS:%=-D %) Documentation build/docs

clean:
	rm -rf build

-include $(shell find build/obj -name '*.d' 2>/dev/null)
