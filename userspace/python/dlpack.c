// SPDX-License-Identifier: MIT
/* Exporting a buffer with DLPack. Debian's <dlpack.h> predates version 1, so this declares the ABI. */
#include "buffer.h"

#define DLPACK_DEVICE_CPU	1
#define DLPACK_FLAG_READ_ONLY	1
#define LEGACY_CAPSULE_NAME	"dltensor"
#define VERSIONED_CAPSULE_NAME	"dltensor_versioned"

struct dlpack_tensor {
	void *data;
	int32_t device_type, device_id;
	int32_t dimension_count;
	uint8_t type_code, bit_count;
	uint16_t lane_count;
	int64_t *shape, *strides;
	uint64_t byte_offset;
};

struct dlpack_legacy {
	struct dlpack_tensor tensor;
	void *context;
	void (*deleter)(void *self);
};

struct dlpack_versioned {
	uint32_t major_version, minor_version;
	void *context;
	void (*deleter)(void *self);
	uint64_t flags;
	struct dlpack_tensor tensor;
};

struct dlpack_export {
	union {
		struct dlpack_legacy legacy;
		struct dlpack_versioned versioned;
	};
	PyObject *buffer;
	int64_t dimensions[];	/* the shape, and then the strides in elements */
};

/* A consumer may call this from any thread, and after the interpreter has ended. */
static void delete_export(void *pointer)
{
	struct dlpack_export *export = pointer;

	if (Py_IsInitialized()) {
		PyGILState_STATE state = PyGILState_Ensure();

		Py_DECREF(export->buffer);
		PyGILState_Release(state);
	}
	free(export);
}

/* A consumer renames the capsule when it takes over the export. */
static void destroy_capsule(PyObject *capsule)
{
	struct dlpack_export *export;

	if (!PyCapsule_IsValid(capsule, LEGACY_CAPSULE_NAME) &&
	    !PyCapsule_IsValid(capsule, VERSIONED_CAPSULE_NAME))
		return;
	export = PyCapsule_GetPointer(capsule, PyCapsule_GetName(capsule));
	Py_DECREF(export->buffer);
	free(export);
}

static PyObject *create_capsule(struct buffer *buffer, bool is_versioned)
{
	int count = buffer->dimension_count;
	struct dlpack_export *export = malloc(sizeof(*export) + sizeof(int64_t) * 2 * count);
	struct dlpack_tensor tensor;
	PyObject *capsule;

	if (!export)
		return PyErr_NoMemory();
	for (int i = 0; i < count; i++) {
		export->dimensions[i] = buffer->dimensions[i];
		export->dimensions[count + i] = buffer->dimensions[count + i] / buffer->element->size;
	}
	tensor = (struct dlpack_tensor) {
		.data = buffer->data,
		.device_type = DLPACK_DEVICE_CPU,
		.dimension_count = count,
		.type_code = buffer->element->kind,
		.bit_count = buffer->element->size * CHAR_BIT,
		.lane_count = 1,
		.shape = export->dimensions,
		.strides = export->dimensions + count,
	};
	if (is_versioned)
		export->versioned = (struct dlpack_versioned) {
			.major_version = 1,
			.deleter = delete_export,
			.flags = buffer->readonly ? DLPACK_FLAG_READ_ONLY : 0,
			.tensor = tensor,
		};
	else
		export->legacy = (struct dlpack_legacy) { tensor, .deleter = delete_export };

	capsule = PyCapsule_New(export, is_versioned ? VERSIONED_CAPSULE_NAME : LEGACY_CAPSULE_NAME,
				destroy_capsule);
	if (capsule)
		export->buffer = Py_NewRef((PyObject *)buffer);
	else
		free(export);
	return capsule;
}

/* Leaves the results as they are if @pair is None. */
static bool parse_pair(PyObject *pair, int *first, int *second)
{
	return pair == Py_None || PyArg_Parse(pair, "(ii)", first, second);
}

PyObject *buffer_export_dlpack(struct buffer *self, PyObject *args, PyObject *keywords)
{
	static char *names[] = { "stream", "max_version", "dl_device", "copy", NULL };
	PyObject *stream = Py_None, *max_version = Py_None, *device = Py_None;
	int major_version = 0, minor_version, device_type = DLPACK_DEVICE_CPU, device_id = 0, copy = 0;

	if (!PyArg_ParseTupleAndKeywords(args, keywords, "|$OOOp:__dlpack__", names, &stream,
					 &max_version, &device, &copy) ||
	    !parse_pair(max_version, &major_version, &minor_version) ||
	    !parse_pair(device, &device_type, &device_id))
		return NULL;
	if (stream != Py_None)
		return PyErr_Format(PyExc_ValueError, "stream must be None on the CPU, got %R", stream);
	if (device_type != DLPACK_DEVICE_CPU || device_id)
		return PyErr_Format(PyExc_BufferError, "dl_device must be the CPU, (1, 0), got %R", device);
	if (copy)
		return PyErr_Format(PyExc_BufferError, "copy=True is not supported");
	if (self->readonly && major_version < 1)
		return PyErr_Format(PyExc_BufferError, "a read-only buffer needs max_version >= (1, 0)");
	return create_capsule(self, major_version >= 1);
}

PyObject *buffer_get_dlpack_device(struct buffer *, PyObject *)
{
	return Py_BuildValue("ii", DLPACK_DEVICE_CPU, 0);
}
