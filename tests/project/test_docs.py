"""The code in the README, the manual and the examples runs, and the links lead somewhere."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from ..peers import PEERS, import_peer

pytestmark = pytest.mark.external
ROOT = Path(__file__).parents[2]
PAGES = [*ROOT.glob("[A-Z]*.md"), *sorted(ROOT.glob("docs/*.md"))]


def python_of(page):
    return "\n".join(
        re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M)
    )


def run(code, *arguments):
    for module in re.findall(r"^(?:import|from) ([\w.]+)", code, re.M):
        if module.partition(".")[0] in PEERS:
            import_peer(module)
    environment = os.environ | {"MPLBACKEND": "agg"}
    subprocess.run([sys.executable, *arguments], env=environment, cwd=ROOT, check=True, timeout=300)


@pytest.mark.parametrize("page", list(filter(python_of, PAGES)), ids=lambda path: path.name)
def test_a_pages_code_runs(page):
    run(python_of(page), "-c", python_of(page))


@pytest.mark.parametrize(
    "path", sorted(ROOT.glob("docs/examples/*.py")), ids=lambda path: path.name
)
def test_an_example_runs(path):
    run(path.read_text(encoding="utf-8"), path)


def test_links_lead_to_files():
    links = [
        (page, link)
        for page in PAGES
        for link in re.findall(r"]\(([^#): ]+)[#)]", page.read_text(encoding="utf-8"))
    ]
    assert len(links) > 20
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []


def test_the_bibliography_has_what_the_source_cites():
    sources = [*ROOT.glob("csrc/**/*.[ch]pp"), *ROOT.glob("pylinclf/_solvers/*.py")]
    text = " ".join(path.read_text(encoding="utf-8") for path in sources)
    cited = set(re.findall(r"([A-Z][a-z]+)(?: et al\.)?,?[\s/(]+((?:19|20)\d\d)[;).]", text))
    page = (
        (ROOT / "docs/bibliography.md")
        .read_text(encoding="utf-8")
        .translate({ord("ü"): "ue", ord("è"): "e"})
    )
    assert len(cited) > 20
    assert [each for each in cited if not re.search(r"{}\b[^.]*, {}\.".format(*each), page)] == []


def test_nothing_says_to_install_by_name():
    """The package is not on PyPI, where its name could be anyone's."""
    files = [*PAGES, *ROOT.glob("pylinclf/**/*.py")]
    command = re.compile(r"pip install +(-\S+ +)*['\"]?pylinclf")
    assert [path.name for path in files if command.search(path.read_text(encoding="utf-8"))] == []
