"""From English to descriptions and edits, and back. docs/language.md has the rules.

What the rest of the package uses:
    parser          `parse` and `parse_edit`, where reading starts
    description     what a description says: things, facts and counts
    edits           what an instruction to edit says
    vocabulary      a model's words, loaded from one of the JSON files here or from a user's
    free_text       the same language amid a prompt's other text; `prose` finds its clauses
    consistency     one form for equal meanings, and the refusal of what `contradictions` finds

The word lists:
    english         the phrases that all models share; a new wording usually needs only a line here
    lexicon         those phrases, with one vocabulary's laid over them
    inflection      plurals and articles
    open_words      which words are nouns and which are verbs, where any noun may occur

A text's way through the parser:
    1. words        cuts it into words and marks
    2. lexer        joins words into the lexicon's phrases, and those into sentences
    3. phrases      groups them into nouns (by `nouns`), links and qualities, as `syntax` defines them
    4. grammar      builds clauses, to which `commands` adds the verbs of an edit
    5. reading      turns clauses into a description, and `instructions` commands into an edit. They build on
                    `referents` (the objects so far), `statements` (the facts and counts so far) and
                    `naming` (which objects a noun means).
    refusals        words the error when a step fails

The way back:
    phrasing        as English
    records         as JSON
    labels          as rows of whole numbers, for data sets
    variations      as parts, rewordings and falsifications, for evaluation
"""
