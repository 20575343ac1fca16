# SPDX-License-Identifier: MIT
# ralloc-port is Python, and finds its other files beside the target of this link.

userland: build/bin/ralloc-port

build/bin/ralloc-port:
	@mkdir -p $(@D)
	ln -sfr userspace/port/ralloc-port $@
