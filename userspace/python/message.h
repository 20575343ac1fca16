/* SPDX-License-Identifier: MIT */
#ifndef RALLOC_PYTHON_MESSAGE_H
#define RALLOC_PYTHON_MESSAGE_H

#include "allocation.h"

struct message;

struct message *message_create(struct heap_handle *handle, PyObject *contents, bool inline_buffers);
PyObject *message_read(struct heap_handle *handle, struct message *message, bool readonly,
		       struct allocation **own_allocation);
void message_drop_references(struct heap_handle *handle, struct message *message);
void message_free(struct heap_handle *handle, struct message *message);

#endif
