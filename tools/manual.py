"""A hook for MkDocs: it adds the pages that are not in docs/.

The reference is made from the imported package, because docstrings are completed on import.
"""

import html
import inspect
import re
import textwrap
from pathlib import Path

from mkdocs.structure.files import File

import pylinclf

ROOT = Path(__file__).parents[1]
MODULES = ["kernels", "model_selection", "preprocessing", "metrics", "plot", "io"]


def on_files(files, config):
    def read(name):
        return (ROOT / name).read_text(encoding="utf-8")

    pages = {
        "index.md": read("README.md")
        .replace("](docs/", "](")
        .replace("(LICENSE)", "(LICENSE.txt)"),
        **{
            name: read(name).replace("](docs/", "](")
            for name in ("CHANGELOG.md", "CONTRIBUTING.md")
        },
        "LICENSE.txt": read("LICENSE"),
        "benchmarks.md": read("benchmarks/README.md").replace("](../docs/", "]("),
    }
    for module in pylinclf, *(getattr(pylinclf, name) for name in MODULES):
        pages[f"reference/{module.__name__}.md"] = "\n\n".join(reference(module))
    for name, text in pages.items():
        files.append(File.generated(config, name, content=text))


def on_page_markdown(markdown, **_):
    return re.sub(r"]\((\.\./)?benchmarks/README\.md", "](benchmarks.md", markdown).replace(
        "](../C", "](C"
    )


def reference(module):
    yield f"# {module.__name__}"
    yield from describe(module)
    for name in module.__all__:
        if not callable(value := getattr(module, name)):
            continue
        yield from (f"## {name}", signature(name, value), *describe(value))
        for own, method in our_methods(value):
            yield from (f"#### {name}.{own}", signature(own, method), *describe(method))


def our_methods(value):
    members = inspect.getmembers(value, inspect.isroutine) if inspect.isclass(value) else []
    for name, method in members:
        is_public = name == "__call__" or not name.startswith("_")
        if is_public and (getattr(method, "__module__", None) or "").startswith("pylinclf"):
            yield name, method


def signature(name, value):
    """Without annotations, since the descriptions give the types in words."""
    whole = inspect.signature(value)
    parameters = [
        each.replace(annotation=each.empty)
        for each in whole.parameters.values()
        if each.name != "self"
    ]
    line = f"{name}{inspect.Signature(parameters)}"
    return f"```python\n{textwrap.fill(line, 88, subsequent_indent='    ')}\n```"


def describe(value):
    """A docstring in numpy's style, as blocks of Markdown."""
    summary, *sections = re.split(r"^(\w[\w ]*)\n-+\n", inspect.getdoc(value), flags=re.M)
    # An indented paragraph is a formula, which Markdown shows as it is.
    yield from (part if part[:1] == " " else prose(part) for part in summary.split("\n\n"))
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        yield f"**{title}**"
        if title == "Examples":
            yield f"```python\n{body.strip()}\n```"
        else:
            entries = re.findall(r"^(\S.*)((?:\n+ .*)*)", body, re.M)
            yield "\n".join(entry(heading, words) for heading, words in entries)


def entry(heading, words):
    name, _, kind = heading.partition(" : ")
    return f"- `{name}`{prose(f' ({kind})') if kind else ''}<br>{prose(' '.join(words.split()))}"


def prose(text):
    """Outside ``code``, what Markdown would take for emphasis, a link or a tag is plain text."""
    parts = re.split(r"(``.*?``|`.*?`)", text, flags=re.S)
    parts[::2] = [
        re.sub(r"([*_\[\]])", r"\\\1", html.escape(part, quote=False)) for part in parts[::2]
    ]
    return "".join(parts)
