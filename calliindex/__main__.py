"""The entry point."""

import gc
import sys


def main() -> None:
    gc.set_threshold(20_000)  # Loading the libraries would otherwise start hundreds of collections.
    try:
        from calliindex.cli.main import main as run

        run()
    except KeyboardInterrupt:  # Typer does the same, but only once it has been loaded.
        sys.exit(130)
    finally:
        gc.freeze()  # The last collection would spend a fifth of a second on loaded libraries.


if __name__ == "__main__":
    main()
