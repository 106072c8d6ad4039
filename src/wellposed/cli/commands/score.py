"""Check each picture of a folder against its own text. Repeat the command to resume.

Example: wellposed score outputs --report failures.html
"""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

lazy from tqdm import tqdm

import wellposed
from wellposed.cli.options import (
    add_cache,
    add_detector,
    add_device,
    add_json,
    chosen_model,
)
from wellposed.cli.output import leads, printable, remark, report, verdict_line
from wellposed.errors import InputError
lazy from wellposed.jobs.scoring import default_model


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "folder", type=Path, help="an imagefolder, GenEval's layout, or pictures that hold their prompt"
    )
    parser.add_argument("--model", help="a bundled name, folder or hub id (default: photos)")
    parser.add_argument("--strict", action="store_true", help="also fail extra copies of any named thing")
    parser.add_argument(
        "--report", type=Path, metavar="FILE.html", help="write a page with the failures pictured"
    )
    add_json(parser)
    add_detector(parser)
    add_device(parser)
    add_cache(parser)


def run(options: Namespace) -> int:
    if options.report and options.report.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"The report is a web page, so {options.report} must end in .html.")
    options.model = options.model or default_model(options.folder)
    rows = wellposed.score(
        options.folder, model=chosen_model(options), strict=options.strict, cache=options.cache
    )
    summary = wellposed.Summary()
    for row in tqdm(rows, unit="picture", delay=2, disable=not leads()):
        summary.add(row)
        if options.json:
            report(json.dumps(row.to_json()))
        elif row.energy is not None:
            report(verdict_line(bool(row.holds), row.energy, f"{row.image}: {row.text}", row.reason))
        if row.holds is None:
            remark(printable(f"wellposed: {row.reason}"))
    remark(summary.text())
    if options.report and leads():
        wellposed.write_report(options.report, summary)
    return 2 if summary.unscored else 0
