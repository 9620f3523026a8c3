"""Jupyter notebooks: their cells and what those printed, without the Base64 of pictures."""

import re

import msgspec

import esx
from esx import Parsed, hookimpl
from esx.formats import File, TextCollector

# A notebook stores text as one string, or as a list of lines.
_Text = str | list[str]
_NOISE = r"data:[\w/+.-]++;base64,[\w+/=]*+|\x1b\[[\d;]*+[A-Za-z]"
_HEADING = r"(?ms)^```.*?(?:^```|\Z)|^#{1,6}[ \t]++([^\n]++)"


class _Shown(msgspec.Struct):
    plain: _Text = msgspec.field(default="", name="text/plain")
    markdown: _Text = msgspec.field(default="", name="text/markdown")
    html: _Text = msgspec.field(default="", name="text/html")


class _Output(msgspec.Struct):
    text: _Text = ""
    data: _Shown | None = None
    ename: str = ""
    evalue: str = ""


class _Cell(msgspec.Struct):
    cell_type: str = ""
    source: _Text = ""
    # Before format 4, the source of code.
    input: _Text = ""
    outputs: list[_Output] = []


class _Notebook(msgspec.Struct):
    cells: list[_Cell] = []
    worksheets: list["_Notebook"] = []


@hookimpl(trylast=True)
def parse(content: File) -> Parsed:
    source, out = esx.decode_text(content.stream.read()), content.collector
    try:
        notebook = msgspec.json.decode(source, type=_Notebook)
    except msgspec.DecodeError:
        # Such as one with the marks of a merge conflict: its words are still there.
        out.write(re.sub(r"[\w+/]{200,}+=*+", "", source))
        raise
    for sheet in (notebook, *notebook.worksheets):
        for cell in sheet.cells:
            text = _joined(cell.source or cell.input)
            if cell.cell_type == "markdown":
                _write_markdown(text, out)
            else:
                out.write(text)
            for output in cell.outputs:
                out.write(_printed(output))
    return Parsed()


def _write_markdown(text: str, out: TextCollector) -> None:
    sections = [
        esx.Section(found.start(), heading=heading, anchor=heading.replace(" ", "-"))
        for found in re.finditer(_HEADING, text)
        if found[1] and (heading := found[1].strip("# \t\r"))
    ]
    out.write(text, sections)


def _printed(output: _Output) -> str:
    if output.ename:
        return _joined(f"{output.ename}: {output.evalue}")
    shown = output.data or _Shown()
    plain = _joined(output.text or shown.markdown or shown.plain)
    # "<Figure size 640x480>" only stands in for what is shown.
    if plain and not re.fullmatch(r"<[^\n]*>\s*", plain):
        return plain
    return esx.html_text(_joined(shown.html)) if shown.html else _joined(output.text)


def _joined(text: _Text) -> str:
    return re.sub(_NOISE, "", text if isinstance(text, str) else "".join(text))
