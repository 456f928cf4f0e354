import pytest

from pipeline.config.study_file import is_study_file
from pipeline.core.problems import Findings
from pipeline.intake.data import Data, read_data
from tests.drawing import write


@pytest.mark.parametrize(("name", "encoding"), [("study.toml.txt", "utf-16"), ("study", "utf-8-sig")])
def test_a_study_file_is_known_by_its_cohorts_under_any_name(tmp_path, name, encoding):
    manifest = write(tmp_path / "rows.csv", "cohorts,image,label", "x,1.jpg,normal")
    (tmp_path / name).write_text("[cohorts.north]\nclassification = 'rows.csv'\n", encoding)
    assert list(read_data(Data([str(tmp_path / name)]), Findings(), trains=True).file.cohorts) == ["north"]
    assert not is_study_file(manifest) and not is_study_file(tmp_path)
