"""The command's process. Collecting garbage at Python's usual pace takes a third of a short run."""

import gc


def run() -> None:
    gc.set_threshold(200_000)
    from sqlaudit.cli import main

    try:
        main()
    finally:
        gc.freeze()  # spares the last collection


if __name__ == "__main__":
    run()
