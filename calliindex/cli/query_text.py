"""`calliindex query text`."""

from dataclasses import asdict

from calliindex.cli.inputs import Images, LayoutOption, expand
from calliindex.cli.output import AsJson, Failures, print_json, print_line
from calliindex.errors import BadInputError
from calliindex.vocabulary import NO_WRITING, Layout


def text(images: Images, layout: LayoutOption = Layout.AUTO, as_json: AsJson = False) -> None:
    """Read characters and pages. What cannot be read is marked □."""
    from calliindex.services.context import open_context
    from calliindex.services.queries.text import read_file_text
    from calliindex.sources.folder import read_file

    files = list(expand(images))
    with open_context() as context, Failures(as_json) as failures:
        for file in files:
            try:
                answer = read_file_text(context, read_file(file, context.settings), layout)
            except BadInputError as error:
                failures.add(str(file), error)
                continue
            if as_json:
                print_json({"path": str(file), **asdict(answer)})
                continue
            if len(files) > 1:
                print_line(f"{file}:")
            for line in answer.text.splitlines() or [NO_WRITING]:
                print_line(line)
