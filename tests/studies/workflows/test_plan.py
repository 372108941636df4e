import evenhand
from tests.studies.support import InlineStudy, really_train, write_study


def test_stored_runs_count_as_done_and_open_comparisons_get_a_remedy(tmp_path, capsys):
    path, out = write_study(tmp_path), tmp_path / "out"

    def runs(**changes):
        return evenhand.plan(path, out, changes=changes, workers=1).runs

    assert runs() >= len(InlineStudy(path, out, really_train).jobs) > 0
    capsys.readouterr()
    assert runs() == 0
    printed = capsys.readouterr().out
    assert "Nothing is left to train" in printed
    assert f"evenhand run --study {out}/study.yaml --out {out} --set search.repeats=3" in printed
    planned = runs(seeds=2)
    assert 0 < len(InlineStudy(path, out, really_train, changes={"seeds": 2}).jobs) <= planned <= 6
