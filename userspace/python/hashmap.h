/* SPDX-License-Identifier: MIT */
#ifndef RALLOC_PYTHON_HASHMAP_H
#define RALLOC_PYTHON_HASHMAP_H

#include "native.h"

PyObject *hashmap_open(struct heap_handle *handle, PyObject *args);

#endif
