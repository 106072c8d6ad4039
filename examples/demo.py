"""Write a captioned grid: seeds 0 to 6 of each description, with nothing picked or left out."""

import sys

import wellposed
from wellposed.io.images import grid, write_png

DESCRIPTIONS = [
    "a red cube left of a blue sphere",
    "a large blue metal sphere above a small red rubber cylinder and left of a small blue metal cylinder",
    "a yellow ball on a shiny cyan cube. a green cylinder behind the cube. "
    "a purple cube in front of the cylinder and right of the ball",
]

model = wellposed.load("clevr")
rows = [(text, [result.image for result in model.generate(text, 7)]) for text in DESCRIPTIONS]
write_png(sys.argv[1], grid(rows))
print(sys.argv[1])
