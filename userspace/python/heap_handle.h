/* SPDX-License-Identifier: MIT */
#ifndef RALLOC_PYTHON_HEAP_HANDLE_H
#define RALLOC_PYTHON_HEAP_HANDLE_H

#include "native.h"

PyObject *open_heap(PyObject *module, PyObject *args);
PyObject *import_heap(PyObject *module, PyObject *args);
PyObject *unlink_heap(PyObject *module, PyObject *args);

#endif
