"""`qarr text`."""

import sys
from dataclasses import asdict
from typing import Annotated

import typer

from qarr.cli import options
from qarr.cli.output import print_json, print_stderr, print_stdout
from qarr.errors import QarrError


def print_text(
    documents: Annotated[
        list[str] | None, typer.Argument(help="Files, directories or JSON Lines; - is standard input.")
    ] = None,
    encoding: Annotated[str | None, typer.Option(help="The encoding of text files.", show_default="detected")] = None,
    clear_cache: Annotated[bool, typer.Option("--clear-cache", help="Delete all cached text first.")] = False,
    as_json: options.Json = False,
) -> None:
    """Print the text that qarr extracts from documents, which the offsets of answers index."""
    from qarr.documents import cache, list_documents

    if clear_cache:
        print_stderr(f"Cleared {cache.clear_cache()}")
    elif not documents:
        raise QarrError("Give one or more documents or directories, or --clear-cache.")
    sources = list_documents(documents or (), encoding=encoding)
    failure_count = 0
    for source in sources:
        try:
            document = source.load()
        except QarrError as error:
            print_stderr(f"Error: {error}")
            failure_count += 1
            continue
        if as_json:
            print_json(asdict(document))
        elif len(sources) > 1:
            print_stdout(f"==> {document.name} <==\n{document.text}\n")
        elif sys.stdout.isatty():
            print_stdout(document.text)
        else:  # Unmodified, so that the offsets also index a redirected copy.
            sys.stdout.buffer.write(document.text.encode(errors="replace"))
    if failure_count:
        raise typer.Exit(2)
