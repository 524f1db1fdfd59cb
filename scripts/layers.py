"""Check that each folder includes and calls only what docs/architecture.md lets it."""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TABLE = ROOT / "docs" / "architecture.md"
PUBLIC = "include/reagent"
ROW = re.compile(r"^\| (`(?:src/|cli|examples|bench).*?) \| .* \| (.*) \|$", re.M)
INCLUDE = re.compile(r'\s*#\s*include\s*["<]((?:\.\./)*)(\w[\w/]*)/[\w.]+[">]')
PROSE = re.compile(
    r"""/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'""", re.S
)
# A function at the left margin, perhaps with its name in brackets, and then "{" or ";".
FUNCTION = re.compile(
    r"^(?![\w ]*\b(?:static|typedef)\b)\w[\w *]*?[ *(](\w+)\)?\((?!\w+\)\()[^;{}]*\)\s*([{;])",
    re.M,
)
DEFINED_BY_MACRO = re.compile(r"^[A-Z_]+\((?:\w+, )?(rg_\w+),", re.M)


def folders_in(cell: str) -> list[str]:
    """Return the folders that a cell of the table names, without their leading src/."""
    paths = [path.strip("` ").removeprefix("src/") for path in cell.split(",")]
    return [path for path in paths if path != "libc"]


def read_table() -> dict[str, set[str]]:
    """Return all that each folder may use. A row names only rows above it, so there is no cycle."""
    table: dict[str, set[str]] = {PUBLIC: {PUBLIC}}
    for folders, cell in ROW.findall(TABLE.read_text()):
        used = folders_in(cell)
        if later := [name for name in used if name not in table]:
            sys.exit(
                f"{TABLE}: error: the row of {folders} names {later[0]}, which is not above it"
            )
        for folder in folders_in(folders):
            table[folder] = {folder}.union(*(table[name] for name in used))
    return table


MAY_USE = read_table()


def row_of(path: Path) -> str | None:
    """Return the nearest folder that holds the path and has a row."""
    names = (str(folder).removeprefix("src/") for folder in (path, *path.parents))
    return next((name for name in names if name in MAY_USE), None)


def code_of(path: Path) -> str:
    """Return the file's lines without their comments and strings."""
    return PROSE.sub(lambda m: "\n" * m[0].count("\n"), (ROOT / path).read_text())


def find_homes(paths: list[Path]) -> dict[str, str]:
    """Return the row that defines each function of the library that is not static."""
    homes: dict[str, str] = {}
    for path in paths:
        if path.parts[0] == "src" and path.suffix == ".c" and (row := row_of(path)):
            code = code_of(path)
            names = [name for name, end in FUNCTION.findall(code) if end == "{"]
            homes |= dict.fromkeys(names + DEFINED_BY_MACRO.findall(code), row)
    return homes


def call_faults(path: Path, own: str, homes: dict[str, str]) -> list[str]:
    """Return a message for each function that the file uses or declares, and may not."""
    code = code_of(path)
    messages = [
        f"{path}:{number}: error: {own} may not use {name} of {homes[name]}"
        for number, line in enumerate(code.splitlines(), 1)
        for name in re.findall(r"\w+", line)
        if homes.get(name, own) not in MAY_USE[own]
    ]
    return messages + [
        f"{path}: error: {name} is declared in {own}, and defined in {homes[name]}"
        for name, end in FUNCTION.findall(code)
        if end == ";" and homes.get(name, own) != own
    ]


def faults(path: Path, homes: dict[str, str]) -> list[str]:
    """Return a message for each include or call in the file that breaks the table."""
    own = row_of(path)
    if not own:
        return [f"{path}: error: its folder has no row in {TABLE}"]
    messages = []
    for number, line in enumerate((ROOT / path).read_text().splitlines(), 1):
        if match := INCLUDE.match(line):
            named = Path(PUBLIC if match[2] == "reagent" else match[2])
            if match[1]:
                named = (
                    (ROOT / path.parent / match[1] / match[2])
                    .resolve()
                    .relative_to(ROOT)
                )
            used = row_of(named)
            if used and used not in MAY_USE[own]:
                messages.append(f"{path}:{number}: error: {own} may not use {used}")
    if path.parts[0] == "src":
        messages += call_faults(path, own, homes)
    return messages


def main() -> int:
    """Print every fault, and return the exit status."""
    paths = [
        path.relative_to(ROOT)
        for top in ("src", "cli", "examples", "bench", PUBLIC)
        for path in sorted((ROOT / top).rglob("*"))
        if path.suffix in (".c", ".h", ".cpp", ".hpp")
    ]
    homes = find_homes(paths)
    messages = [message for path in paths for message in faults(path, homes)]
    for message in messages:
        print(message, file=sys.stderr)
    return 1 if messages else 0


if __name__ == "__main__":
    sys.exit(main())
