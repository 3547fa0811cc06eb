"""Imports cloud-init once, and runs each of its four boot stages in a fork.

Under emulation the import takes longer than the stages do. cloud-init 24.3 and later save it likewise.
"""

import gc
import os
import sys

REQUESTS = "/run/cloud-init-stages/request"
RESULTS = "/run/cloud-init-stages/result"


def serve() -> None:
    gc.disable()
    from cloudinit.cmd.main import main

    stage: list[str] = []
    while stage[-1:] != ["--mode=final"]:
        with open(REQUESTS) as requests:
            stage = requests.read().split()
        child = os.fork()
        if child == 0:
            sys.argv = ["cloud-init", *stage]
            sys.exit(main())
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        with open(RESULTS, "w") as results:
            print(status, file=results)


serve()
