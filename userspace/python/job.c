// SPDX-License-Identifier: MIT
/* A claim on a job. It is rejected if it is still open when its last Python reference ends. */
#include "endpoint.h"

struct job {
	PyObject base;
	struct endpoint *consumer;
	struct message *message;	/* NULL once it is acknowledged or rejected */
	unsigned int fork_generation;	/* of the process that has the claim */
};

PyTypeObject *job_type;

/* Return a tuple of the claim on @message, its contents and its attempt count. */
PyObject *job_create(struct endpoint *consumer, struct message *message)
{
	struct job *self = create_instance(job_type);
	PyObject *contents, *result = NULL;

	if (!self) {
		ralloc_queue_nack(consumer->queue, message);
		return NULL;
	}
	self->consumer = (struct endpoint *)Py_NewRef(&consumer->base);
	self->message = message;
	self->fork_generation = fork_generation;
	/* Read-only, so that a failed attempt cannot change what the next one gets. */
	contents = message_read(consumer->handle, message, true, NULL);
	if (contents)
		result = Py_BuildValue("ONi", self, contents,
				       ralloc_queue_get_attempts(consumer->queue, message));
	Py_DECREF(&self->base);
	return result;
}

static bool is_claimed(const struct job *self)
{
	return self->message && self->fork_generation == fork_generation;
}

static void job_dealloc(struct job *self)
{
	if (is_claimed(self))
		ralloc_queue_nack(self->consumer->queue, self->message);
	Py_DECREF(&self->consumer->base);
	free_instance(self);
}

static PyObject *end_claim(struct job *self, bool acknowledge)
{
	struct ralloc_queue *queue = self->consumer->queue;

	if (!is_claimed(self))
		return PyErr_Format(PyExc_ValueError, self->message ?
				    "the job was claimed by the parent of this process" :
				    "the job is already acknowledged or rejected");
	if (acknowledge ? ralloc_queue_take(queue, self->message) :
			  ralloc_queue_nack(queue, self->message))
		return raise_error(NULL);
	if (acknowledge)
		message_free(self->consumer->handle, self->message);
	self->message = NULL;
	return Py_NewRef(Py_None);
}

static PyObject *job_ack(struct job *self, PyObject *)
{
	return end_claim(self, true);
}

static PyObject *job_nack(struct job *self, PyObject *)
{
	return end_claim(self, false);
}

static PyObject *job_is_claimed(struct job *self, PyObject *)
{
	return PyBool_FromLong(is_claimed(self));
}

static PyMethodDef job_methods[] = {
	{ "ack", AS_METHOD(job_ack), METH_NOARGS },
	{ "nack", AS_METHOD(job_nack), METH_NOARGS },
	{ "is_claimed", AS_METHOD(job_is_claimed), METH_NOARGS },
	{},
};

PyType_Spec job_spec = {
	.name = "ralloc._native.Claim",
	.basicsize = sizeof(struct job),
	.flags = NATIVE_TYPE_FLAGS,
	.slots = (PyType_Slot[]) {
		{ Py_tp_dealloc, job_dealloc },
		{ Py_tp_methods, job_methods },
		{},
	},
};
