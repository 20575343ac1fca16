/* SPDX-License-Identifier: MIT */
#ifndef RALLOC_PYTHON_BUFFER_H
#define RALLOC_PYTHON_BUFFER_H

#include "allocation.h"

/* The values are DLPack's type codes. */
enum element_kind { KIND_INT = 0, KIND_UINT = 1, KIND_FLOAT = 2, KIND_BOOL = 6 };

struct element_type {
	char format[2];		/* as in the struct module */
	unsigned char size;
	enum element_kind kind;
};

/* ralloc.Buffer: an immutable, C-contiguous view of part of an allocation. */
struct buffer {
	PyVarObject base;
	struct allocation *allocation;
	char *data;
	Py_ssize_t size;
	const struct element_type *element;
	int dimension_count;
	bool readonly;
	Py_ssize_t dimensions[];	/* the shape, and then the strides in bytes */
};

PyObject *buffer_create_view(struct allocation *allocation, size_t offset, size_t size, bool readonly);
PyObject *buffer_allocate(struct heap_handle *handle, PyObject *args);

/* dlpack.c */
PyObject *buffer_export_dlpack(struct buffer *self, PyObject *args, PyObject *keywords);
PyObject *buffer_get_dlpack_device(struct buffer *self, PyObject *unused);

#endif
