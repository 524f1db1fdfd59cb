"""Compile and run the snippets of the manual, against an installed Reagent.

    python3 snippets.py PAGE.md...

Each page gets a folder, where its blocks are taken in order:

    <!-- file: NAME -->    before any block, saves it under that name
    ```c or ```cpp         is built and run; C without a main becomes the body of one
    ```console             runs each `$` line, which must print the lines below it;
                           `...` stands for any text
    <!-- needs: MODULE --> skips the rest of the page if Python cannot import it
    <!-- not run: WHY -->  before a block, skips it
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

BLOCK = re.compile(
    r"^(?:<!-- (file|not run): ([^\n]*) -->\n)?```(\w*)\n(.*?)^```$"
    r"|^<!-- needs: (\w+) -->$",
    re.S | re.M,
)
FLAGS = "$(pkg-config --cflags --libs reagent) -lm"
WARNINGS = "-Wall -Wextra -Wno-unused -Werror"
BUILD = {
    "c": f"cc -std=gnu11 {WARNINGS} snippet.c {FLAGS} && ./a.out",
    "cpp": f"c++ -std=c++17 {WARNINGS} snippet.cpp {FLAGS} && ./a.out",
}
INCLUDES = "".join(
    f"#include <{name}.h>\n"
    for name in ("reagent/reagent", "assert", "math", "stdio", "stdlib", "string")
)
# A declaration that belongs at file scope, up to the line that ends it.
FILE_SCOPE = re.compile(
    r"^(?:#.*\n|(?:static|typedef|RG_STRUCT)\b(?:.*[;}] *(?://.*|/\*.*\*/)?\n|(?s:.*?)^}.*\n))",
    re.M,
)


class SnippetError(Exception):
    """A snippet failed, or printed something else."""


def shell(command: str, folder: Path) -> str:
    """Run a command, and return what it printed."""
    done = subprocess.run(
        ["bash", "-o", "pipefail", "-c", command],
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    if done.returncode:
        raise SnippetError(f"`{command}` exited with {done.returncode}:\n{done.stdout}")
    return done.stdout


def run_console(text: str, folder: Path) -> None:
    """Run each command of a transcript, and compare its output if one is shown."""
    for command, shown in re.findall(
        r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", text, re.M
    ):
        printed = re.sub(r" +\n", "\n", shell(command, folder))
        pattern = ".*".join(map(re.escape, shown.split("...")))
        if shown and not re.fullmatch(pattern, printed, re.S):
            raise SnippetError(f"`{command}` printed:\n{printed}")


def whole_program(text: str) -> str:
    """Give a fragment a main, around all that does not belong at file scope."""
    if re.search(r"^int main\(", text, re.M):
        return text if "#include" in text else INCLUDES + text
    outer, body = "".join(FILE_SCOPE.findall(text)), FILE_SCOPE.sub("", text)
    main = f"int main(void) {{\nRG_SCOPE;\n{body}return rg_failed();\n}}\n"
    return INCLUDES + outer + main


def run_block(block: re.Match[str], folder: Path) -> None:
    """Save, build or run one block."""
    marker, name, language, text = block.groups()[:4]
    if marker == "file":
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    elif language == "console" and not marker:
        run_console(text, folder)
    elif language in BUILD and not marker:
        (folder / f"snippet.{language}").write_text(whole_program(text))
        shell(BUILD[language], folder)


def run_page(page: Path, folder: Path) -> int:
    """Run a page's blocks, and return how many failed."""
    text, failures = page.read_text(), 0
    for block in BLOCK.finditer(text):
        place = f"{page}:{text.count(chr(10), 0, block.start()) + 1}"
        try:
            if block[5]:
                shell(f"python3 -c 'import {block[5]}'", folder)
            else:
                run_block(block, folder)
        except SnippetError as error:
            if block[5]:
                print(f"{place}: note: the rest is skipped, for want of {block[5]}")
                break
            print(f"{place}: error: {error}")
            failures += 1
    return failures


def main() -> int:
    """Run every page, and return the exit status."""
    failures = 0
    for page in sys.argv[1:]:
        with tempfile.TemporaryDirectory() as folder:
            failures += run_page(Path(page), Path(folder))
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
