"""Kinds of word that decide whether a small word in a prompt, such as "on", places one thing by another."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# A thing only has its setting on or under these. No box can be drawn round them.
EXPANSES = _words(
    """
    background backdrop foreground beach field street road highway path trail sidewalk pavement hill
    hillside hilltop mountain mountainside mountaintop cliff plain meadow lawn grass ground floor surface
    planet island farm ranch shore coast sea ocean lake river pond water battlefield track stage runway
    rooftop balcony terrace porch patio deck court pitch square landscape terrain horizon slope dune
    sky star starlight aurora light sun rain snow ice sand fog mist shade shadow gradient texture
    cityscape corner tarmac patch walk walkway forest expanse lot
    """
)
NAMES_LIKE_EXPANSES = ("traffic light", "street light", "stop light", "red square", "blue square")
TIMES = _words(
    """
    day night morning afternoon evening weekend holiday vacation dawn dusk sunrise sunset midnight noon
    storm monday tuesday wednesday thursday friday saturday sunday future past
    """
)
ABSTRACT = _words(
    """
    mission quest journey adventure trip tour voyage hunt walk run ride hike date break call diet budget
    spree rampage roll scale basis level set edge verge brink side end way world dimension reality life
    death time era age style mix blend fusion hybrid battle fight war duel love contrast balance
    scene line leash supervision guidance command rule watch gaze impression guise
    conversation argument debate meeting encounter clash showdown match race kiss friendship bond romance
    relationship connection difference comparison transition choice gap space distance area atmosphere
    focus emphasis based story view perspective take twist variation study smile grin expression look rest
    pose
    """
)
# They lie over other things, or all round them.
SHAPELESS = _words(
    """
    background backdrop foreground sky sunlight moonlight daylight spotlight lighting glow shadow
    reflection fog mist haze rain snow frost dew moisture dust rust texture pattern bokeh
    """
)
# What is on these is printed or shown there.
MEDIA = _words(
    """
    canvas paper page poster cover card postcard stamp screen monitor billboard sign label banner flag
    shirt t-shirt tshirt hoodie mug wall window camera film website magazine phone cellphone telephone
    """
)
# Before "of", these name the picture itself: "a polaroid of a teenager".
ART_FORMS = _words(
    """
    watercolor watercolour gouache pastel oil acrylic charcoal ink engraving etching woodcut linocut print
    lithograph fresco mural mosaic collage poster postcard polaroid daguerreotype tintype still screenshot
    screencap footage capture icon logo emblem sticker cartoon comic caricature doodle diagram blueprint
    artwork design depiction visualization masterpiece wallpaper panorama headshot selfie photography
    """
)
# In "a room with a lamp standing by a sofa", the relation is the lamp's.
PLACES = _words(
    """
    room bedroom bathroom kitchen office studio library hall hallway lobby interior cafe restaurant bar shop
    garden yard courtyard park city town village alley desert valley meadow jungle life table desk shelf
    """
)
# "On the sofa" and "on sofa" are steered for these alone, since "on the run" and "on fire" look the same.
SUPPORTS = _words(
    """
    table desk counter countertop shelf mantel mantelpiece windowsill sill nightstand dresser sofa couch
    chair armchair stool bench throne bed pillow cushion blanket mat rug carpet plate tray box crate barrel
    book branch log stump rock boulder fence roof pedestal horse bike bicycle motorcycle skateboard boat car
    platter saucer cake bookshelf stove
    """
)
BODY = _words(
    """
    back head arm foot chin nose eye ear face breath belt wing skin hair beard mustache moustache hand leg
    knee lap hip shoulder neck chest mouth lip cheek forehead finger tail horn fur freckle mole scar tattoo
    ponytail braid bang
    """
)
# In "a knight with a sword next to a horse", the relation is the knight's.
BEINGS = _words(
    """
    person man woman child boy girl baby kid toddler teenager lady gentleman guy couple family bride groom
    king queen prince princess knight wizard witch mage sorcerer sorceress warrior samurai ninja soldier
    pirate cowboy astronaut monk nun priest chef farmer fisherman hunter detective doctor nurse scientist
    artist musician dancer student teacher worker traveler traveller explorer hiker player businessman
    sailor captain barista waiter waitress pilot painter dude grandma grandpa grandmother grandfather mother
    father viking gladiator assassin ranger archer superhero clown surfer skier rider model mermaid goddess
    elf dwarf orc goblin fairy angel demon vampire ghost monster alien robot android cyborg hero character
    cat kitten dog puppy horse cow sheep goat pig bear panda fox wolf lion tiger elephant giraffe zebra deer
    rabbit bunny mouse squirrel raccoon monkey gorilla sloth bird owl duck penguin parrot frog dragon unicorn
    """
)
