"""The HTML report that all commands share: one file that makes no outside request."""

import warnings
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING

from jinja2 import Environment, StrictUndefined

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_NOT_IN_XML = bytes(set(range(32)) - set(b"\t\n\r"))


@dataclass(frozen=True)
class Table:
    rows: Sequence[Sequence[object]]
    header: Sequence[str] = ()


@dataclass(frozen=True)
class Picture:
    data: bytes  # a PNG, GIF or SVG file
    caption: str

    @property
    def address(self) -> str:
        kind = {b"GIF8": "gif", b"<?xm": "svg+xml"}.get(self.data[:4], "png")
        return f"data:image/{kind};base64,{b64encode(self.data).decode()}"


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[str | Table | Picture]  # a string is a paragraph


@dataclass(frozen=True)
class Report:
    title: str
    sections: Sequence[Section]
    warning: str | None = None  # a banner above everything

    def html(self) -> str:
        template = files("echoform.view").joinpath("report.html.j2").read_text("utf-8")
        environment = Environment(
            autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
        )
        return environment.from_string(template).render(report=self)

    def write(self, path: Path) -> None:
        """Write to `path` itself; wrap it in `echoform.files.writing` to make that atomic."""
        path.write_text(self.html(), "utf-8", errors="replace")


def figure_png(figure: Figure, dpi: int = 110) -> bytes:
    buffer = BytesIO()
    figure.savefig(buffer, format="png", dpi=dpi, metadata={"Software": None})
    return buffer.getvalue()


def figure_svg(figure: Figure) -> bytes:
    """For a figure with users' names in it: the browser has fonts for scripts that we lack."""
    from matplotlib import rc_context

    buffer = BytesIO()
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": ""}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure.savefig(buffer, format="svg", dpi=110, metadata={"Date": None, "Creator": None})
    return buffer.getvalue().translate(None, _NOT_IN_XML)


def data_kind(takes: int, simulated: int) -> str:
    return {0: "Real", takes: "Simulated"}.get(simulated, "Mixed real and simulated")


def percent(score: float | None) -> str:
    return "-" if score is None else f"{score:.1%}"
