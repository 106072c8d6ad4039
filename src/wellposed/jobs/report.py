"""`wellposed.write_report`: one self-contained page, with a summary's figures and its failures pictured."""

import io
from base64 import b64encode
from html import escape

from wellposed.core.showing import boxed
from wellposed.errors import InputError
from wellposed.io.files import PathLike, write_text
from wellposed.io.images import read_image
from wellposed.jobs.scored import Scored
from wellposed.jobs.summary import MOST_KEPT, NOTE, Summary

SIDE = 320  # pixels
PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>wellposed score</title>
<style>
:root {{ color-scheme: light dark; font: 16px/1.4 system-ui, sans-serif; }}
body {{ margin: 2rem auto; max-width: 70rem; padding: 0 1rem; }}
th {{ font-weight: normal; padding-right: 2rem; text-align: left; }}
.failures {{ display: grid; gap: 1.5rem; grid-template-columns: repeat(auto-fill, minmax(16rem, 1fr)); }}
figure {{ margin: 0; overflow-wrap: anywhere; }}
img {{ max-width: 100%; }}
</style>
<h1>wellposed score</h1>
<table>{figures}</table>
<p>Brackets hold 95% confidence intervals. {note}</p>
<h2>{heading}</h2>
<div class="failures">{failures}</div>
</html>
"""


def write_report(path: PathLike, summary: Summary) -> None:
    """Write the figures of `summary` to `path`, as one web page with the failures pictured.

    Example:
        wellposed.write_report("failures.html", wellposed.Summary(wellposed.score("outputs")))
    """
    figures = (f"<tr><th>{escape(name)}</th><td>{escape(text)}</td></tr>" for name, text in summary.lines())
    if len(summary.failures) == MOST_KEPT:
        heading = f"The first {MOST_KEPT} failures"
    else:
        heading = "Failures" if summary.failures else "No picture fails"
    failures = "\n".join(map(_figure, summary.failures))
    page = PAGE.format(figures="\n".join(figures), note=escape(NOTE), heading=heading, failures=failures)
    write_text(path, page.encode(errors="replace").decode())  # a file's name need not be UTF-8


def _figure(row: Scored) -> str:
    caption = f"<b>{escape(row.text)}</b><br>{escape(row.reason)}<br><small>{escape(row.image)}</small>"
    return f"<figure>{_picture(row)}<figcaption>{caption}</figcaption></figure>"


def _picture(row: Scored) -> str:
    try:
        shown = boxed(read_image(row.image, at_least=SIDE), row.marks, SIDE)
    except InputError:  # its caption says so
        return ""
    file = io.BytesIO()
    shown.save(file, "JPEG", quality=85)
    return f'<img alt="" src="data:image/jpeg;base64,{b64encode(file.getvalue()).decode()}">'
