"""The entry point of the `docalc` command and of `python -m docalc`."""

import atexit
import gc


def run() -> None:
    # Modules hold no garbage, and looking for it among them, while they load and again on exit, slows a short command.
    gc.disable()
    from docalc.cli import main

    gc.freeze()
    gc.enable()
    atexit.register(gc.freeze)
    main()


if __name__ == "__main__":
    run()
