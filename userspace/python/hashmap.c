// SPDX-License-Identifier: MIT
/* A hash map of byte strings. An absent key gives None or False, and no exception. */
#include "hashmap.h"

struct hashmap {
	PyObject base;
	struct heap_handle *handle;
	struct ralloc_hashmap *map;
};

PyTypeObject *hashmap_type;

PyObject *hashmap_open(struct heap_handle *handle, PyObject *args)
{
	struct ralloc_hashmap_options options = {};
	struct ralloc_hashmap *map;
	struct hashmap *self;
	const char *name;
	int evict;

	if (!PyArg_ParseTuple(args, "sO&p", &name, convert_size, &options.limit, &evict))
		return NULL;
	options.flags = evict ? RALLOC_HASHMAP_EVICT : 0;
	map = ralloc_hashmap_open(handle->heap, name, handle->readonly ? O_RDONLY : O_CREAT, &options);
	if (!map)
		return raise_error(name);
	self = create_instance(hashmap_type);
	if (!self) {
		ralloc_hashmap_close(map);
		return NULL;
	}
	self->handle = (struct heap_handle *)Py_NewRef(&handle->base);
	self->map = map;
	return &self->base;
}

static void hashmap_dealloc(struct hashmap *self)
{
	ralloc_hashmap_close(self->map);
	Py_DECREF(&self->handle->base);
	free_instance(self);
}

/* Convert libralloc's @result to a bool, where @expected_error gives False. */
static PyObject *convert_result(int result, int expected_error)
{
	return result && errno != expected_error ? raise_error(NULL) : PyBool_FromLong(!result);
}

static void *convert_lookup_failure(void)
{
	return errno == ENOENT ? Py_NewRef(Py_None) : raise_error(NULL);
}

static PyObject *read_value(struct hashmap *self, PyObject *key_bytes, typeof(ralloc_hashmap_pin) *pin)
{
	struct ralloc_hashmap_item item;
	Py_ssize_t key_size;
	PyObject *value;
	char *key;

	if (PyBytes_AsStringAndSize(key_bytes, &key, &key_size))
		return NULL;
	if (pin(self->map, key, key_size, &item))
		return convert_lookup_failure();
	value = copy_to_bytes(item.value, item.value_size);
	ralloc_hashmap_unpin(self->map, &item);
	return value;
}

static PyObject *hashmap_get(struct hashmap *self, PyObject *key)
{
	return read_value(self, key, ralloc_hashmap_pin);
}

static PyObject *hashmap_take(struct hashmap *self, PyObject *key)
{
	return read_value(self, key, ralloc_hashmap_take);
}

static PyObject *hashmap_get_ttl(struct hashmap *self, PyObject *args)
{
	struct ralloc_hashmap_item item;
	Py_ssize_t key_size;
	const char *key;
	int64_t ttl_ms;

	if (!PyArg_ParseTuple(args, "y#", &key, &key_size))
		return NULL;
	if (ralloc_hashmap_pin(self->map, key, key_size, &item))
		return convert_lookup_failure();
	ttl_ms = item.ttl_ms;
	ralloc_hashmap_unpin(self->map, &item);
	return PyLong_FromLongLong(ttl_ms);
}

/* The key that follows a key or None, and its value if that is asked for. */
static PyObject *hashmap_get_next(struct hashmap *self, PyObject *args)
{
	struct ralloc_hashmap_item item;
	Py_ssize_t key_size;
	const char *key;
	PyObject *entry;
	int with_value;

	if (!PyArg_ParseTuple(args, "z#p", &key, &key_size, &with_value))
		return NULL;
	if (ralloc_hashmap_pin_next(self->map, key, key_size, &item))
		return convert_lookup_failure();
	entry = Py_BuildValue("y#y#", item.key, (Py_ssize_t)item.key_size, item.value,
			      (Py_ssize_t)(with_value ? item.value_size : 0));
	ralloc_hashmap_unpin(self->map, &item);
	return entry;
}

static PyObject *write_value(struct hashmap *self, PyObject *args, typeof(ralloc_hashmap_set) *write)
{
	Py_ssize_t key_size, value_size;
	const char *key, *value;
	long long ttl_ms;

	if (!PyArg_ParseTuple(args, "y#y#L", &key, &key_size, &value, &value_size, &ttl_ms))
		return NULL;
	return convert_result(write(self->map, key, key_size, value, value_size, ttl_ms), EEXIST);
}

static PyObject *hashmap_set(struct hashmap *self, PyObject *args)
{
	return write_value(self, args, ralloc_hashmap_set);
}

static PyObject *hashmap_add(struct hashmap *self, PyObject *args)
{
	return write_value(self, args, ralloc_hashmap_add);
}

static PyObject *hashmap_compare_and_swap(struct hashmap *self, PyObject *args)
{
	Py_ssize_t key_size, expected_size, value_size;
	const char *key, *expected, *value;
	long long ttl_ms;
	int result;

	if (!PyArg_ParseTuple(args, "y#y#y#L", &key, &key_size, &expected, &expected_size, &value,
			      &value_size, &ttl_ms))
		return NULL;
	result = ralloc_hashmap_compare_and_swap(self->map, key, key_size, expected, expected_size,
						 value, value_size, ttl_ms);
	return convert_result(result, errno == ENOENT ? ENOENT : ESTALE);
}

static PyObject *hashmap_increment(struct hashmap *self, PyObject *args)
{
	long long delta, ttl_ms;
	Py_ssize_t key_size;
	const char *key;
	int64_t count;

	if (!PyArg_ParseTuple(args, "y#LL", &key, &key_size, &delta, &ttl_ms))
		return NULL;
	if (!ralloc_hashmap_increment(self->map, key, key_size, delta, ttl_ms, &count))
		return PyLong_FromLongLong(count);
	if (errno == EDOM)
		return PyErr_Format(PyExc_TypeError, "the key's value is not a 64-bit integer");
	if (errno == EOVERFLOW)
		return PyErr_Format(PyExc_OverflowError, "adding %lld overflows a 64-bit integer", delta);
	return raise_error(NULL);
}

static PyObject *hashmap_delete(struct hashmap *self, PyObject *args)
{
	Py_ssize_t key_size;
	const char *key;

	if (!PyArg_ParseTuple(args, "y#", &key, &key_size))
		return NULL;
	return convert_result(ralloc_hashmap_delete(self->map, key, key_size), ENOENT);
}

static PyObject *hashmap_clear(struct hashmap *self, PyObject *)
{
	return ralloc_hashmap_clear(self->map) ? raise_error(NULL) : Py_NewRef(Py_None);
}

static PyObject *hashmap_count(struct hashmap *self, PyObject *)
{
	ssize_t count = ralloc_hashmap_count(self->map);

	return count < 0 ? raise_error(NULL) : PyLong_FromSsize_t(count);
}

static PyObject *hashmap_get_stats(struct hashmap *self, PyObject *)
{
	struct ralloc_hashmap_stats stats;

	if (ralloc_hashmap_get_stats(self->map, &stats))
		return raise_error(NULL);
	return Py_BuildValue("KKKKKKN", stats.entries, stats.bytes, stats.index_bytes, stats.limit,
			     stats.evictions, stats.expirations,
			     PyBool_FromLong(stats.flags & RALLOC_HASHMAP_EVICT));
}

static PyMethodDef hashmap_methods[] = {
	{ "get", AS_METHOD(hashmap_get), METH_O },
	{ "take", AS_METHOD(hashmap_take), METH_O },
	{ "get_ttl", AS_METHOD(hashmap_get_ttl), METH_VARARGS },
	{ "get_next", AS_METHOD(hashmap_get_next), METH_VARARGS },
	{ "set", AS_METHOD(hashmap_set), METH_VARARGS },
	{ "add", AS_METHOD(hashmap_add), METH_VARARGS },
	{ "compare_and_swap", AS_METHOD(hashmap_compare_and_swap), METH_VARARGS },
	{ "increment", AS_METHOD(hashmap_increment), METH_VARARGS },
	{ "delete", AS_METHOD(hashmap_delete), METH_VARARGS },
	{ "clear", AS_METHOD(hashmap_clear), METH_NOARGS },
	{ "count", AS_METHOD(hashmap_count), METH_NOARGS },
	{ "get_stats", AS_METHOD(hashmap_get_stats), METH_NOARGS },
	{},
};

PyType_Spec hashmap_spec = {
	.name = "ralloc._native.MapHandle",
	.basicsize = sizeof(struct hashmap),
	.flags = NATIVE_TYPE_FLAGS,
	.slots = (PyType_Slot[]) {
		{ Py_tp_dealloc, hashmap_dealloc },
		{ Py_tp_methods, hashmap_methods },
		{},
	},
};
