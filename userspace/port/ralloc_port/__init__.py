# SPDX-License-Identifier: MIT
"""The implementation of ralloc-port.

Each module imports only those before it: source, macros, declarations, slab_api,
kernel_api, graph, program, calls, evaluator, analysis, plan, rewrite, command.
"""
