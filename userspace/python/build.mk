# SPDX-License-Identifier: MIT
# The Python package, in build/python/, and its wheel, in build/wheel/.

# Any version from 3.11 on gives an extension that works with all of them.
PYTHON ?= $(firstword $(wildcard /usr/bin/python3) python3)
PYTHON_INCLUDE = $(shell '$(PYTHON)' -c 'import sysconfig; print(sysconfig.get_path("include"))')
PYTHON_FILES := $(patsubst userspace/%,build/%,$(wildcard $(addprefix userspace/python/ralloc/,*.py *.pyi py.typed)))
# The package has its own copy of libralloc. Debian's sets this to nothing and uses libralloc1.
PYTHON_LDFLAGS ?= -Wl,-rpath,'$$ORIGIN'

build/obj/userspace/python/%.o: OBJECT_CFLAGS = -isystem '$(PYTHON_INCLUDE)' -fvisibility=hidden \
	-fno-plt -Wno-missing-field-initializers

build/python/ralloc/_native.abi3.so: $(call objects,userspace/python/*.c) build/lib/libralloc.so
	@mkdir -p $(@D)
	$(CC) $(LDFLAGS) -shared $(filter %.o,$^) -Lbuild/lib -lralloc $(PYTHON_LDFLAGS) -o $@

build/python/ralloc/libralloc.so.1: build/lib/libralloc.so.1
	install -D $< $@

$(PYTHON_FILES): build/%: userspace/%
	install -D -m 644 $< $@

.PHONY: python python-package wheel
python:
	@$(call shell_variables,PYTHON) $(call prerequisites,python)
	@$(MAKE) python-package

python-package: $(PYTHON_FILES) $(addprefix build/python/ralloc/,_native.abi3.so libralloc.so.1)

wheel:
	@mkdir -p build/wheel
	+@PYTHONPATH=userspace/python '$(PYTHON)' -Bc \
		'import build_backend; print("build/wheel/" + build_backend.build_wheel("build/wheel"))'
