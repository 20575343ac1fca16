# SPDX-License-Identifier: MIT
"""Pass every kind of object to a child, and print the start methods under which that works."""

import multiprocessing

import ralloc


def serve_request(requests, replies, heap, jobs, topic, hashmap):
    buffer = requests.get()
    memoryview(buffer)[0] = 2
    with jobs.claim() as job:
        hashmap["job"] = job.value
    topic.send(heap.name)
    replies.put(buffer.address)


def check_start_method(method):
    heap = ralloc.Heap(method)
    requests, replies = ralloc.Queue(1, heap=heap), ralloc.Queue()
    jobs, topic = ralloc.WorkQueue(heap, "jobs"), ralloc.Topic(heap, "topic")
    hashmap, subscriber, buffer = ralloc.HashMap(heap, "map"), topic.subscribe(), heap.buffer(1)
    requests.put(buffer)
    jobs.put(method)
    process = multiprocessing.get_context(method).Process(
        target=serve_request, args=(requests, replies, heap, jobs, topic, hashmap)
    )
    process.start()
    # The child has not used this queue yet, and must still find its item.
    del requests
    process.join()
    assert process.exitcode == 0
    assert (replies.get_nowait(), memoryview(buffer)[0]) == (buffer.address, 2)
    assert hashmap["job"] == subscriber.receive(False) == method


if __name__ == "__main__":
    for start_method in ("fork", "forkserver", "spawn"):
        check_start_method(start_method)
        print(start_method, flush=True)
