"""Change a picture as told, or until a description holds.

Example: wellposed edit cube.png "put the ball on the cube" -o stack.png
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from wellposed.cli.options import (
    add_drawing,
    add_model,
    add_out,
    add_seed,
    chosen_model,
    drawing_settings,
    given,
)
from wellposed.cli.output import complain, remark
from wellposed.io.files import require_not_input
lazy from wellposed.core.relation_model import RelationModel
lazy from wellposed.io.images import require_writable
lazy from wellposed.jobs.drawing import notes_if_same, require_free, save, side_files, trouble_of


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("image", type=Path)
    parser.add_argument("description", help='such as "put the ball on the cube" or "make the cube green"')
    add_out(parser, "OUT.png")
    add_seed(parser)
    add_model(parser)
    add_drawing(parser).add_argument(
        "--noise",
        type=float,
        help="how much of the picture is drawn again, from 0 to 1 (default: the model's own)",
    )


def run(options: Namespace) -> int:
    out = Path(options.out)
    beside = side_files(out, attention=options.attention)
    for path in (out, *beside):
        require_not_input(path, options.image, *(options.rules or ()))
    require_writable(out, options.image)
    if not options.overwrite and not notes_if_same(out, options.description, options.seed):
        require_free(beside)
    model = chosen_model(options)
    result = model.edit(
        options.image, options.description, seed=options.seed, **drawing_settings(options, model)
    )
    save(result, out)
    if isinstance(model, RelationModel):
        remark(f"Read as: {model.vocabulary.reading(model.parse_edit(options.description))}")
    elif options.steering != 0:
        remark(f"Read as: {model.reading(options.description, **given(options, 'steer'))}")
    remark(f"Changed: {'; '.join(result.changes) or 'nothing'}")
    print(out)
    if not result.ok:
        complain(f"{out} {trouble_of(result)}")
    return not result.ok
