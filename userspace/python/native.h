/* SPDX-License-Identifier: MIT */
/*
 * What every file of the extension module ralloc._native shares. Include it first. Functions
 * are called with the GIL, and fail with an exception set, unless their comment says otherwise.
 */
#ifndef RALLOC_PYTHON_NATIVE_H
#define RALLOC_PYTHON_NATIVE_H

#define Py_LIMITED_API	0x030b0000
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <errno.h>
#include <ralloc.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Only the extension's own functions create instances, so none is ever half initialized. */
#define NATIVE_TYPE_FLAGS \
	(Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION)

/* For a PyMethodDef whose function has another signature than PyCFunction. */
#define AS_METHOD(function)	((PyCFunction)(void (*)(void))(function))

/* One open of a heap. Everything that points into the heap has a reference to it. */
struct heap_handle {
	PyObject base;
	struct ralloc_heap *heap;
	int spawn_fd;		/* exported for child processes, or -1 */
	bool readonly;
};

/* module.c creates a type from each of these. */
extern PyType_Spec buffer_spec, endpoint_spec, hashmap_spec, heap_handle_spec, job_spec;
extern PyTypeObject *buffer_type, *endpoint_type, *hashmap_type, *heap_handle_type, *job_type;

/* support.c */
int import_exceptions(void);
void *raise_error(const char *name);
void *raise_would_block(bool is_sender);
void *create_instance(PyTypeObject *type);
void free_instance(void *instance);
int convert_unsigned(PyObject *number, void *result);
int convert_size(PyObject *number, void *result);
void copy_memory(void *destination, const void *source, size_t size);
PyObject *copy_to_bytes(const void *source, size_t size);

#endif
