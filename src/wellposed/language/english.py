"""The English that every vocabulary shares: each phrase's role, and its meaning where it has one.

In a pattern, (a|b) is a choice and [a|b] an optional one. Commas separate patterns.
"""

from wellposed.language.description import BIGGER, SMALLER

NUMBERS = """
zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
seventeen eighteen nineteen twenty
""".split()
ORDINALS = """
first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth fourteenth
fifteenth sixteenth
""".split()
PICTURES = "picture|image|photo|photograph|scene|frame|render|rendering|drawing|illustration|shot|view|canvas"
# These may also be things in a picture, so they frame it only with "of".
ARTWORKS = frozenset(
    "painting portrait sketch closeup up snapshot frame canvas view shot drawing art".split()
)

# The place at each end of a relation's direction.
ENDS = {
    "left": "on the left",
    "right": "on the right",
    "front": "at the front",
    "behind": "at the back",
    "above": "at the top",
    "below": "at the bottom",
}
OPPOSITES = {"left": "right", "front": "behind", "above": "below"}
OPPOSITES |= {second: first for first, second in OPPOSITES.items()}
SIDE_OF_PLACE = {place: side for side, place in ENDS.items()}
MIDDLE = "in the middle"
# What stands in for a relation that a vocabulary lacks.
FALLBACKS = {"on": "above", "under": "below"}
# Meanings that are no relation of a vocabulary, and that the reading spells out.
FLOOR = "the floor"
BOTH_SIDES = "both sides"
AMID = "amid"  # "between" two things, and "in" one
IDENTICAL = "identical"

_SIDEWAYS = "[to|on|at|toward|towards] [the] {0} [hand] [side] (of|from), {0}, {0} to, "
_SIDEWAYS += "(to|on) the (far|immediate) {0} of, (further|farther|more) [to the] {0} than"
_VIEWER = "(the camera|the viewer|me|us)"

# They take objects. Where none follows, as in "with a ball underneath", the context gives one.
RELATIONS = {
    "left": _SIDEWAYS.format("left"),
    "right": _SIDEWAYS.format("right"),
    "front": f"[in|in the|to the|at the] front of, infront [of], ahead of, before, "
    f"(closer to|nearer to|nearer) {_VIEWER} than, (further|farther) forward than",
    "behind": f"[in] behind [of], (in|in the|at the|to the) (back|rear) of, (further|farther) back than, "
    f"(further|farther) [away] from {_VIEWER} than",
    "above": "above [of], over, on the top of, up above, overhead",
    "below": "below [of], on [the] bottom of, down below",
    "on": "on, onto, on to, upon, atop [of], on top of, ontop [of], onto the top of, to the top of",
    "under": "(under|underneath|beneath) [of]",
    "in": "in, inside [of], within",
    "near": "near [to|by|of], nearby, next to, beside [of], by, close (to|by), adjacent [to], "
    "alongside [of], "
    "(at|on|by|to) [the] side of, (closer|nearer) to, nearer",
    "far": "far [away] [from], away from, (further|farther) [away] from, distant from, "
    "a long way [away] from, at a distance from, nowhere near",
    "between": "[in] between, inbetween, (halfway|midway) between, flanked by",
    AMID: "in the (middle|center|centre) of",
    BOTH_SIDES: "(on|to|at) (either side|each side|both sides) [of]",
    BIGGER: "(bigger|larger) [in size] than, more (big|large) than",
    SMALLER: "(smaller|tinier|littler|more small) [in size] than",
}
# They say the relation of their object to their subject.
CONVERSES = {
    "on": "supporting, supports, support, (holding|holds) up, topped (with|by|off with)",
    "under": "supported by, held up by",
    "in": "contains, containing, contain",
}
# They relate the subjects to each other.
MUTUAL = {
    "near": "side by side, close together, (near|closer) together",
    "far": "(far|well|further|farther|spaced) apart, apart, spread (out|apart)",
}
# Relations and places that no bundled model knows. They are refused by name.
UNKNOWN_RELATIONS = """
touching, touches, facing [away from|toward|towards], faces, holding, holds, wearing, carrying, against,
leaning (on|against), across [from], opposite [to], around, surrounding, surrounds, surrounded by, among,
amongst, along, outside [of], through, past, beyond, toward, towards, at, part of,
(at|on) the (edge|end|corner|top|bottom) of, (parallel|perpendicular|attached|connected) to,
(covered|filled) (with|in|by), covering, (taller|shorter|higher|lower|wider|longer|heavier) than,
(aligned|level|in line) with, in (a|the) corner [of], in a circle, diagonally, during, after, like, as, about
"""

_LATERAL = "(on|at|in) [the] [far|very] {0} [hand] [side|edge|part|half|third|end], "
_LATERAL += "(to|near) the (far {0}|{0} side|{0} edge|{0} hand side), all the way [to the] {0}"
PLACES = {
    "on the left": _LATERAL.format("left"),
    "on the right": _LATERAL.format("right"),
    MIDDLE: "(in|at|to|into|near) [the] [very] (middle|center|centre), centered, centred, "
    "[in the] dead (center|centre)",
    "at the front": "(at|in|to|near|toward|towards) the [very] (front|foreground), up front, "
    f"(close to|near) {_VIEWER}",
    "at the back": "(at|in|to|near|toward|towards) the [very|far] (back|rear|background), "
    f"in the distance, far [away] from {_VIEWER}",
    "at the top": "(at|on|to|near) the [very] top, at top",
    "at the bottom": "(at|on|to|near) [the] [very] bottom, at the base",
}
PLACES_IN_STACK = {
    "at the top": "(at|to) the top of the (tower|stack)",
    "at the bottom": "(at|to|on) the (bottom|base) of the (tower|stack)",
    MIDDLE: "in the middle of the (tower|stack|row)",
}
CORNERS = {
    (ENDS[row], ENDS[column]): f"(in|at|on|to|into) the ({names}) {column} [hand] [corner]"
    for row, names in {
        "front": "front",
        "behind": "back|rear",
        "above": "top|upper",
        "below": "bottom|lower",
    }.items()
    for column in ("left", "right")
}
# Each is a side of something named earlier, a place in the picture, or the direction of a move.
SIDES = {
    "left": "[off|over] (to|toward|towards) the left, leftward, leftwards, to left",
    "right": "[off|over] (to|toward|towards) the right, rightward, rightwards, to right",
    "front": "in front, out front",
    "behind": "in back",
    "on": "on top, ontop",
}
DIRECTIONS = {
    "front": f"forward, forwards, (closer to|nearer to|nearer|toward|towards) {_VIEWER}, "
    "(further|farther) forward",
    "behind": f"backward, backwards, (further|farther) (back|away), [further|farther] away from {_VIEWER}",
    "above": "up, upward, upwards, higher",
    "below": "down, downward, downwards",
}
# A direction that begins with one of these also compares two things: "with the ball further back".
COMPARATIVES = ("closer", "nearer", "further", "farther", "higher")
# As in "to its left" and "to the cube's left".
OWNED_SIDES = {
    "left": "[immediate] left [hand] [side]",
    "right": "[immediate] right [hand] [side]",
    "front": "front",
    "behind": "back, rear",
    "on": "top",
    "near": "side",
}
# Each listed thing stands in this relation to the next.
ORDERS = {
    "left": "[going] [from] [the] left to [the] right",
    "right": "[going] [from] [the] right to [the] left",
    "front": "[going] [from] [the] front to [the] back, from (near to far|nearest to farthest)",
    "behind": "[going] [from] [the] back to [the] front",
    "above": "[going] [from] [the] top (to bottom|to the bottom|down), from the top",
    "below": "[going] [from] [the] bottom (to top|to the top|up), from the bottom",
}
# As in "the left cube". The keys are edits.SUPERLATIVES, and MIDDLE.
PICKS = {
    "leftmost": "leftmost, left most, left hand, far left",
    "rightmost": "rightmost, right most, right hand, far right",
    "frontmost": "frontmost, front most, front, nearest, closest, foremost",
    "backmost": "backmost, back most, rearmost, back, rear, farthest, furthest",
    "topmost": "topmost, top most, top, upper, uppermost, highest",
    "lowest": "lowest, bottom, bottommost, bottom most, lower",
    "biggest": "biggest, largest",
    "smallest": "smallest, tiniest",
    MIDDLE: "middle, center, centre, central",
}
VERBS = {
    "draw": "(draw|show|give|generate|create|render|produce|build|sketch) [me|us], make (me|us), imagine, "
    "depict, i (want|need|would like|'d like|would love|'d love|see) [to see|to have], make sure [that], "
    "ensure [that], let 's (have|see|do|try), we (have|see|need), you (can see|see), (how|what) about, "
    "(can|could|may) (i|we) [please] (get|have|see), i ('m|am) looking for",
    "put": "put, place, position, set, arrange, lay",
    "line up": "line up",
    "add": "add [in], insert, include, substitute, throw in",
    "move": "move, shift, slide, push, pull, drag, bring, nudge, relocate, reposition, send, scoot, lift",
    "remove": "remove, delete, erase, eliminate, get rid of, take (away|out), clear [away|out], discard, "
    "cut out, lose",
    "take": "take",
    "keep": "(keep|leave) (only|just), only (keep|leave)",
    "leave": "keep, leave, do not (move|change|touch)",
    "clear": "(clear|empty) the (scene|picture|image)",
    "make": "make, let, get",
    "change": "change, turn, convert, transform, paint, repaint, color, colour, recolor, recolour, "
    "re (color|colour), dye, tint, resize, reshape, morph",
    "grow": "enlarge, grow, (scale|size|blow) up, increase the size of, expand",
    "shrink": "shrink [down], (scale|size) down, (reduce|decrease) the size of, downsize",
    "scale": "scale",
    "replace": "replace, swap out",
    "swap": "(swap|switch|exchange|interchange|trade) [the places of|the positions of|the locations of], "
    "(flip|reverse) the (places|positions) of, (swap|switch|exchange) (places|positions) of",
    "copy": "copy, duplicate, clone, replicate, (make|create|add|put|place) a (copy|duplicate|clone) of",
    "unknown": "rotate, flip, mirror, blur, crop, zoom, brighten, darken, undo",
}
BOUNDS = {
    "exactly": "exactly, precisely, a total of",
    "at least": "at least, (no|not) (fewer|less) than, a minimum of",
    "at most": "at most, (no|not) more than, up to, a maximum of",
    "more than": "more than",
    "fewer than": "(fewer|less) than",
}
AMOUNTS = {
    2: "a (pair|couple) of, a couple, (pair|couple) of",
    3: "a trio of",
    6: "half a dozen",
    12: "a dozen",
}
GROWTHS = {1: "bigger, larger", -1: "smaller, tinier, littler"}

# Phrases whose role is all their meaning.
ROLES = {
    "a": "a, an, any",
    "the": "the, this, these, those, the same",
    "whose": "its, their, his, her, my, your, our",
    "single": "[a|one] (single|lone|solitary)",
    "some": "some",
    "several": "several, a few, multiple",
    "many": "many, (lots|a lot|plenty|a number|a bunch|a group|a crowd|a herd|a flock) of, numerous",
    "another": f"another, (a|an) ({'|'.join(ORDINALS[1:])}), a different, yet another",
    "other": "other, more, additional, extra, new, remaining",
    "others": "others, rest",
    "no": "no, none [of]",
    "all": "all [of], every, every single",
    "both": "both [of]",
    "each": "each [of], each one",
    "only": "only, just, nothing (but|except|other than), nothing else (but|except)",
    "alone": "[all] alone, (by|all by) (itself|themselves), on (its|their) own",
    "or more": "or more",
    "or fewer": "or (fewer|less)",
    "in all": "in total, in all, altogether, total",
    "it": "it, itself, he, she, him",
    "they": "they, them",
    "each other": "each other, eachother, one another",
    "object": "object, thing, item, shape, solid",
    "objects": "objects, things, items, shapes, solids",
    "ones": "ones",
    "something": "something, anything",
    "everything": "everything",
    "nothing": "nothing, an empty (scene|picture|image|floor)",
    "else": "else",
    "non": "non",
    "made of": "made (of|from|out of), out of, colored, coloured, painted, (of|with) (color|colour)",
    "suffix": "sized, shaped, in (color|colour|size|shape), finish",
    "picture": f"({PICTURES}), pic, pics, pictures, images, photos, photographs, shots, snapshots",
    "row": "row, line",
    "stack": "stack, tower, pile, column",
    "in a row": "[lined up|arranged] in a [straight|horizontal] (row|line), lined up",
    "stacked": "stacked [up|vertically|together], piled [up], [stacked] in a (stack|tower|pile|column)",
    "trade places": "(swap|switch|trade|exchange|change) (places|positions), "
    "(swaps|switches|trades|exchanges|changes) (places|positions)",
    "gone": f"disappear, vanish, go away, gone, removed, away, out, out of (the|this) ({PICTURES})",
    "unchanged": "unchanged, in place, (where|as) (it is|they are), as is",
    "its place": "in its place, where it was",
    "and": "and, but, while, whereas, [and] then, plus, as well as, (along|together) with, followed by, "
    "after that, finally",
    "or": "or",
    "neither": "neither [of]",
    "nor": "nor",
    "not": "not, never, no longer",
    "that": "that, which, who",
    "where": "where, in which",
    "of which": "of which, of whom",
    "is": "is, 's, be, was, to be, being, (has|have) been, does, goes, go, "
    "(should|must|will|has to|needs to|ought to) [be], "
    "appears, (can be|is) (seen|found), so [that] (it|they) (is|'s|are|'re|sits|sit), become, becomes, "
    "is (put|set)",
    "are": "are, 're, were, do, appear, are (put|set)",
    "there": "there, here, this is",
    "with": "with",
    "without": "without",
    "has": "has [got], have [got], having, share, shares, sharing",
    "except": "except [for], apart from, other than, besides, aside from",
    "instead of": "instead of, in place of, rather than",
    "into": "into",
    "off": "off [of]",
    "to": "to",
    "for": "for",
    "from": "from",
    "of": "of",
    "pose": "(sit|sits|sitting|sat|seated|lie|lies|lying|laying|lays) [down|together], "
    "(stand|stands|standing) [up|together], rests, resting, placed, located, positioned, situated, arranged, "
    "perched, perches, balanced, balancing, balances, hidden, hiding, hides, tucked, sandwiched, visible, "
    "present",
    "degree": "directly, immediately, slightly, somewhere, somewhat, very, really, quite, much, a bit, "
    "a little bit, a tad, further, farther, way",
    # These are dropped at the start of a sentence, and refused elsewhere: "a cube and maybe a ball".
    "opening": "find [me], (search|look|looking|searching) for, do (i|we) have",
    "filler": "please, pls, plz, thx, lol, kindly, also, too, as well, now, thanks, thank you, "
    "for me, hi, hello, hey, ok, okay, "
    "(can|could|would|will) (you|u), i (want|need|would like|'d like) you to, let 's, in [that|this] order, "
    "(keep|leave) (the rest|everything else|the others) (alone|the same|unchanged|as is|as it is), "
    f"respectively, instead, (in|to|from|of|into) (the|this) ({PICTURES})",
}

# Where any noun may occur, these could be part of one ("a stick", "a pretty cat") or mean something else.
CLOSED_ROLES = {
    "is": "look, looks",
    "and": "n",
    "with": "w",
    "pose": "stay, stays, staying, (stands|standing) upright, (partly|partially) hidden",
    "degree": "a lot, pretty, fairly, (kind|sort) of, kinda",
    "opening": "so, maybe, perhaps, actually, alright, well, um, hmm, yo, next, try [to]",
}
CLOSED_VERBS = {"draw": "use", "put": "pop, stick, plop", "add": "toss in", "remove": "ditch"}
CLOSED_RELATIONS = {
    "near": "toward, towards",
    "left": "in [the] left [hand] [side] of",
    "right": "in [the] right [hand] [side] of",
    "front": "(in|at|on) the front side of",
    "behind": "(in|at|on) the back side of",
}
# After "try" or "would you mind", a verb ends in -ing.
GERUNDS = {
    "add": "adding",
    "put": "putting|placing",
    "move": "moving",
    "remove": "removing|deleting",
    "make": "making",
    "change": "changing|turning|painting",
    "replace": "replacing",
    "swap": "swapping|switching",
}
# What may join a picture's name to its content, as in "a photo showing".
SHOWING = frozenset(
    "of|with|showing|shows|show|depicting|depicts|containing|contains|contain|featuring|features|has|have|"
    "includes|include|where|in which|that|which|should|must|consisting|consists".split("|")
)
STYLES = frozenset("simple nice realistic 3d new small little basic clean quick".split())
# Further names for the values of a closed vocabulary that has them.
SYNONYMS = {
    "large": "big, huge, giant, enormous, massive",
    "small": "little, tiny, mini, miniature",
    "gray": "grey",
    "metal": "metallic, steel, chrome",
    "rubber": "rubbery",
    "sphere": "spherical, round (ball|sphere)",
    "cube": "cubic, cubical, square (block|box|cube)",
    "cylinder": "cylindrical, cyl",
}
COLORS = frozenset(
    "red orange yellow green blue purple pink brown black white gray grey cyan magenta gold golden silver "
    "beige tan maroon navy violet indigo crimson turquoise teal olive".split()
)
