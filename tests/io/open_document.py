"""Writes a small .ods file, padded with empty cells as LibreOffice pads one."""

import zipfile

_SPACES = " ".join(
    f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
    for name in ("office", "table", "text")
)


def write_ods(path, rows, repeats=1):
    body = "".join(_row("".join(map(_cell, row)), repeats) for row in rows) + _row("", 1_048_000)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {_SPACES}><office:body><office:spreadsheet>"
            f'<table:table table:name="people">{body}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )


def _row(cells, repeats):
    rest = '<table:table-cell table:number-columns-repeated="1000"/>'
    return (
        f'<table:table-row table:number-rows-repeated="{repeats}">{cells}{rest}</table:table-row>'
    )


def _cell(value):
    if isinstance(value, str):
        text = f"<text:p>{value}</text:p>"
        return f'<table:table-cell office:value-type="string">{text}</table:table-cell>'
    number = f'office:value-type="float" office:value="{value}"' if value == value else ""
    return f"<table:table-cell {number}/>"
