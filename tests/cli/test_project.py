"""A project, wholly from spreadsheets."""

import json

import pandas as pd
from projects import TAXONOMY, add_work, code, exported, taught
from support import records, run, topic_texts, write

from taxolearn._cli.project import project as commands


def test_from_the_first_file_to_a_revision(folder):
    texts, labels = topic_texts(400)
    TAXONOMY.write("codes.csv")
    write("coded.csv", Job=texts[:300], Code=labels[:300])
    write("may.csv", No=range(300, 400), Job=texts[300:])
    write("rules.csv", phrase=["leaf0x0w0 leaf0x0w1"], label=["g0.0"])
    write("crosswalk.csv", old=["g0.0"], new=["g0.1"])
    run("project create p --taxonomy codes.csv --preset fast --precision 0.9")
    assert "300 examples" in run("project add p coded.csv --text Job --label Code").stdout
    run("project add p may.csv --id No")
    assert "decided rows agree" in run("project rules p rules.csv").stdout
    assert "Left for people" in run("project run p").stdout

    run("project export p --batch may --queue -o queue.xlsx")
    queue = pd.read_excel("queue.xlsx", engine="calamine")
    queue.assign(label=[labels[id] for id in queue["id"]]).to_excel("queue.xlsx", index=False)
    assert f"Recorded {len(queue)} decisions" in run("project label p queue.xlsx --by first").stdout
    assert "Recorded 0 decisions" in run("project label p queue.xlsx --by first").stdout
    (batch,) = json.loads(run("project status p --batch may --json").stdout)["batches"]
    assert (batch["open"], batch["sources"]["person"]) == (0, len(queue))

    run("project revise p --taxonomy codes.csv --crosswalk crosswalk.csv")
    rows = records(run("project export p --batch may"))
    assert list(rows[0])[:7] == ["No", "Job", "id", "label", "label_name", "source", "confidence"]
    assert {row["label"] for row in rows if row["old_label"] == "g0.0"} == {"g0.1"}
    assert "No batch is called 'june'" in run("project export p --batch june", 1).stderr
    assert "also an input" in run("project export p -o p/project.sqlite", 1).stderr


def test_every_command_gives_json_and_a_job_can_fail_on_an_audit_or_drift(folder):
    project = taught("p", n_rows=800)
    truth = add_work(project, "may", 1000)
    TAXONOMY.write("codes.csv")
    write("labels.csv", id=["may-0"], label=["g0.0"])
    write("odd.csv", text=[f"qqq zzz w{number}" for number in range(30)])
    model_id = json.loads(run("project run p --json --fail-on-audit --fail-on-drift").stdout)["model_id"]
    assert model_id in run("info p/models/1.model").stdout
    assert {row["model_id"] for row in exported(project).values() if row["source"] == "model"} == {model_id}
    code(project, dict.fromkeys(truth, "g0.0"), "audit")
    lines = [
        *(
            "create q --taxonomy codes.csv",
            "set p",
            "add p odd.csv",
            "run p --model 1",
            "export p -o rows.csv",
        ),
        *(
            "label p labels.csv",
            "rules p",
            "revise p --taxonomy codes.csv --dry-run",
            "status p",
            "history p",
        ),
        *("categories p kind", "coders p", "remove p --batch odd --dry-run", "erase p --id may-1 --dry-run"),
        *("backup p -o p.zip", "publish p -o p.model", "report p --batch may -o may.html"),
        *("user add p lead", "user list p", "user remove p lead"),
    ]
    assert {line.split()[0] for line in lines} == set(commands.commands) - {"review"}
    results = {line: json.loads(run(f"project {line} --json").stdout) for line in lines}
    assert (results["add p odd.csv"]["work"], results["set p"]["precision"]) == (30, 0.95)
    assert project.settings.key not in str(results)
    assert "an audit of 'may' does not pass" in run("project status p --fail-on-audit", 3).stderr
    assert "'odd' has drifted" in run("project status p --fail-on-drift", 3).stderr
    run("project status p --batch odd --fail-on-audit")
