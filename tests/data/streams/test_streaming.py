"""Memory, streaming and a cluster give the same answers, on data made to be awkward."""

import os
import pickle
import tempfile

import numpy as np
import polars as pl
import pytest
from distributed import Client
from parts import ROWS, write_parts

import farr
from farr.data.streams.text import parsed

pytestmark = pytest.mark.usefixtures("quiet")


TERMS = "ns(x, 3) + factor(stage) + arm * dose + scale(gappy)"
MODELS = {
    "linear": lambda d, **more: farr.lm(f"y ~ {TERMS}", d, weights="w", vcov="HC3", **more),
    "logistic": lambda d, **more: farr.glm(f"sick ~ {TERMS}", d, cluster="clinic", **more),
    "counts": lambda d, **more: farr.glm("visits ~ x + arm", d, "negative_binomial", **more),
    "separated": lambda d, **more: farr.glm("I(sick & stage < 8) ~ x + factor(stage)", d, **more),
    "ordinal": lambda d, **more: farr.ordinal("grade ~ cut(x, 3) + arm", d, subset="w > 0", **more),
    "multinomial": lambda d, **more: farr.multinomial("grade ~ poly(x, 2)", d, vcov="HC0", **more),
    "cox": lambda d, **more: farr.cox(
        "Surv(time, sick) ~ x + gappy + strata(arm)", d, cluster="clinic", **more
    ),
}


def assert_same(fit, expected):
    assert list(fit.coef) == list(expected.coef)
    assert fit.rows[:5] == expected.rows[:5]
    assert fit.notes == expected.notes
    errors, known = np.asarray(expected.se), np.isfinite(expected.se)
    shifts = (np.asarray(fit.coef)[known] - np.asarray(expected.coef)[known]) / errors[known]
    assert np.abs(shifts).max() < 1e-8
    assert np.asarray(fit.se) == pytest.approx(errors, rel=1e-8, nan_ok=True)
    assert fit.glance() == pytest.approx(expected.glance(), rel=1e-7, nan_ok=True)


@pytest.mark.parametrize(
    "form",
    [
        "parquet",
        "csv",
        "arrow",
        "one.csv",
        "one.parquet",
        "one.csv.gz",
        "untidy.csv",
        "hive",
        "glob",
        "lazy",
    ],
)
def test_every_form_of_data_gives_the_fit_in_memory(form, forms, awkward, as_large):
    expected = MODELS["linear"](awkward)
    as_large()
    fit = MODELS["linear"](forms[form])
    assert fit.table.is_streamed
    assert_same(fit, expected)
    assert fit.residuals() == pytest.approx(expected.residuals())
    assert_same(pickle.loads(pickle.dumps(fit)).refit("y ~ x"), expected.refit("y ~ x"))
    assert farr.read(forms[form])[awkward.columns].equals(awkward)


@pytest.mark.parametrize("size", [150, 2500])
@pytest.mark.parametrize("model", MODELS)
def test_every_model_streams_in_blocks_of_any_size(model, size, forms, awkward, as_large):
    expected = MODELS[model](awkward)
    as_large(size)
    assert_same(MODELS[model](forms["parquet"]), expected)


@pytest.mark.parametrize("model", MODELS)
def test_every_model_runs_on_a_cluster(model, forms, awkward, as_large, client):
    expected = MODELS[model](awkward)
    as_large()
    assert_same(MODELS[model](forms["parquet"], client=client), expected)


@pytest.mark.parametrize("form", ["csv", "one.csv", "hive", "lazy", "memory"])
def test_any_data_runs_on_a_cluster(form, forms, awkward, as_large, client):
    expected = MODELS["linear"](awkward)
    as_large()
    fit = MODELS["linear"](forms.get(form, awkward), client=client)
    assert_same(fit, expected)
    tests = (farr.anova(own.refit("y ~ x"), own.refit("y ~ x + clinic")) for own in (fit, expected))
    assert next(tests).table["p_value"][1] == pytest.approx(next(tests).table["p_value"][1])


def test_a_killed_worker_changes_nothing(forms, as_large, client, monkeypatch):
    as_large()
    expected, calls = MODELS["logistic"](forms["csv"], client=client), iter(range(10**6))
    submit, victim = client.submit, next(iter(client.nthreads()))
    process = client.run(os.getpid)[victim]

    def submitting(*arguments, **options):
        if next(calls) == 40:
            os.kill(process, 9)
        return submit(*arguments, **options)

    monkeypatch.setattr(client, "submit", submitting)
    fit = MODELS["logistic"](forms["csv"], client=client)
    assert next(calls) > 41
    assert victim not in client.nthreads()
    assert np.array_equal(fit.vcov(), expected.vcov())
    assert np.array_equal(fit.coef, expected.coef)


def test_the_command_line_takes_a_scheduler(forms, client, run):
    arguments = ["lm", "y ~ x + arm", forms["parquet"]]
    assert run(*arguments, "--scheduler", client.scheduler.address).stdout == run(*arguments).stdout


def test_a_fit_outlives_its_cluster(forms, client):
    with Client(client.scheduler.address, set_as_default=False) as brief:
        fit = farr.lm("y ~ x", forms["csv"], client=brief)
    assert fit.residuals() == pytest.approx(farr.lm("y ~ x", forms["csv"]).residuals())


def test_a_text_file_is_parsed_once_and_leaves_nothing(forms, as_large, monkeypatch, tmp_path):
    as_large()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    prepare, parsed_spans = parsed.ParsedPart.prepare, []

    def counting(part, *arguments):
        parsed_spans.append(part.stretch.span)
        return prepare(part, *arguments)

    monkeypatch.setattr(parsed.ParsedPart, "prepare", counting)
    fit = MODELS["logistic"](forms["one.csv"])
    assert len(parsed_spans) == len(set(parsed_spans)) > 2
    assert fit.table.is_streamed
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("suffix", [".parquet", ".csv"])
@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda path, part: path.write_bytes(path.read_bytes()[:-21]), "truncated"),
        (lambda path, part: path.write_bytes(b""), "empty"),
        (lambda path, part: save(part.rename({"w": "v"}), path), "lacks w and also has v"),
        (lambda path, part: save(part.with_columns(x=pl.lit("n")), path), "x holds"),
    ],
)
def test_a_faulty_part_is_named(suffix, spoil, cause, awkward, tmp_path):
    folder = write_parts(awkward, tmp_path / "parts", suffix)
    spoil(path := folder / f"part-11{suffix}", awkward[:50])
    with pytest.raises(farr.FarrError, match=cause) as caught:
        farr.lm("y ~ x", folder)
    assert str(path) in str(caught.value) or "'n' in row 3001" in str(caught.value)


def save(frame, path):
    frame.write_csv(path) if path.suffix == ".csv" else frame.write_parquet(path)


@pytest.mark.parametrize("suffix", [".parquet", ".csv"])
@pytest.mark.parametrize(
    "change", [lambda path, part: save(part, path), lambda path, _: path.unlink()]
)
def test_a_changed_file_is_an_error(suffix, change, awkward, tmp_path):
    folder = write_parts(awkward, tmp_path / "parts", suffix)
    fit = farr.lm("y ~ x", folder)
    change(folder / f"part-10{suffix}", awkward[:50])
    with pytest.raises(farr.FarrError, match=f"part-10{suffix} has changed"):
        fit.residuals()


def test_a_column_is_typed_by_all_its_parts(tmp_path):
    cells = {
        "code": ["7", "12", "007", "12"],
        "day": ["13/02/2020", "04/04/2020", "25/04/2020", ""],
        "late": ["", "", "", "a"],
        "flag": ["TRUE", "FALSE", "", ""],
        "n": ["1", ".", "2.5", "3"],
    }
    (folder := tmp_path / "parts").mkdir()
    frame = pl.DataFrame(cells).with_row_index()
    for i in range(4):
        frame[i].write_csv(folder / f"{i}.csv", quote_style="never")
    frame.clear().write_csv(folder / "4.csv")
    frame.write_csv(whole := tmp_path / "whole.csv", quote_style="never")
    assert farr.read(folder).schema == farr.read(whole).schema
    assert farr.read(folder).equals(farr.read(whole))


def test_cuts_respect_quotes_and_errors_count_the_files_lines(as_large, tmp_path):
    notes = ['said "no",\nthen\nleft', "plain"] * 8000
    frame = pl.DataFrame({"id": range(len(notes)), "note": notes, "y": 1.5})
    frame.write_csv(path := tmp_path / "notes.csv")
    as_large()
    assert farr.read(path).equals(frame)
    path.write_text(
        frame.drop("note").with_columns(z=7).write_csv().replace("\n15000,1.5,", "\n15000,")
    )
    with pytest.raises(farr.FarrError, match="line 15002 has 2 fields"):
        farr.read(path)


def test_declared_orders_hold_across_parts(tmp_path):
    import pandas as pd

    for i, levels in enumerate([["low", "high"], ["low", "middle", "high"], ["none", "low"]]):
        grade = pd.Categorical(levels * 5, levels, ordered=True)
        pd.DataFrame({"grade": grade, "x": range(len(grade))}).to_parquet(tmp_path / f"{i}.parquet")
    assert farr.ordinal("grade ~ x", tmp_path).info.categories == (
        "none",
        "low",
        "middle",
        "high",
    )


def test_a_third_outcome_far_down_is_refused(awkward, use_blocks):
    use_blocks(500)
    spoilt = awkward.with_columns(awkward["sick"].scatter(ROWS - 7, 2))
    with pytest.raises(farr.FarrError, match="has 0, 1 and 2"):
        farr.glm("sick ~ x", spoilt)


def test_output_never_lands_among_the_parts(awkward, tmp_path, run):
    folder = write_parts(awkward, tmp_path / "parts", ".csv")
    for data, output in ((folder, folder / "out.csv"), (folder / "*.csv", folder / "part-9.csv")):
        assert run("lm", "y ~ x", data, "-o", output).exit_code == 2
    assert farr.read(folder).equals(awkward)
