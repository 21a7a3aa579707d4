"""`calliindex benchmark`."""

import typer

app = typer.Typer(help="Measure accuracy and speed, apart from your library.", no_args_is_help=True)
