"""The entry point."""

import sys


def main() -> None:
    try:
        from calliindex.cli.main import main as run

        run()
    except KeyboardInterrupt:  # Typer does the same, but only once it has been loaded.
        sys.exit(130)


if __name__ == "__main__":
    main()
