"""Runs every example in the manual, and follows every link. CONTRIBUTING.md has the conventions."""

import re
import shlex
import subprocess
import tomllib
from pathlib import Path

import pytest
import stand_ins

import wellposed

ROOT = Path(__file__).parents[2]
PAGES = [str(path.relative_to(ROOT)) for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])]
# A fenced block with its kind and its file's name, and the output that is shown straight after it.
BLOCK = re.compile(r"^```(\w*) ?(\S*)\n(.*?)^```\n(?:\n```text\n(.*?)^```\n)?", re.DOTALL | re.MULTILINE)
LAUNCHER = re.compile(r"^(torchrun|accelerate launch|python) (.* )?-m (?=wellposed)")


@pytest.fixture(scope="module")
def supplies(tmp_path_factory, rendered, photos):
    root = tmp_path_factory.mktemp("supplies")
    stand_ins.write_hub(root)
    stand_ins.write_own_files(root, rendered, photos)
    return root


@pytest.fixture(scope="module")
def done():
    return {}


@pytest.fixture
def desk(supplies, done, monkeypatch):
    return stand_ins.Desk(supplies, done, monkeypatch)


def sessions(page):
    """A page's examples build on each other. In the reference, each entry starts afresh."""
    text = (ROOT / page).read_text()
    return re.split(r"^### ", text, flags=re.MULTILINE) if page == "docs/reference.md" else [text]


def words_of(script):
    for line in script.replace("\\\n", " ").splitlines():
        if words := shlex.split(LAUNCHER.sub("", line), comments=True):
            yield line, words


def run_shell(script, desk, run):
    """Returns the highest exit status, and all that was printed."""
    worst = 0
    printed = ""
    for line, words in words_of(script):
        if words[0] == "wellposed":
            if "-o" in words:
                desk.make_room(words[words.index("-o") + 1])
            status, out, errors = run(*words[1:])
            worst = max(worst, status)
            printed += errors + out
        elif words[0] in ("pip", "make", "python", "pytest"):
            require_target(words)
            desk.is_real = False
        else:
            printed += subprocess.run(line, shell=True, check=True, capture_output=True, text=True).stdout
    return worst, printed


def require_target(words):
    """Installs, builds and benchmarks are not run, but what they name must exist."""
    if words[0] == "pip":
        extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
        assert {*re.findall(r"[\[,](\w+)", " ".join(words))} <= extras.keys()
    elif words[0] == "make":
        assert f"\n{words[1]}:" in (ROOT / "Makefile").read_text()
    else:
        assert (ROOT / words[1]).exists()


def shows(shown, printed):
    """Each line that is shown was printed. Numbers may differ, and "..." stands for anything."""

    def plain(text):
        return re.sub(r" +", " ", re.sub(r"-?\d+([.,]\d+)*", "0", text))

    patterns = (".*".join(map(re.escape, plain(line).strip().split("..."))) for line in shown.splitlines())
    return all(re.search(pattern, plain(printed)) for pattern in patterns)


def test_shown_output_is_compared_by_its_words():
    assert shows("holds 0.1  a cube\n...\nSaved ... ok", "holds  12.03  a cube\nSaved as a.png ok")
    assert not shows("fails 0.1  a cube", "holds 0.1  a cube")


@pytest.mark.parametrize("page", PAGES)
def test_the_examples_run(page, desk, run, capsys, tmp_path, monkeypatch):
    for number, text in enumerate(sessions(page)):
        (folder := tmp_path / str(number)).mkdir()
        monkeypatch.chdir(folder)
        desk.lay_out()
        names = {"wellposed": wellposed} if page == "docs/reference.md" else {}
        for kind, file, code, shown in BLOCK.findall(text):
            status = 0
            printed = ""
            if file:
                desk.make_room(file)
                Path(file).parent.mkdir(exist_ok=True)
                Path(file).write_text(code)
            elif kind == "sh":
                status, printed = run_shell(code, desk, run)
            elif kind == "python":
                exec(compile(code, f"an example in {page}", "exec"), names)
                printed = capsys.readouterr().out
            else:
                continue
            if desk.lent & {*re.findall(r"[\w.-]+", code)} or "wellposed.serve" in code:
                desk.is_real = False
            may_fail = not desk.is_real or "fails" in shown
            assert status <= (2 if "wellposed: " in shown else int(may_fail)), code + printed
            assert not desk.is_real or shows(shown, printed), code + printed


@pytest.mark.parametrize("page", PAGES)
def test_the_links_lead_somewhere(page):
    for name, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", (ROOT / page).read_text()):
        target = (ROOT / page).parent / name if name else ROOT / page
        assert target.exists()
        if heading:
            titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert heading in [re.sub(r"[^\w-]", "", title.replace(" ", "-")) for title in titles]
