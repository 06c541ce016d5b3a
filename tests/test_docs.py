"""The manual's Python runs, and its links lead somewhere."""

import re

import pytest
from gen_support import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def test_the_dsl_example_runs():
    [example] = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "dsl.md").read_text(), re.DOTALL)
    names = {}
    exec(example, names)
    assert names["power"](2**16 + 3, 2) == (8,)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_pages_are_linked_and_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https:)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists(), target
    assert page.name == "README.md" or f"(docs/{page.name})" in PAGES[0].read_text()
