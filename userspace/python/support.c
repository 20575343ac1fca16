// SPDX-License-Identifier: MIT
/* Exceptions, argument converters and copying. */
#include "native.h"

/* A copy of this many bytes takes long enough to be worth releasing the GIL. */
#define MIN_UNLOCKED_COPY_SIZE	(1 << 20)

static PyObject *create_error, *empty_exception, *full_exception;

static PyObject *import_attribute(const char *module_name, const char *name)
{
	PyObject *module = PyImport_ImportModule(module_name);
	PyObject *attribute = module ? PyObject_GetAttrString(module, name) : NULL;

	Py_XDECREF(module);
	return attribute;
}

int import_exceptions(void)
{
	create_error = import_attribute("ralloc._errors", "create_error");
	empty_exception = create_error ? import_attribute("queue", "Empty") : NULL;
	full_exception = empty_exception ? import_attribute("queue", "Full") : NULL;
	return full_exception ? 0 : -1;
}

/* Raise the ralloc.Error for errno, with @name, which may be NULL, as its filename. */
void *raise_error(const char *name)
{
	int number = errno;
	PyObject *error = PyObject_CallFunction(create_error, "isz", number,
						ralloc_strerror(number), name);

	if (error) {
		PyErr_SetObject((PyObject *)Py_TYPE(error), error);
		Py_DECREF(error);
	}
	return NULL;
}

void *raise_would_block(bool is_sender)
{
	PyErr_SetNone(is_sender ? full_exception : empty_exception);
	return NULL;
}

/* The instance is filled with zeroes. */
void *create_instance(PyTypeObject *type)
{
	return PyType_GenericAlloc(type, 0);
}

void free_instance(void *instance)
{
	PyTypeObject *type = Py_TYPE((PyObject *)instance);

	PyObject_Free(instance);
	Py_DECREF((PyObject *)type);
}

/* An "O&" converter to size_t. Unlike the unsigned formats, it checks the range. */
int convert_size(PyObject *number, void *result)
{
	Py_ssize_t value = PyNumber_AsSsize_t(number, PyExc_OverflowError);

	if (value < 0 && !PyErr_Occurred())
		PyErr_Format(PyExc_ValueError, "a size or count must not be negative, got %zd", value);
	*(size_t *)result = value;
	return value >= 0;
}

/* Likewise, to unsigned int. */
int convert_unsigned(PyObject *number, void *result)
{
	size_t value;

	if (!convert_size(number, &value))
		return 0;
	if (value > UINT_MAX)
		PyErr_Format(PyExc_OverflowError, "%zu exceeds the maximum of %u", value, UINT_MAX);
	*(unsigned int *)result = value;
	return value <= UINT_MAX;
}

/* May release the GIL. */
void copy_memory(void *destination, const void *source, size_t size)
{
	PyThreadState *thread = size >= MIN_UNLOCKED_COPY_SIZE ? PyEval_SaveThread() : NULL;

	if (size)
		memcpy(destination, source, size);
	if (thread)
		PyEval_RestoreThread(thread);
}

/* May release the GIL. */
PyObject *copy_to_bytes(const void *source, size_t size)
{
	PyObject *bytes = PyBytes_FromStringAndSize(NULL, size);

	if (bytes)
		copy_memory(PyBytes_AsString(bytes), source, size);
	return bytes;
}
