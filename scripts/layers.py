"""Check that each folder includes only what docs/architecture.md lets it."""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PUBLIC = "reagent"
TABLE = ROOT / "docs" / "architecture.md"
ROW = re.compile(r"^\| (`(?:src/|cli|examples).*?) \| .* \| (.*) \|$", re.M)
INCLUDE = re.compile(r'\s*#\s*include\s*["<]((?:\.\./)*(?:src/)?)(\w+)/')


def names(cell: str) -> list[str]:
    """Return the last part of each path in a cell of the table."""
    return [Path(path.strip("` ")).name for path in cell.split(",")]


def read_table() -> dict[str, list[str]]:
    """Return, for each folder, the folders in its row."""
    table: dict[str, list[str]] = {"libc": []}
    for folders, used in ROW.findall(TABLE.read_text()):
        row = list(table) if used == "all above" else names(used)
        table |= dict.fromkeys(names(folders), row)
    return table | {PUBLIC: []}


MAY_USE = read_table()


def reachable(folder: str) -> set[str]:
    """Return the folder and all that it may use."""
    return {folder}.union(*(reachable(used) for used in MAY_USE[folder]))


def faults(folder: Path) -> list[str]:
    """Return a message for each include in the folder that breaks the table."""
    if folder.name not in MAY_USE:
        return [f"{folder}: error: this folder has no row in {TABLE}"]
    forbidden = MAY_USE.keys() - reachable(folder.name)
    return [
        f"{path}:{number}: error: {folder.name} may not use {match[2]}"
        for path in sorted(folder.rglob("*"))
        if path.suffix in (".c", ".h", ".cpp", ".hpp")
        for number, line in enumerate(path.read_text().splitlines(), 1)
        if (match := INCLUDE.match(line)) and match[2] in forbidden
    ]


def main() -> int:
    """Print every fault, and return the exit status."""
    others = ["cli", "examples", "bench", f"include/{PUBLIC}"]
    folders = [*sorted((ROOT / "src").glob("*/")), *(ROOT / name for name in others)]
    messages = [m for folder in folders if folder.is_dir() for m in faults(folder)]
    for message in messages:
        print(message, file=sys.stderr)
    return 1 if messages else 0


if __name__ == "__main__":
    sys.exit(main())
