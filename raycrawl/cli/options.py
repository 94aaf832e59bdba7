"""The arguments and flags that several commands share."""

from enum import StrEnum
from typing import Annotated

import typer


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"


FolderArgument = Annotated[str, typer.Argument(metavar="DIR", help="The folder of a crawl.")]
SetOption = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Set a job key, such as politeness.delay=2.")
]
AddressOption = Annotated[str | None, typer.Option(metavar="RAY", help="Join this Ray cluster.")]
DashboardOption = Annotated[bool, typer.Option("--dashboard", help="Start the Ray dashboard too.")]
FormatOption = Annotated[Format, typer.Option("--format")]
SummaryOption = Annotated[Format, typer.Option("--format", help="With json, the summary goes to stdout.")]
MemoryOption = Annotated[str, typer.Option(metavar="SIZE", help="For the queries; beyond it they use the disk.")]
