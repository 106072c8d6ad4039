"""The photo model and the plain reader on generators' pictures, against photos_labels.tsv.

    python benchmarks/photos_generated.py ../shared/data/generated

The pictures are VISOR's (Gokhale et al., 2022). They were model-labelled before any verdict was seen:
`true`, `false`, `unclear` (left out), or `opposite`, which is false, with the opposite relation plainly true.
"""

import argparse
import csv
import json
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import wellposed
from wellposed.evaluation.photos.plain import PlainReader
from wellposed.evaluation.photos.protocol import MODEL, PLAIN, Candidate, claim_outcome, summarize
from wellposed.io.images import read_image


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds an imagefolder for each generator")
    parser.add_argument("--labels", type=Path, default=Path(__file__).with_name("photos_labels.tsv"))
    parser.add_argument("--model", default="photos")
    options = parser.parse_args()
    prompts = {
        f"{path.parent.name}/{row['file_name']}": row["text"]
        for path in options.folder.glob("*/metadata.jsonl")
        for row in map(json.loads, path.read_text().splitlines())
    }
    labels = csv.DictReader(options.labels.read_text().splitlines(), delimiter="\t")
    model = wellposed.load(options.model)
    readers = {MODEL: model.reader, PLAIN: PlainReader(model.device)}
    cases = defaultdict(list)
    for label in labels:
        if label["verdict"] == "unclear":
            continue
        image = read_image(options.folder / label["picture"])
        prompt = model.parse(prompts[label["picture"]])
        (fact,) = prompt.facts
        opposite = replace(
            prompt, facts=(fact._replace(predicate=model.vocabulary.opposite[fact.predicate]),)
        )
        for name, reader in readers.items():
            features = reader.features([image])
            judge = Candidate(reader, model.vocabulary).judge
            outcome = claim_outcome(label["verdict"] == "true", judge(features, prompt)[0].holds)
            cases[f"prompts, {name}"].append(outcome)
            cases[f"prompts and true opposites, {name}"].append(outcome)
            if label["verdict"] == "opposite":
                outcome = claim_outcome(True, judge(features, opposite)[0].holds)
                cases[f"prompts and true opposites, {name}"].append(outcome)
    print(json.dumps({name: summarize(own) for name, own in sorted(cases.items())}, indent=1))


if __name__ == "__main__":
    main()
