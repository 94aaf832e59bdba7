"""Where the older formats kept their files.

Before format 5 a table had subfolders, which Spark passes over in silence. The first run of a later release moves each
such nested file to the top of its table. Readers may be at work meanwhile, so they must know a file by both names.
"""

from collections.abc import Collection

from raycrawl.store.files.folder import FORMAT, Folder

MOVED = "moved"  # The name of a file that was moved begins with this.
_COMMANDS = "decisions/orders"  # The files of an operator's commands were here, and nothing announced them.


def is_nested(name: str) -> bool:
    return name.count("/") > 1


def moved_name(name: str) -> str:
    """Return the name that a nested file has after its move."""
    table, _, rest = name.partition("/")
    return f"{table}/{MOVED}-{rest.replace('/', '-')}"


def already_moved(names: Collection[str]) -> set[str]:
    """Return the nested files in a listing whose copies it also has. On S3 a move is a copy and then a deletion."""
    return {name for name in names if is_nested(name) and moved_name(name) in names}


def nested_command_files(folder: Folder) -> dict[str, str]:
    """Return the present name of each file of commands that has not been moved yet, by the name that it will have."""
    return {moved_name(name): name for name in folder.files(_COMMANDS)}


def put_oldest_schema_first(folder: Folder, schema_file: str) -> None:
    """In a folder of mixed formats, copy a table's empty file to a name that sorts before all others.

    A user's own DuckDB takes the columns from the first file by name, and fails on a later file that lacks one of them.
    The empty file dates from the first run, so it has the oldest columns.
    """
    first = schema_file.replace("/", "/0-")
    if folder.first_format() < FORMAT and folder.storage.read(first) is None:
        file = folder.storage.new_file(first)
        file.stream.write(folder.storage.read(schema_file) or b"")
        file.commit()
