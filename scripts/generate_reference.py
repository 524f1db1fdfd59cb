"""Print the C reference, made from the comments of the public headers."""

import re
import textwrap

from headers import Declaration, Header, has_tail, read_headers, signature

INTRODUCTION = """\
# C reference

<!-- `make generated` writes this page from the comments in include/reagent. -->

`#include <reagent/reagent.h>` declares all of this. Functions are shown as their macros
take them. A parameter of type `rg_arg` is an array or a C scalar, and `...` stands for
trailing arguments, which are tags unless the text says otherwise. The plain function
behind a macro takes those as a count and a pointer to that many `rg_arg`."""


def prose(comment: str) -> str:
    """Turn a comment into Markdown: names become code, and indented lines a block."""
    paragraphs = []
    for paragraph in comment.split("\n\n"):
        if paragraph.startswith("  "):
            paragraphs.append(textwrap.indent(textwrap.dedent(paragraph), "    "))
            continue
        parts = paragraph.split("`")
        for i in range(0, len(parts), 2):
            escaped = re.sub(r"([*<])", r"\\\1", parts[i])
            parts[i] = re.sub(r"\b(?:rg|RG|REAGENT)_\w+", r"`\g<0>`", escaped)
        paragraphs.append("`".join(parts))
    return "\n\n".join(paragraphs)


def synopsis(item: Declaration) -> str:
    """Return the declaration as a user writes it."""
    if item.kind == "macro":
        return re.split(r"(?<!,) ", item.code.removeprefix("#define "))[0]
    if item.kind == "type":
        return item.code
    code = " ".join(item.code.split()[1:])
    if has_tail(signature(item)[1]):
        code = re.sub(r"int \w+, const rg_arg \*\w+\)", "...)", code)
    indent = " " * (code.index("(") + 1)
    return textwrap.fill(code, 96, subsequent_indent=indent)


def entries(header: Header) -> list[list[Declaration]]:
    """Group each commented declaration with the uncommented ones that follow it."""
    groups: list[list[Declaration]] = []
    functions = {d.name for d in header.declarations if d.kind == "function"}
    for item in header.declarations:
        if item.kind == "macro" and item.name in functions:
            continue
        if item.comment or not groups or groups[-1][0].kind == "section":
            groups.append([])
        groups[-1].append(item)
    # A section that held only private names is dropped.
    return [
        group
        for group, after in zip(groups, [*groups[1:], None], strict=False)
        if group[0].kind != "section" or (after and after[0].kind != "section")
    ]


def chapter(header: Header) -> list[str]:
    """Return the paragraphs about one header."""
    paragraphs = [f"## {header.name}.h", prose(header.comment)]
    for group in entries(header):
        if group[0].kind == "section":
            title, _, text = group[0].comment.partition("\n\n")
            is_title = "\n" not in title and not title.endswith(".")
            paragraphs += [f"### {title}" if is_title else prose(title), prose(text)]
        else:
            code = "\n".join(synopsis(item) for item in group)
            paragraphs += [f"```c\n{code}\n```", prose(group[0].comment)]
    return paragraphs


def main() -> None:
    """Print the page."""
    headers = [header for header in read_headers() if header.name != "macros"]
    contents = ["| header | topic |", "|---|---|"]
    for header in headers:
        topic = " ".join(re.split(r"[.:]\s|\.$", header.comment)[0].split())
        contents.append(f"| [{header.name}.h](#{header.name}h) | {prose(topic)} |")
    paragraphs = [INTRODUCTION, "\n".join(contents)]
    paragraphs += [text for header in headers for text in chapter(header)]
    print("\n\n".join(text for text in paragraphs if text))


if __name__ == "__main__":
    main()
