// SPDX-License-Identifier: MIT
/// Convert slab calls and cache types to ralloc's.
///
/// The kernel's kfree() does not know ralloc's objects, so whether an allocation may change
/// depends on all files of a module. ralloc-port works that out, and passes -D plan=FILE:
/// a JSON pair of the "file:line:column:kind" of each name to change, and the new names.
// Options: --no-includes --include-headers

@initialize:python@
plan_path << virtual.plan;
@@
import json
import os

with open(plan_path) as plan_file:
    positions, ralloc_names = json.load(plan_file)
planned_positions = set(positions)

def is_planned(positions, kind):
    first = positions[0]
    key = f"{os.path.basename(first.file)}:{first.line}:{first.column}:{kind}"
    return key in planned_positions

def get_ralloc_name(slab_name):
    return ralloc_names[slab_name]

@cache_type@
position p : script:python() { is_planned(p, "type") };
@@
 struct
-	kmem_cache@p
+	ralloc_cache

@call@
identifier slab_name =~ "^(k|v?memdup_|strndup_user|mempool_|KMEM_CACHE)";
position p : script:python() { is_planned(p, "call") };
fresh identifier ralloc_name = script:python(slab_name) { get_ralloc_name(slab_name) };
@@
-	slab_name@p
+	ralloc_name
