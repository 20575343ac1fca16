/* SPDX-License-Identifier: MIT */
#ifndef RALLOC_PYTHON_ENDPOINT_H
#define RALLOC_PYTHON_ENDPOINT_H

#include "message.h"

/*
 * An endpoint of a topic or a work queue. It has no close(): it ends with its last Python
 * reference, so never under a thread that is blocked in it.
 */
struct endpoint {
	PyObject base;
	struct heap_handle *handle;
	struct ralloc_topic *topic;	/* one of these two is NULL */
	struct ralloc_queue *queue;
	bool is_sender;
};

PyObject *endpoint_open_topic(struct heap_handle *handle, PyObject *args);
PyObject *endpoint_open_queue(struct heap_handle *handle, PyObject *args);

/* job.c */
PyObject *job_create(struct endpoint *consumer, struct message *message);

#endif
