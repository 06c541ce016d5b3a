"""An explanation as one web page that loads nothing else."""

from pathlib import Path

import jinja2

from forge25519 import templates
from forge25519.gen.explain import charts, wording
from forge25519.gen.explain.records import Explanation
from forge25519.gen.files import install

MAX_ROWS = 4000  # of one block's diagram


def render_html(found: Explanation) -> str:
    """The page's text."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(templates.__file__).with_name("explain")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["number"] = wording.number
    environment.globals.update(charts=charts, wording=wording, max_rows=MAX_ROWS)
    hottest = max(found.blocks, key=lambda block: block.runs * block.cycles)
    return environment.get_template("page.html.j2").render(found=found, hottest=hottest)


def write_html(found: Explanation, path: Path) -> None:
    """Write the page, replacing any file of that name only once it is whole."""
    install(path.parent, {path.name: render_html(found).encode(errors="replace")}, option="--html")
