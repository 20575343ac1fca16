# SPDX-License-Identifier: MIT
"""The Queue cases of CPython's test suite, from Debian's libpython3.11-testsuite.

RALLOC_START_METHOD selects the start method. test_task_done is left out, since it tests
JoinableQueue.
"""

import multiprocessing
import multiprocessing.queues
import os
import unittest
from unittest import mock

from test import _test_multiprocessing as suite

import ralloc


class TestQueue(suite.ProcessesMixin, suite._TestQueue, unittest.TestCase):
    Queue = ralloc.Queue
    test_task_done = None

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        multiprocessing.set_start_method(os.getenv("RALLOC_START_METHOD", "fork"), force=True)

    def setUp(self):
        # Some cases name the class in these places, or subclass it.
        for module in (multiprocessing, multiprocessing.queues):
            if module is multiprocessing or "on_queue_feeder_error" in self.id():
                self.enterContext(mock.patch.object(module, "Queue", ralloc.Queue))
