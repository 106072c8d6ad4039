"""Results as HTML. Whatever a visitor wrote is escaped here."""

from base64 import b64encode
from collections.abc import Sequence
from html import escape

from PIL import Image

from wellposed.core.results import Check, Result, Verdict
from wellposed.core.scene import Scene
from wellposed.core.showing import COLORS
from wellposed.io.images import png_bytes
from wellposed.language.vocabulary import Vocabulary

NARROW = 128  # pictures of fewer pixels across get smaller cards
STYLE = """
.cards { display: grid; gap: 14px; grid-template-columns: repeat(auto-fill, minmax(160px, 1fr)); }
.cards.narrow { grid-template-columns: repeat(auto-fill, minmax(120px, 1fr)); }
.cards figure, .cards img { margin: 0; width: 100%; border-radius: 6px; }
#edited img { width: 100%; height: 100%; object-fit: contain; }
ul.facts { list-style: none; margin: 4px 0 0; padding: 0; font-size: 0.9em; }
ul.facts li { margin: 2px 0; }
ul.facts .reason { opacity: 0.75; }
.holds b { color: #16a34a; } .fails b { color: #dc2626; }
p.problem { border-left: 4px solid #dc2626; padding: 6px 10px; overflow-wrap: anywhere; }
"""


def problem(message: str) -> str:
    return f'<p class="problem" role="alert">{escape(message)}</p>'


def note(message: str) -> str:
    return f'<p role="status">{escape(message)}</p>'


def heading(title: str) -> str:
    return f"<h3>{escape(title)}</h3>"


def _facts(items: Sequence[str]) -> str:
    return f'<ul class="facts">{"".join(items)}</ul>'


def verdicts(check: Check) -> str:
    return _facts([_verdict(verdict) for verdict in check.verdicts])


def _verdict(verdict: Verdict) -> str:
    word = "holds" if verdict.holds else "fails"
    mark = "\N{CHECK MARK}" if verdict.holds else "\N{BALLOT X}"
    text = escape(verdict.statement)
    if verdict.reason:
        text += f' <span class="reason">({escape(verdict.reason)})</span>'
    return f'<li class="{word}"><b role="img" aria-label="{word}">{mark}</b> {text}</li>'


def changes(result: Result) -> str:
    """What an edit did."""
    done = "; ".join(result.changes) or "nothing was changed"
    return note(f"{done[0].upper()}{done[1:]}.")


def _address(image: Image.Image, notes: dict[str, str] | None = None) -> str:
    return f"data:image/png;base64,{b64encode(png_bytes(image, notes)).decode()}"


def picture(image: Image.Image, name: str) -> str:
    return f'<img src="{_address(image)}" alt="{escape(name)}">'


def cards(results: Sequence[Result]) -> str:
    classes = "cards narrow" if results[0].image.width < NARROW else "cards"
    return f'<div class="{classes}">{"".join(map(_card, results))}</div>'


def _card(result: Result) -> str:
    """A click on the picture saves it, with its description and seed inside."""
    address = _address(result.image, result.notes)
    return (
        f'<figure><a href="{address}" download="seed-{result.seed}.png" title="Save this picture">'
        f'<img src="{address}" alt="{escape(result.description)}"></a>'
        f"<figcaption>{verdicts(result.check)}</figcaption></figure>"
    )


def findings(scene: Scene, vocabulary: Vocabulary) -> str:
    """Each object, numbered in the colour of its box, with what holds of it."""
    items = []
    for index, (name, relations) in enumerate(scene.in_words(vocabulary, first=1)):
        label = f'<b style="color: {COLORS[index % len(COLORS)]}">{index + 1}</b>'
        text = f"{name}: {'; '.join(relations)}" if relations else name
        items.append(f"<li>{label} {escape(text)}</li>")
    return _facts(items) if items else note("No object was found.")
