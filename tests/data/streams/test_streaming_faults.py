"""Parts as other tools write them are read as one clean table, or refused by name."""

import gzip
import threading
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from distributed import Client, LocalCluster
from parts import write_parts
from polars.testing import assert_frame_equal
from pyarrow import parquet
from test_streaming import assert_same

import farr
from farr.core import threads
from farr.core.tuning import tuning
from farr.data.files.opening import tidy_columns
from farr.data.files.options import ReadOptions, Stamp

pytestmark = pytest.mark.usefixtures("quiet")
N = 600
RNG = np.random.default_rng(3)
Y, K = RNG.normal(size=N), RNG.integers(0, 120, N)
WORDS = np.array(["low", "high", "Middle"])[K % 3]
GAPS = (np.arange(N) < N // 3) | (K % 11 == 0)  # all of the first part
KINDS = {
    "dictionary": pa.DictionaryArray.from_arrays(pa.array(K % 3, mask=GAPS), ["z", "a", "m"]),
    "large_string": pa.array(WORDS, pa.large_string(), mask=GAPS),
    "uint8": pa.array(K + 130, pa.uint8()),
    "uint64": pa.array(K, pa.uint64(), mask=GAPS),
    "decimal": pa.array([Decimal(int(k)) / 4 for k in K], pa.decimal128(9, 2), mask=GAPS),
    "boolean": pa.array(K % 2 == 0, mask=GAPS),
    "date": pa.array(K.astype("M8[D]"), mask=GAPS),
    "timestamp": pa.array(K * 10**14, pa.timestamp("ns", "Asia/Seoul"), mask=GAPS),
    "duration": pa.array(K * 10**5, pa.duration("s"), mask=GAPS),
    "nan": pa.array(np.where(GAPS, np.nan, K / 3)),
    "float32": pa.array(K / 3, pa.float32()),
}


@pytest.fixture(params=["held", "streamed", "sliced"])
def any_way(request, as_large, monkeypatch):
    if request.param != "held":
        as_large(150)
    if request.param == "sliced":
        monkeypatch.setattr(tuning, "longest_piece_rows", 90)


@pytest.mark.usefixtures("any_way")
@pytest.mark.parametrize("kind", KINDS)
def test_every_arrow_type_streams(kind, tmp_path):
    whole = pa.table({"y": Y, "v": KINDS[kind]})
    for i in range(3):
        part = whole.slice(i * N // 3, N // 3).select([i % 2, 1 - i % 2])
        parquet.write_table(part, tmp_path / f"{i}.parquet", write_statistics=i != 1)
    parquet.write_table(whole.slice(0, 0), tmp_path / "3.parquet")
    formula = "y ~ v + I(v * v)" if "int" in kind else "y ~ v"
    assert_same(farr.lm(formula, tmp_path), farr.lm(formula, whole))
    assert_frame_equal(farr.read(tmp_path), farr.read(whole))


@pytest.mark.usefixtures("any_way")
@pytest.mark.parametrize("kind", [pl.Enum(["low", "Middle", "high"]), pl.Categorical])
def test_categories_of_polars_stream(kind, tmp_path):
    whole = pl.DataFrame({"y": Y, "v": WORDS}).sort("v").cast({"v": kind})
    for i, part in enumerate(whole.iter_slices(250)):
        part.write_parquet(tmp_path / f"{i}.parquet")
    assert_same(farr.lm("y ~ v", tmp_path), farr.lm("y ~ v", whole))


@pytest.mark.usefixtures("any_way")
@pytest.mark.parametrize("nothing", [np.nan, None])
@pytest.mark.parametrize("values", [WORDS, K % 2 == 0, K, K.astype("M8[D]")])
def test_a_column_with_no_values_in_one_part_has_no_type_there(values, nothing, tmp_path):
    whole = pd.DataFrame({"y": Y, "v": values})
    whole[:200].assign(v=nothing).to_parquet(tmp_path / "0.parquet")
    whole[200:].to_parquet(tmp_path / "1.parquet")
    assert farr.lm("y ~ v", tmp_path).coef == pytest.approx(farr.lm("y ~ v", whole[200:]).coef)


def test_categories_made_part_by_part_keep_the_reference_of_the_whole(tmp_path):
    whole = pd.DataFrame({"y": Y, "v": ["b", "c"] * 150 + ["a", "c"] * 150})
    for i, part in enumerate((whole[:300], whole[300:])):
        part.astype({"v": "category"}).to_parquet(tmp_path / f"{i}.parquet")
    assert_same(farr.lm("y ~ v", tmp_path), farr.lm("y ~ v", whole.astype({"v": "category"})))


@pytest.mark.parametrize(
    "pair",
    [
        [pd.Categorical(own, own, ordered=True) for own in (["lo", "hi"], ["hi", "lo"])],
        [pd.date_range("2020-01-01", periods=2, tz=zone) for zone in (None, "Asia/Seoul")],
        [pd.Categorical(own, own, ordered=True) for own in (["lo", "hi"], ["lo", "mid"])],
    ],
)
def test_parts_that_disagree_about_a_column_are_named(pair, tmp_path):
    for i, values in enumerate(pair):
        pd.DataFrame({"v": values}).to_parquet(tmp_path / f"{i}.parquet")
    with pytest.raises(farr.FarrError, match=r"column v .*(1\.parquet|do not show the order)"):
        farr.read(tmp_path)


@pytest.fixture
def spark(tmp_path):
    """The folder, and the table that it holds."""
    root, frames = tmp_path / "export [2020]", []
    keys = {"007": "007", "010": "010", "__HIVE_DEFAULT_PARTITION__": None}
    for text, code in keys.items():
        for escaped, site in (("a%2Fb", "a/b"), ("c%20d", "c d")):
            (folder := root / f"code={text}" / f"site={escaped}").mkdir(parents=True)
            part = pl.DataFrame({"y": Y[len(frames) :: 6]})
            part.write_parquet(folder / "part-00000")
            (folder / ".part-00000.crc").write_bytes(b"crc")
            frames.append(part.with_columns(code=pl.lit(code, pl.String), site=pl.lit(site)))
    (root / "_SUCCESS").touch()
    (root / "_scratch").mkdir()
    part.write_parquet(root / "_scratch" / "part-00000")
    return root, pl.concat(frames)


@pytest.mark.usefixtures("any_way")
@pytest.mark.parametrize("pattern", ["", "**", "**/part-*", "code=*", "*/*/*"])
def test_a_spark_folder_is_read_once(pattern, spark):
    root, whole = spark
    assert_frame_equal(farr.read(root / pattern), whole)
    assert_same(farr.lm("y ~ code", root / pattern), farr.lm("y ~ code", whole))


@pytest.mark.parametrize("pattern", ["", "**/part-*"])
@pytest.mark.parametrize("target", [".", "code=007"])
def test_a_link_that_would_count_rows_twice_is_refused(target, pattern, spark):
    for name in ("again", "latest"):
        (spark[0] / name).symlink_to(target)
    with pytest.raises(farr.FarrError, match="are the same"):
        farr.read(spark[0] / pattern)


@pytest.mark.parametrize(("name", "cause"), [("_delta_log", "Delta"), ("_temporary", "unfinished")])
@pytest.mark.parametrize("pattern", ["", "**/part-*"])
def test_a_folder_whose_files_are_not_the_table_is_refused(name, cause, pattern, spark):
    (spark[0] / name).mkdir()
    with pytest.raises(farr.FarrError, match=cause):
        farr.read(spark[0] / pattern)


def test_no_part_is_passed_over_in_silence(tmp_path):
    for name in ("a.csv", "licence-holders.csv", "_b.csv", "README.txt", "LICENSE"):
        (tmp_path / name).write_text("x,y\n1,2.5\n")
    with pytest.warns(farr.FarrWarning, match=r"_b\.csv"):
        assert len(farr.read(tmp_path)) == 2
    (tmp_path / "gone.csv").symlink_to("nowhere.csv")
    with pytest.raises(farr.FarrError, match=r"gone\.csv cannot be read"):
        farr.read(tmp_path)


ROWS = 14_000


def lines_with(cell, last=lambda i: i % 7):
    return ["id,note,y,z", *(f"{i},{cell(i)},{i % 13}.25,{last(i)}" for i in range(ROWS))]


PLAIN = lines_with(lambda i: "가나다"[i % 3] * 4)
TEXTS = {
    "bom": (["\ufeff" + PLAIN[0], *PLAIN[1:]], {}),
    "cp949": (PLAIN, {"encoding": "cp949"}),
    "utf-16": (PLAIN, {"encoding": "utf-16"}),
    "titles and notes": (['Discs of 5"', "", *PLAIN, "", "Source: the registry"], {}),
    "units": ([PLAIN[0], "no,text,kg,cm", *PLAIN[1:]], {"skip": [2]}),
    "late skip": (
        ["Title", *PLAIN[:5000], "a,b", *PLAIN[5000:], "Total,,1,1"],
        {"skip": [1, 5002, ROWS + 4]},
    ),
    "total as data": ([*PLAIN, "Total,,1,1"], {"skip": 0}),
    "blank lines": ([line + "\n" * (i % 900 == 5) for i, line in enumerate(PLAIN)], {}),
    "inches": (lines_with(lambda i: '5" disc' if i == 9 else '"one\n\n""two"",\nthree"'), {}),
    "late text": (lines_with(lambda i: "<5" if i == ROWS - 50 else 10**9 + i % 90), {}),
    "late day": (lines_with(lambda i: f"01/{25 if i == ROWS - 9 else 2}/2020"), {}),
    "diagnoses": (
        lines_with(lambda i: "038.9" if i < 9 else "250.01" if i > ROWS - 99 else "401.9"),
        {},
    ),
    "identifiers": (lines_with(lambda i: f"P{i:09}", lambda i: "" if i < ROWS - 9 else "x"), {}),
}


@pytest.mark.parametrize(
    ("form", "end", "name"),
    [
        *((form, "\n", "a.csv") for form in TEXTS),
        ("inches", "\r\n", "a.csv"),
        ("titles and notes", "\r", "a.csv"),
        ("cp949", "\r\n", "a.csv.gz"),
    ],
)
def test_a_long_text_file_is_read_in_stretches_as_it_is_whole(form, end, name, as_large, tmp_path):
    lines, options = TEXTS[form]
    content = end.join(lines).encode(options.get("encoding", "utf-8"))
    (path := tmp_path / name).write_bytes(gzip.compress(content) if "gz" in name else content)
    expected = farr.read(path, **options)
    as_large()
    assert len(farr.scan(path, **options).parts) > 2
    assert len(expected) == ROWS + (form == "total as data")
    assert_frame_equal(farr.read(path, **options), expected)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (
            f",,{sum(i % 13 + 0.25 for i in range(ROWS))},{sum(i % 7 for i in range(ROWS))}",
            "totals",
        ),
        ("Total,,1,1", f"line {ROWS + 2} .* totals"),
        ('1,"open,2,3', f"line {ROWS + 2} is not closed"),
        ("1,caf\udce9,2,3", f"line {ROWS + 2}"),
    ],
)
def test_a_fault_far_down_is_placed(line, cause, as_large, tmp_path):
    (path := tmp_path / "a.csv").write_text("\n".join([*PLAIN, line]), "utf-8", "surrogateescape")
    as_large()
    with pytest.raises(farr.FarrError, match=cause):
        farr.lm("y ~ z + note", path)


@pytest.mark.parametrize("suffix", [".xlsx", ".dta", ".sav"])
def test_parts_may_be_workbooks_or_statistical_files(suffix, tmp_path):
    import pyreadstat

    whole = pl.DataFrame({"y": Y.round(6), "v": WORDS, "k": K}).sort("v")
    for i, part in enumerate(whole.iter_slices(250)):
        path = tmp_path / f"{i}{suffix}"
        if suffix == ".xlsx":
            part.write_excel(path)
        else:
            getattr(pyreadstat, f"write_{suffix[1:]}")(part, path)
    assert_same(farr.lm("y ~ v + k", tmp_path), farr.lm("y ~ v + k", whole))


def test_arrays_and_samples_line_up_with_the_parts(awkward, as_large, tmp_path, run):
    folder = write_parts(awkward, tmp_path / "parts", ".parquet")
    awkward.write_parquet(whole := tmp_path / "whole.parquet")
    given = {"weights": awkward["w"].to_numpy(), "subset": awkward["clinic"].to_numpy() > 99}
    drawn = ["--sample", 500, "--seed", 1, "--format", "csv"]
    expected = farr.glm("sick ~ x + arm", awkward, **given)
    printed = run("lm", "y ~ x + arm", whole, *drawn).stdout
    as_large()
    assert_same(farr.glm("sick ~ x + arm", folder, **given), expected)
    assert run("lm", "y ~ x + arm", folder, *drawn).stdout == printed != ""
    with pytest.raises(farr.FarrError, match="weights"):
        farr.lm("y ~ x", folder, weights=given["weights"][1:])


def test_lazy_frames_are_filtered_joined_or_refused(awkward, as_large):
    sizes = pl.LazyFrame({"clinic": range(300), "beds": K[:300]})
    query = awkward.lazy().filter(pl.col("w") > 0).join(sizes, "clinic")
    options = {"weights": "w", "subset": "stage > 1", "cluster": "clinic"}
    expected = farr.lm("y ~ arm + beds", query.collect(), **options)
    as_large()
    assert_same(farr.lm("y ~ arm + beds", query, **options), expected)
    with pytest.raises(farr.FarrError, match="no rows"):
        farr.lm("y ~ x", query.filter(pl.col("w") > 9))
    with pytest.raises(farr.FarrError, match="cannot be run"):
        farr.lm("y ~ arm", query.cast({"arm": pl.Int8}))


def test_a_cluster_that_cannot_do_the_work_says_why(awkward, tmp_path, monkeypatch):
    folder = write_parts(awkward, tmp_path / "parts", ".parquet")
    monkeypatch.setattr(tuning, "seconds_without_workers", 1)
    settings = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    local = LocalCluster(n_workers=1, processes=False, protocol="tcp", **settings)
    with local, Client(local, set_as_default=False) as client:
        data, stamp = farr.scan(folder, client=client), Stamp.of(folder / "part-9.parquet")
        with pytest.raises(farr.FarrError, match=r"does not see .*elsewhere"):
            data.runner.require_files([stamp._replace(path=tmp_path / "elsewhere")])
        client.retire_workers(list(client.nthreads()))
        with pytest.raises(farr.FarrError, match="no workers for"):
            farr.lm("y ~ x", data)


def test_a_long_task_stops_once_its_pass_is_abandoned(monkeypatch):
    monkeypatch.setattr(threads, "thread_count", lambda: 2)
    started, closed, stopped = (threading.Event() for _ in range(3))

    def task(is_long):
        if is_long:
            started.set()
            closed.wait(5)
            with pytest.raises(threads.Abandoned):
                threads.stop_if_abandoned()
            stopped.set()

    results = threads.in_order(task, [False, True])
    next(results)
    assert started.wait(5)
    results.close()
    closed.set()
    assert stopped.wait(5)


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_fields_of_several_lines_are_kept_and_stray_quotes_refused(end, tmp_path):
    note = f'one{end}{end}"two",{end}three'
    lines = lines_with(lambda i: '"' + note.replace('"', '""') + '"' if i % 999 == 500 else "a")
    (path := tmp_path / "a.csv").write_text(end.join([*lines[:700], "", *lines[700:]]), newline="")
    assert farr.read(path)["note"].to_list() == [
        note if i % 999 == 500 else "a" for i in range(ROWS)
    ]
    stray = lines_with(lambda i: {7000: '"a', 7003: 'b"'}.get(i, "a"))
    path.write_text(end.join(stray), newline="")
    with pytest.raises(farr.FarrError, match="line 7002 is not closed"):
        farr.read(path)


def _with_line(lines, line):
    return [*lines[:7000], line, *lines[7000:]]


@pytest.mark.parametrize(
    ("change", "is_tidy"),
    [
        (lambda lines: lines, True),
        (lambda lines: _with_line(lines, "7,NA,"), True),
        (lambda lines: [line.replace(",", ";").replace(".", ",") for line in lines], True),
        (lambda lines: ["A title", "", *lines], False),
        (lambda lines: _with_line(lines, "007,0.5,low"), False),
        (lambda lines: _with_line(lines, "7,.,low"), False),
        (lambda lines: _with_line(lines, ""), False),
        (lambda lines: _with_line(lines, '7,0.5,"two\nlines"'), False),
    ],
)
def test_a_large_file_is_read_at_one_go_only_if_tidy(change, is_tidy, as_large, tmp_path):
    rows = zip(np.tile(K, 20), np.tile(Y, 20), np.tile(WORDS, 20), strict=True)
    path = tmp_path / "long.csv"
    path.write_text("\n".join(change(["k,y,v", *(f"{k},{y:.6f},{v}" for k, y, v in rows)])))
    as_large()
    in_pieces = farr.read(path)
    tuning.whole_text_bytes = 2**31  # as_large restores it
    assert (tidy_columns(path, ReadOptions()) is not None) == is_tidy
    assert_frame_equal(farr.read(path), in_pieces)
