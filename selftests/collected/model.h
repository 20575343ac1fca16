/* SPDX-License-Identifier: MIT */
#ifndef SELFTESTS_COLLECTED_MODEL_H
#define SELFTESTS_COLLECTED_MODEL_H

#include "lists.h"

struct model;

struct model *model_create(struct ralloc_gc_thread *me);
bool model_mutate(struct model *model, struct ralloc_gc_heap *heap, uint64_t seed, int steps);
bool model_matches(struct model *model, struct ralloc_gc_thread *me);

#endif
