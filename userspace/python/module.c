// SPDX-License-Identifier: MIT
/* The extension module ralloc._native. ralloc/_native.pyi describes its interface. */
#include "allocation.h"
#include "heap_handle.h"

/* Limits on what is_plain() accepts. */
#define MAX_PLAIN_OBJECT_COUNT	64
#define MAX_PLAIN_STRING_LENGTH	4096

static bool check_plain(PyObject *object, int *remaining_count);

static bool check_plain_items(PyObject *sequence, Py_ssize_t count, typeof(PyTuple_GetItem) *get_item,
			      int *remaining_count)
{
	for (Py_ssize_t i = 0; i < count; i++)
		if (!check_plain(get_item(sequence, i), remaining_count))
			return false;
	return true;
}

static bool check_plain(PyObject *object, int *remaining_count)
{
	PyTypeObject *type = Py_TYPE(object);
	Py_ssize_t position = 0;
	PyObject *key, *value;

	if (--*remaining_count < 0)
		return false;
	if (type == &PyLong_Type || type == &PyFloat_Type || type == &PyBool_Type || object == Py_None)
		return true;
	if (type == &PyUnicode_Type || type == &PyBytes_Type)
		return PyObject_Size(object) <= MAX_PLAIN_STRING_LENGTH;
	if (type == &PyTuple_Type)
		return check_plain_items(object, Py_SIZE(object), PyTuple_GetItem, remaining_count);
	if (type == &PyList_Type)
		return check_plain_items(object, Py_SIZE(object), PyList_GetItem, remaining_count);
	if (type != &PyDict_Type)
		return false;
	while (PyDict_Next(object, &position, &key, &value))
		if (!check_plain(key, remaining_count) || !check_plain(value, remaining_count))
			return false;
	return true;
}

static PyObject *is_plain(PyObject *, PyObject *object)
{
	int remaining_count = MAX_PLAIN_OBJECT_COUNT;

	return PyBool_FromLong(check_plain(object, &remaining_count));
}

static PyMethodDef functions[] = {
	{ "import_heap", import_heap, METH_VARARGS },
	{ "is_plain", is_plain, METH_O,
	  "Tell whether an object is small, and made only of the types that marshal preserves." },
	{ "open_heap", open_heap, METH_VARARGS },
	{ "unlink_heap", unlink_heap, METH_VARARGS },
	{},
};

static struct PyModuleDef definition = {
	PyModuleDef_HEAD_INIT,
	.m_name = "ralloc._native",
	.m_size = -1,
	.m_methods = functions,
};

static int add_type(PyObject *module, PyType_Spec *spec, PyTypeObject **type)
{
	*type = (PyTypeObject *)PyType_FromSpec(spec);
	return *type ? PyModule_AddType(module, *type) : -1;
}

PyMODINIT_FUNC PyInit__native(void)
{
	PyObject *module = PyModule_Create(&definition);

	if (module && (import_exceptions() || register_fork_handlers() ||
		       add_type(module, &buffer_spec, &buffer_type) ||
		       add_type(module, &endpoint_spec, &endpoint_type) ||
		       add_type(module, &hashmap_spec, &hashmap_type) ||
		       add_type(module, &heap_handle_spec, &heap_handle_type) ||
		       add_type(module, &job_spec, &job_type)))
		Py_CLEAR(module);
	return module;
}
