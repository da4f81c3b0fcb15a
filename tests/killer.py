"""For each number N on stdin, asks or sweeps in a new process that gets SIGKILL before its Nth write."""

import itertools
import json
import os
import signal
import sys

import traversal.agent.loop
import traversal.navigators.tools
import traversal.runner.runner
from traversal.models.provider import library
from traversal.store.records.journal import RunRecord


def die_at(moment):
    writes = itertools.count()

    def mortal(write):
        def wrapped(*args, **options):
            if next(writes) == moment:
                os.kill(os.getpid(), signal.SIGKILL)
            return write(*args, **options)

        return wrapped

    for name in ("add_event", "write_entry", "save_conversation", "flush"):
        setattr(RunRecord, name, mortal(getattr(RunRecord, name)))
    RunRecord.save_checkpoint = mortal(RunRecord.save_checkpoint)


if __name__ == "__main__":
    library()
    for line in sys.stdin:
        if not (child := os.fork()):
            die_at(int(line))
            budget = traversal.Budget(calls=200, tokens=3_000_000, steps=200)
            method, question, options = sys.argv[1:]
            getattr(traversal.Memory(), method)(question, budget=budget, learn=False, **json.loads(options))
            os._exit(0)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
