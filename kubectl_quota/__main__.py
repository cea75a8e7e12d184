"""The entry point of `kubectl-quota`, `kubectl_complete-quota` and `oc_complete-quota`."""

import gc
import os
import signal
import sys

lazy from kubectl_quota.cli import completion
lazy from kubectl_quota.cli import main as commands


def main() -> None:
    # These come before the imports, which take most of a short run.
    sys.set_lazy_imports("all")  # of the libraries too
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C must not wait for a thread that is blocked in a request
    gc.disable()  # decoded objects live until exit, so a collection would free nothing
    # Dispatching on the name lets a link to a self-contained build serve as the completer.
    if "_complete-" in os.path.basename(sys.argv[0]):
        completion.main()
    else:
        commands.main()


if __name__ == "__main__":
    main()
