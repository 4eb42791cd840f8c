"""The manual's examples run, its links lead somewhere, and the names that it gives exist."""

import json
import re
import shlex
import socket
import zipfile
from contextlib import ExitStack
from pathlib import Path

import click
import pandas as pd
import pytest
import uvicorn
from click.testing import CliRunner
from distributed import LocalCluster
from fastapi.testclient import TestClient
from sklearn.feature_extraction.text import TfidfVectorizer
from support import topic_texts
from toy_encoders import lookup_encoder

from taxolearn import Project, Taxonomy, TextClassifier, read_examples
from taxolearn._cli import main
from taxolearn._web import starting
from taxolearn._workflows import encoders

ROOT = Path(__file__).parent.parent
PAGES = {
    path.name: path.read_text(encoding="utf-8")
    for path in (ROOT / "README.md", ROOT / "CONTRIBUTING.md", *(ROOT / "docs").glob("*.md"))
}
MANUAL = {name: text for name, text in PAGES.items() if name != "reference.md"}  # that page is generated
SCHEDULER = "tcp://SCHEDULER:8786"
ENCODER = "Xenova/all-MiniLM-L6-v2"
WITH_EXAMPLES = sorted(
    name for name, text in MANUAL.items() if re.search(r"^(```python|taxolearn )", text, re.MULTILINE)
)


@pytest.fixture(scope="module")
def names():
    """What the examples take for granted."""
    texts, leaves = topic_texts(5000, 30, 30, noise=0.1)
    codes = {
        leaf: "{}{:02}".format(*(11 + int(leaf[1:].split(".")[0]), int(leaf.split(".")[1])))
        for leaf in leaves
    }
    labels = [codes[leaf] for leaf in leaves]
    taxonomy = Taxonomy.from_edges((code[:2], code) for code in sorted(set(labels)))
    X = TfidfVectorizer().fit_transform(texts)
    return {
        "taxonomy": taxonomy,
        "texts": texts[:4000],
        "labels": labels[:4000],
        "label_lists": [[label] for label in labels[:4000]],
        "held_out_texts": texts[4000:],
        "held_out_labels": labels[4000:],
        "new_texts": texts[-20:],
        "new_labels": labels[-20:],
        "X": X[:4000],
        "y": labels[:4000],
        "X_test": X[4000:],
        "y_test": labels[4000:],
    }


def write_files(names):
    training = pd.DataFrame({"text": names["texts"], "label": names["labels"]})
    held_out = pd.DataFrame({"text": names["held_out_texts"], "label": names["held_out_labels"]})
    sheets = {"coded": training, "held-out": held_out, "new": held_out[["text"]], "checked": held_out[:20]}
    sheets |= {"may": held_out[["text"]][:500], "june": held_out[["text"]][500:]}
    for name, frame in sheets.items():
        label = "predicted" if name == "checked" else "Code"
        frame.rename(columns={"text": "Activity", "label": label}).to_excel(f"{name}.xlsx", index=False)
    for name, frame in {"train": training, "test": held_out, "new": held_out[["text"]]}.items():
        frame.to_csv(f"{name}.csv", index=False)
    Path("parts").mkdir()
    for start in (0, 300):
        training[start : start + 300].to_csv(f"parts/{start}.csv", index=False)
    taxonomy = names["taxonomy"]
    for name in ("codes.csv", "codes.xlsx", "next.csv"):
        taxonomy.write(name)
    parents = {code: taxonomy.parents(code) for code in taxonomy}
    Taxonomy(parents, names=dict(zip(names["labels"], names["texts"], strict=True))).write("taxonomy.csv")
    Path("rules.csv").write_text("phrase,label\nleaf0x1w0,1101\n")
    Path("merges.csv").write_text("old,new\n1101,1102\n")


def run(line):
    result = CliRunner().invoke(main, shlex.split(line, comments=True)[1:], catch_exceptions=False)
    assert result.exit_code == 0, f"{line}\n{result.output}"


@pytest.fixture
def served(monkeypatch):
    """The applications that were given to uvicorn, which would otherwise block."""
    apps = []
    monkeypatch.setattr(starting, "_listen", lambda host, _: socket.create_server((host, 0)))
    monkeypatch.setattr(uvicorn.Server, "run", lambda server, _sockets: apps.append(server.config.app))
    return apps


@pytest.fixture
def encoder(folder, monkeypatch):
    """A toy in place of a download. It cannot be fine-tuned, which has its own tests."""
    toy = lookup_encoder(folder / "toy")
    monkeypatch.setattr(encoders, "default_encoder", lambda *_texts, **_size: toy)
    monkeypatch.setattr(encoders, "_FEWEST_TO_TUNE", 10**9)
    return "toy"


@pytest.mark.parametrize("page", WITH_EXAMPLES)
def test_a_pages_examples_run(page, names, served, encoder):
    with ExitStack() as stack:
        text = PAGES[page].replace(ENCODER, encoder)
        if SCHEDULER in text:
            cluster = stack.enter_context(LocalCluster(n_workers=1, dashboard_address=None))
            text = text.replace(SCHEDULER, cluster.scheduler_address)
        assert run_examples(page, text, names, served) > 0


def run_examples(page, text, names, served):
    write_files(names)
    if "industry.model" in PAGES[page] and "-o industry.model" not in PAGES[page]:
        run("taxolearn train coded.xlsx --text Activity --label Code --taxonomy codes.csv -o industry.model")
    scope = {**names, "model": TextClassifier(names["taxonomy"]).fit(names["texts"], names["labels"])}
    count = 0
    for language, code in re.findall(r"```(python|sh)\n(.*?)```", text, re.DOTALL):
        for part in [code] if language == "python" else code.replace("\\\n", "").splitlines():
            if language == "python":
                exec(part, scope)
            elif part.startswith("taxolearn "):
                run(part)
            elif part.startswith("python -m zipfile "):
                zipfile.main(shlex.split(part)[3:])
            elif part.startswith("curl "):
                _, address, _, body = shlex.split(part)
                assert TestClient(served[-1]).post(address, json=json.loads(body)).status_code == 200
            else:
                continue
            count += 1
    return count


def table(page, heading):
    """The cells of the table that starts with this heading, with the headings as its first row."""
    text = re.search(rf"^\| {heading} \|.*?(?=\n\n)", PAGES[page], re.MULTILINE | re.DOTALL)[0]
    headings, _, *rows = (re.split(r"(?<!\\)\|", line)[1:-1] for line in text.splitlines())
    return [[cell.strip().replace("\\|", "|") for cell in row] for row in (headings, *rows)]


def sample_files(heading):
    """Each form with the text of its example, if it has one."""
    return [
        (form.split("`")[1], "\n".join(re.findall("`(.*?)`", example)).replace("⇥", "\t"))
        for form, example, _ in table("files.md", heading)[1:]
        if example.startswith("`")
    ]


@pytest.mark.parametrize(("form", "text"), sample_files("`--taxonomy-format`"))
def test_each_form_of_taxonomy_is_read_as_shown(form, text, folder):
    prefix = "@prefix : <urn:x:> . @prefix skos: <http://www.w3.org/2004/02/skos/core#> .\n"
    Path("sample").write_text(prefix * (form == "skos") + text, encoding="utf-8")
    taxonomy = Taxonomy.read("sample", format=form)
    assert len(taxonomy) >= 2
    assert (taxonomy.roots == taxonomy.leaves) == (form == "flat")


@pytest.mark.parametrize(
    ("form", "text"), [each for each in sample_files("`--format`") if each[0] not in ("lines", "numpy")]
)
def test_each_form_of_examples_is_read_as_shown(form, text, folder):
    Path("sample").write_text(text + "\n@data\n1,a/b\n" * (form == "arff"), encoding="utf-8")
    assert len(read_examples("sample", format=form).y) == 1


def test_the_tutorials_tables_and_the_rules_are_read_as_shown(folder):
    def frame(page, heading):
        headings, *rows = table(page, heading)
        return pd.DataFrame([[cell.strip("`") for cell in row] for row in rows], columns=headings)

    frame("tutorial.md", "id").to_csv("codes.csv", index=False)
    project = Project.create("survey", "codes.csv")
    assert project.add(frame("tutorial.md", "Activity"), text="Activity", label="Code").examples == 2
    assert len(project.rules(frame("project.md", "phrase"))) == 3


@pytest.mark.parametrize("page", sorted(PAGES))
def test_links_lead_somewhere(page):
    folder = ROOT if (ROOT / page).exists() else ROOT / "docs"
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page]):
        assert (folder / file).exists(), file
        headings = re.findall(r"^#+ (.*)", PAGES[Path(file or page).name], re.MULTILINE) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def commands(group=main):
    for command in group.commands.values():
        yield command
        yield from commands(command) if isinstance(command, click.Group) else ()


def test_every_command_is_in_the_manual_and_every_flag_has_help():
    assert [name for name in main.commands if f"`{name}`" not in PAGES["commands.md"]] == []
    options = [each for command in commands() for each in command.params if isinstance(each, click.Option)]
    assert [option.opts for option in options if not option.help or option.help.startswith("[")] == []


def test_no_summary_of_a_command_is_cut_short():
    for line in ("--help", "project --help"):
        assert not re.search(
            r"\w,?\.\.\.$", CliRunner().invoke(main, line, terminal_width=78).stdout, re.MULTILINE
        )


def test_every_flag_in_the_manual_exists():
    flags = {
        flag for command in commands() for each in command.params for flag in each.opts + each.secondary_opts
    }
    named = set(re.findall(r"`(--[a-z][\w-]*)", "".join(MANUAL.values())))
    assert named - flags <= {"--help", "--threshold"}  # the second is Annif's


def test_the_files_and_names_that_contributors_are_sent_to_exist():
    package = ROOT / "src" / "taxolearn"
    quoted = set(re.findall(r"`([\w./]+)`", PAGES["CONTRIBUTING.md"] + PAGES["architecture.md"]))
    paths = {each for each in quoted if re.search(r"/|\.(py|js)$", each)} - {"build/coverage.txt", "NAME.js"}
    assert [path for path in paths if not ((ROOT / path).exists() or any(package.rglob(path)))] == []
    source = "".join(path.read_text("utf-8") for path in package.rglob("*") if path.suffix in (".py", ".js"))
    names = {name for each in quoted - paths if "/" not in each for name in each.split(".")}
    assert names - set(re.findall(r"\w+", source)) <= {"NAME", "fork", "nav"}
