"""Compile and run the snippets of the manual, against an installed Reagent.

    python3 snippets.py PAGE.md...

Each page gets a folder, where its blocks are taken in order:

    <!-- file: NAME -->    before any block, saves it under that name
    ```c or ```cpp         is built and run; C without a main becomes the body of one
    ```console             runs each `$` line, which must print the lines below it;
                           `...` stands for any text
    <!-- needs: NAME -->   skips the rest of the page without that command or Python module
    ```sh                  is not run

The examples of reference.md are its indented blocks, from the headers' comments. They
become one program, where reference_context.h declares what they take for granted.
"""

import re
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

BLOCK = re.compile(
    r"^(?:<!-- file: ([^\n]*) -->\n)?```(\w*)\n(.*?)^```$"
    r"|^<!-- needs: (\w+) -->$",
    re.S | re.M,
)
EXAMPLE = re.compile(r"(?<=\n\n)(?: {4}.*\n)+")
CONTEXT = Path(__file__).resolve().with_name("reference_context.h")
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


def with_main(outer: str, body: str) -> str:
    """Return a program of these declarations and statements."""
    main = f"int main(void) {{\nRG_SCOPE;\n{body}return rg_failed();\n}}\n"
    return INCLUDES + outer + main


def whole_program(text: str) -> str:
    """Give a fragment a main, around all that does not belong at file scope."""
    if re.search(r"^int main\(", text, re.M):
        return text if "#include" in text else INCLUDES + text
    return with_main("".join(FILE_SCOPE.findall(text)), FILE_SCOPE.sub("", text))


def run_program(text: str, language: str, folder: Path) -> None:
    """Build and run a whole program."""
    (folder / f"snippet.{language}").write_text(text)
    shell(BUILD[language], folder)


def run_block(block: re.Match[str], folder: Path) -> None:
    """Save, build or run one block."""
    name, language, text = block.groups()[:3]
    if name:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    elif language == "console":
        run_console(text, folder)
    elif language in BUILD:
        run_program(whole_program(text), language, folder)


def line_of(match: re.Match[str]) -> int:
    """Return the number of the line where a match starts."""
    return match.string.count("\n", 0, match.start()) + 1


def run_reference(page: Path, folder: Path) -> int:
    """Run the reference's examples, each on fresh arrays, and return 1 on failure."""
    outer, body = f'#include "{CONTEXT}"\n', ""
    for example in EXAMPLE.finditer(page.read_text()):
        code = textwrap.dedent(example[0])
        place = f'#line {line_of(example)} "{page}"\n'
        outer += place + "".join(FILE_SCOPE.findall(code))
        body += f"{{\nRG_SCOPE;\nset_up();\n{place}{FILE_SCOPE.sub('', code)}}}\n"
    try:
        run_program(with_main(outer, body), "c", folder)
    except SnippetError as error:
        print(f"{page}: error: {error}")
        return 1
    return 0


def run_page(page: Path, folder: Path) -> int:
    """Run a page's blocks, and return how many failed."""
    failures = 0
    for block in BLOCK.finditer(page.read_text()):
        place = f"{page}:{line_of(block)}"
        try:
            if block[4]:
                name = block[4]
                shell(f"command -v {name} || python3 -c 'import {name}'", folder)
            else:
                run_block(block, folder)
        except SnippetError as error:
            if block[4]:
                print(f"{place}: note: the rest is skipped, for want of {block[4]}")
                break
            print(f"{place}: error: {error}")
            failures += 1
    return failures


def main() -> int:
    """Run every page, and return the exit status."""
    failures = 0
    for page in map(Path, sys.argv[1:]):
        run = run_reference if page.name == "reference.md" else run_page
        with tempfile.TemporaryDirectory() as folder:
            failures += run(page, Path(folder))
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
