"""Results as HTML and pictures. Whatever a visitor wrote is escaped here."""

from base64 import b64encode
from collections.abc import Sequence
from html import escape
from itertools import cycle

from PIL import Image, ImageDraw, ImageFont, ImageOps

from wellposed.core.results import Check, Result
from wellposed.core.scene import Scene
from wellposed.diffusion.results import Drawn
from wellposed.io.images import png_bytes
from wellposed.language.vocabulary import Vocabulary

SHOWN = 640  # pixels
COLORS = ("#e6194b", "#0060d0", "#008a2e", "#9b1fc1", "#d95f00", "#007f87", "#7a4b00", "#c2008a")
STYLE = """
.cards { display: grid; gap: 14px; grid-template-columns: repeat(auto-fill, minmax(160px, 1fr)); }
.cards.narrow { grid-template-columns: repeat(auto-fill, minmax(120px, 1fr)); }
.cards figure, .cards img { margin: 0; width: 100%; border-radius: 6px; }
#edited img { width: 100%; height: 100%; object-fit: contain; }
ul.facts { list-style: none; margin: 4px 0 0; padding: 0; font-size: 0.9em; }
ul.facts li { margin: 2px 0; }
.holds b { color: #16a34a; } .fails b { color: #dc2626; }
p.problem { border-left: 4px solid #dc2626; padding: 6px 10px; overflow-wrap: anywhere; }
"""


def problem(message: str) -> str:
    return f'<p class="problem" role="alert">{escape(message)}</p>'


def note(message: str) -> str:
    return f'<p role="status">{escape(message)}</p>'


def _facts(items: Sequence[str]) -> str:
    return f'<ul class="facts">{"".join(items)}</ul>'


def verdicts(check: Check) -> str:
    items = []
    for verdict in check.verdicts:
        word, mark = ("holds", "\N{CHECK MARK}") if verdict.holds else ("fails", "\N{BALLOT X}")
        missing = f" (not found: {', '.join(verdict.missing)})" * bool(verdict.missing)
        sign = f'<b role="img" aria-label="{word}">{mark}</b>'
        items.append(f'<li class="{word}">{sign} {escape(verdict.statement + missing)}</li>')
    return _facts(items)


def _address(image: Image.Image, notes: dict[str, str] | None = None) -> str:
    return f"data:image/png;base64,{b64encode(png_bytes(image, notes)).decode()}"


def picture(image: Image.Image, name: str) -> str:
    return f'<img src="{_address(image)}" alt="{escape(name)}">'


def cards(results: Sequence[Result | Drawn], title: str = "") -> str:
    """A click on a picture saves it, with its description and seed inside."""
    figures = []
    for result in results:
        address, said = _address(result.image, result.notes), escape(result.description)
        flagged = "" if result.ok else "Flagged by the model's safety checker."
        caption = verdicts(result.check) if isinstance(result, Result) else flagged
        figures.append(
            f'<figure><a href="{address}" download="seed-{result.seed}.png" title="Save this picture">'
            f'<img src="{address}" alt="{said}"></a>'
            f"<figcaption>{caption}</figcaption></figure>"
        )
    heading, narrow = f"<h3>{escape(title)}</h3>" * bool(title), " narrow" * (results[0].image.width < 128)
    return f'{heading}<div class="cards{narrow}">{"".join(figures)}</div>'


def findings(scene: Scene, vocabulary: Vocabulary) -> str:
    items = []
    for number, (name, relations) in enumerate(scene.in_words(vocabulary, first=1)):
        label = f'<b style="color: {COLORS[number % len(COLORS)]}">{number + 1}</b>'
        items.append(f"<li>{label} {escape(': '.join(filter(None, [name, '; '.join(relations)])))}</li>")
    return _facts(items) if items else note("No object was found.")


def overlay(image: Image.Image, scene: Scene) -> Image.Image:
    """The picture at a size to show, with each object boxed and numbered."""
    shown = ImageOps.contain(image, (SHOWN, SHOWN))
    pen, font, scale = ImageDraw.Draw(shown), ImageFont.load_default(18), shown.width / image.width
    for number, (item, color) in enumerate(zip(scene.objects, cycle(COLORS)), 1):
        left, top, right, bottom = (edge * scale for edge in item.box)
        pen.rectangle((left, top, right, bottom), outline=color, width=2)
        pen.rectangle((left, top, left + 8 + 10 * len(str(number)), top + 22), color)
        pen.text((left + 4, top), str(number), "white", font)
    return shown
