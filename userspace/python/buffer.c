// SPDX-License-Identifier: MIT
/* ralloc.Buffer and the buffer protocol. It has no close(), since NumPy keeps raw pointers. */
#include "buffer.h"

#include <stdckdint.h>

PyTypeObject *buffer_type;

static const struct element_type element_types[] = {
	{ "B", sizeof(char), KIND_UINT },	{ "b", sizeof(char), KIND_INT },
	{ "H", sizeof(short), KIND_UINT },	{ "h", sizeof(short), KIND_INT },
	{ "I", sizeof(int), KIND_UINT },	{ "i", sizeof(int), KIND_INT },
	{ "L", sizeof(long), KIND_UINT },	{ "l", sizeof(long), KIND_INT },
	{ "Q", sizeof(long long), KIND_UINT },	{ "q", sizeof(long long), KIND_INT },
	{ "e", 2, KIND_FLOAT },			{ "f", sizeof(float), KIND_FLOAT },
	{ "d", sizeof(double), KIND_FLOAT },	{ "?", sizeof(bool), KIND_BOOL },
	{},
};

static const struct element_type *find_element_type(const char *format)
{
	for (const struct element_type *element = element_types; element->size; element++)
		if (!strcmp(element->format, format))
			return element;
	PyErr_Format(PyExc_ValueError, "format must be one character of 'bBhHiIlLqQefd?', got '%s'",
		     format);
	return NULL;
}

static struct buffer *create_buffer(const struct element_type *element, int dimension_count)
{
	struct buffer *self = (struct buffer *)PyType_GenericAlloc(buffer_type, 2 * dimension_count);

	if (self) {
		self->element = element;
		self->dimension_count = dimension_count;
	}
	return self;
}

/* A buffer with no memory yet. @args is a shape, which is a tuple, and a format. */
static struct buffer *create_shaped_buffer(PyObject *args)
{
	const struct element_type *element;
	Py_ssize_t dimension_count;
	struct buffer *self;
	const char *format;
	PyObject *shape;

	if (!PyArg_ParseTuple(args, "O!s", &PyTuple_Type, &shape, &format))
		return NULL;
	dimension_count = PyTuple_Size(shape);
	if (dimension_count > PyBUF_MAX_NDIM)
		return (void *)PyErr_Format(PyExc_ValueError, "shape has %zd dimensions; the maximum is %d",
					    dimension_count, PyBUF_MAX_NDIM);
	element = find_element_type(format);
	self = element ? create_buffer(element, dimension_count) : NULL;
	if (!self)
		return NULL;

	self->size = element->size;
	for (Py_ssize_t i = dimension_count; i--;) {
		self->dimensions[dimension_count + i] = self->size;
		if (convert_size(PyTuple_GetItem(shape, i), &self->dimensions[i]) &&
		    !ckd_mul(&self->size, self->size, self->dimensions[i]))
			continue;
		if (!PyErr_Occurred())
			PyErr_Format(PyExc_OverflowError, "the size of shape %R overflows", shape);
		Py_DECREF((PyObject *)self);
		return NULL;
	}
	return self;
}

static PyObject *attach_memory(struct buffer *self, struct allocation *allocation, char *data,
			       bool readonly)
{
	allocation->use_count++;
	self->allocation = allocation;
	self->data = data;
	self->readonly = readonly || allocation->handle->readonly;
	return (PyObject *)self;
}

PyObject *buffer_create_view(struct allocation *allocation, size_t offset, size_t size, bool readonly)
{
	struct buffer *self = create_buffer(&element_types[0], 1);

	if (!self)
		return NULL;
	self->size = size;
	self->dimensions[0] = size;
	self->dimensions[1] = 1;
	return attach_memory(self, allocation, allocation->address + offset, readonly);
}

PyObject *buffer_allocate(struct heap_handle *handle, PyObject *args)
{
	struct buffer *self = create_shaped_buffer(args);

	if (!self)
		return NULL;
	self->allocation = allocation_create(handle, self->size);
	if (!self->allocation) {
		Py_DECREF((PyObject *)self);
		return NULL;
	}
	self->data = self->allocation->address;
	return (PyObject *)self;
}

static PyObject *buffer_reshape(struct buffer *self, PyObject *args)
{
	struct buffer *view = create_shaped_buffer(args);

	if (!view)
		return NULL;
	if (view->size == self->size)
		return attach_memory(view, self->allocation, self->data, self->readonly);
	PyErr_Format(PyExc_ValueError, "the shape has %zd bytes, but the buffer has %zd", view->size,
		     self->size);
	Py_DECREF((PyObject *)view);
	return NULL;
}

static void buffer_dealloc(struct buffer *self)
{
	allocation_release(self->allocation);
	free_instance(self);
}

static int buffer_export(struct buffer *self, Py_buffer *view, int flags)
{
	if (PyBuffer_FillInfo(view, (PyObject *)self, self->data, self->size, self->readonly, flags))
		return -1;
	/* A consumer that asks for no shape gets plain bytes. */
	if (!view->shape)
		return 0;
	view->itemsize = self->element->size;
	view->ndim = self->dimension_count;
	view->shape = view->ndim ? self->dimensions : NULL;
	view->strides = view->ndim && view->strides ? self->dimensions + view->ndim : NULL;
	view->format = view->format ? (char *)self->element->format : NULL;
	if ((flags & PyBUF_F_CONTIGUOUS) != PyBUF_F_CONTIGUOUS || PyBuffer_IsContiguous(view, 'F'))
		return 0;
	PyBuffer_Release(view);
	PyErr_SetString(PyExc_BufferError, "the buffer is not Fortran contiguous");
	return -1;
}

static PyObject *buffer_get_size(struct buffer *self, void *)
{
	return PyLong_FromSsize_t(self->size);
}

static PyObject *buffer_get_address(struct buffer *self, void *)
{
	return PyLong_FromVoidPtr(self->data);
}

static PyObject *buffer_get_readonly(struct buffer *self, void *)
{
	return PyBool_FromLong(self->readonly);
}

static PyMethodDef buffer_methods[] = {
	{ "__dlpack__", AS_METHOD(buffer_export_dlpack), METH_VARARGS | METH_KEYWORDS,
	  "Export the buffer as a DLPack capsule, without copying it." },
	{ "__dlpack_device__", AS_METHOD(buffer_get_dlpack_device), METH_NOARGS,
	  "Return DLPack's type and number for the CPU." },
	{ "_reshape", AS_METHOD(buffer_reshape), METH_VARARGS },
	{},
};

static PyGetSetDef buffer_properties[] = {
	{ "nbytes", (getter)buffer_get_size, .doc = "The size in bytes." },
	{ "address", (getter)buffer_get_address, .doc = "The address, which is the same in every process." },
	{ "readonly", (getter)buffer_get_readonly, .doc = "Whether views are read-only." },
	{},
};

PyType_Spec buffer_spec = {
	.name = "ralloc.Buffer",
	.basicsize = sizeof(struct buffer),
	.itemsize = sizeof(Py_ssize_t),
	.flags = NATIVE_TYPE_FLAGS,
	.slots = (PyType_Slot[]) {
		{ Py_tp_doc, "Memory in a heap, with the buffer protocol and DLPack. See Heap.buffer()." },
		{ Py_tp_dealloc, buffer_dealloc },
		{ Py_tp_methods, buffer_methods },
		{ Py_tp_getset, buffer_properties },
		{ Py_bf_getbuffer, buffer_export },
		{},
	},
};
