import shutil

import pytest
from projects import TAXONOMY, add_work, code, taught

from taxolearn import Project


@pytest.fixture
def project(folder):
    return Project.create("project", TAXONOMY, preset="fast")


@pytest.fixture(scope="session")
def _stages(tmp_path_factory):
    """One project at three moments, and the true labels of its batch "may"."""
    stages = tmp_path_factory.mktemp("stages")
    project = taught(stages / "certified", n_rows=800, double_code=0)
    project.run()
    shutil.copytree(project.folder, stages / "trained")
    truth = add_work(project, "may", 1000)
    project.run()
    shutil.copytree(project.folder, stages / "auditing")
    code(project, truth, "audit")
    project.run(model=1)
    return stages, truth


def _copy_of(stage):
    @pytest.fixture(name=stage)
    def copy(_stages, folder):
        return Project(shutil.copytree(_stages[0] / stage, folder / "project"))

    return copy


trained, auditing, certified = map(_copy_of, ["trained", "auditing", "certified"])


@pytest.fixture
def truth(_stages):
    return dict(_stages[1])
