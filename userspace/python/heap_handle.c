// SPDX-License-Identifier: MIT
/* One open of a heap. It is closed when its last Python reference ends. */
#include "heap_handle.h"

#include "buffer.h"
#include "endpoint.h"
#include "hashmap.h"

PyTypeObject *heap_handle_type;

/* Take over @heap, which is NULL if opening @name has failed. */
static PyObject *create_handle(struct ralloc_heap *heap, const char *name)
{
	struct heap_handle *self = heap ? create_instance(heap_handle_type) : raise_error(name);

	if (!self) {
		ralloc_close(heap);
		return NULL;
	}
	self->heap = heap;
	self->spawn_fd = -1;
	self->readonly = !ralloc_is_writable(heap);
	return &self->base;
}

PyObject *open_heap(PyObject *, PyObject *args)
{
	struct ralloc_options options = {};
	struct ralloc_heap *heap;
	int oflags, persistent;
	PyThreadState *thread;
	const char *name;

	if (!PyArg_ParseTuple(args, "ziO&pO&", &name, &oflags, convert_size, &options.limit,
			      &persistent, convert_unsigned, &options.mode))
		return NULL;
	options.flags = persistent ? RALLOC_PERSISTENT : 0;
	thread = PyEval_SaveThread();
	heap = ralloc_open(name, oflags, &options);
	PyEval_RestoreThread(thread);
	return create_handle(heap, name);
}

PyObject *import_heap(PyObject *, PyObject *args)
{
	int fd;

	return PyArg_ParseTuple(args, "i", &fd) ? create_handle(ralloc_import(fd), NULL) : NULL;
}

PyObject *unlink_heap(PyObject *, PyObject *args)
{
	const char *name;

	if (!PyArg_ParseTuple(args, "s", &name))
		return NULL;
	return ralloc_unlink(name) ? raise_error(name) : Py_NewRef(Py_None);
}

static void handle_dealloc(struct heap_handle *self)
{
	if (self->spawn_fd >= 0)
		close(self->spawn_fd);
	ralloc_close(self->heap);
	free_instance(self);
}

static PyObject *handle_export(struct heap_handle *self, PyObject *args)
{
	int readonly, fd;

	if (!PyArg_ParseTuple(args, "p", &readonly))
		return NULL;
	fd = ralloc_export(self->heap, readonly ? O_RDONLY : O_RDWR);
	return fd < 0 ? raise_error(NULL) : PyLong_FromLong(fd);
}

/* multiprocessing passes a descriptor to a child after pickling, so it has to stay open. */
static PyObject *handle_get_spawn_fd(struct heap_handle *self, PyObject *)
{
	if (self->spawn_fd < 0)
		self->spawn_fd = ralloc_export(self->heap, self->readonly ? O_RDONLY : O_RDWR);
	return self->spawn_fd < 0 ? raise_error(NULL) : PyLong_FromLong(self->spawn_fd);
}

static PyObject *handle_is_readonly(struct heap_handle *self, PyObject *)
{
	return PyBool_FromLong(self->readonly);
}

static PyObject *handle_get_name(struct heap_handle *self, PyObject *)
{
	struct ralloc_info info;

	if (ralloc_get_info(self->heap, &info))
		return raise_error(NULL);
	return *info.name ? PyUnicode_DecodeFSDefault(info.name) : Py_NewRef(Py_None);
}

/* Free the buffers whose last holders have ended. */
static int collect_references(struct heap_handle *self)
{
	return self->readonly || ralloc_reference_collect(self->heap) >= 0 ? 0 : -1;
}

static PyObject *handle_get_stats(struct heap_handle *self, PyObject *)
{
	struct ralloc_stats stats;

	if (collect_references(self) || ralloc_get_stats(self->heap, &stats))
		return raise_error(NULL);
	return Py_BuildValue("KKKKKKKK", stats.limit, stats.held, stats.live, stats.cached, stats.idle,
			     stats.metadata, stats.released, stats.members);
}

/* The first trim frees ended holders, and the second the pages of what they held. */
static PyObject *handle_trim(struct heap_handle *self, PyObject *)
{
	PyThreadState *thread = PyEval_SaveThread();
	bool failed = ralloc_trim(self->heap) || collect_references(self) || ralloc_trim(self->heap);

	PyEval_RestoreThread(thread);
	return failed ? raise_error(NULL) : Py_NewRef(Py_None);
}

static PyObject *handle_check(struct heap_handle *self, PyObject *)
{
	PyThreadState *thread = PyEval_SaveThread();
	bool failed = ralloc_check(self->heap);

	PyEval_RestoreThread(thread);
	return failed ? raise_error(NULL) : Py_NewRef(Py_None);
}

static PyObject *remove_name(struct heap_handle *self, PyObject *args, typeof(ralloc_queue_remove) *remove)
{
	const char *name;

	if (!PyArg_ParseTuple(args, "s", &name))
		return NULL;
	if (remove(self->heap, name) || collect_references(self))
		return raise_error(name);
	return Py_NewRef(Py_None);
}

static PyObject *handle_remove_topic(struct heap_handle *self, PyObject *args)
{
	return remove_name(self, args, ralloc_topic_remove);
}

static PyObject *handle_remove_queue(struct heap_handle *self, PyObject *args)
{
	return remove_name(self, args, ralloc_queue_remove);
}

static PyMethodDef handle_methods[] = {
	{ "allocate", AS_METHOD(buffer_allocate), METH_VARARGS },
	{ "check", AS_METHOD(handle_check), METH_NOARGS },
	{ "export", AS_METHOD(handle_export), METH_VARARGS },
	{ "get_name", AS_METHOD(handle_get_name), METH_NOARGS },
	{ "get_spawn_fd", AS_METHOD(handle_get_spawn_fd), METH_NOARGS },
	{ "get_stats", AS_METHOD(handle_get_stats), METH_NOARGS },
	{ "is_readonly", AS_METHOD(handle_is_readonly), METH_NOARGS },
	{ "open_hashmap", AS_METHOD(hashmap_open), METH_VARARGS },
	{ "open_queue", AS_METHOD(endpoint_open_queue), METH_VARARGS },
	{ "open_topic", AS_METHOD(endpoint_open_topic), METH_VARARGS },
	{ "remove_queue", AS_METHOD(handle_remove_queue), METH_VARARGS },
	{ "remove_topic", AS_METHOD(handle_remove_topic), METH_VARARGS },
	{ "trim", AS_METHOD(handle_trim), METH_NOARGS },
	{},
};

PyType_Spec heap_handle_spec = {
	.name = "ralloc._native.HeapHandle",
	.basicsize = sizeof(struct heap_handle),
	.flags = NATIVE_TYPE_FLAGS,
	.slots = (PyType_Slot[]) {
		{ Py_tp_dealloc, handle_dealloc },
		{ Py_tp_methods, handle_methods },
		{},
	},
};
