"""Tables to try Farr on: three simulated studies and two small teaching sets."""

import numpy as np
import numpy.typing as npt
import polars as pl

from farr.core.errors import FarrError, check_choice, check_whole
from farr.data.columns import Floats

MAX_ROWS = 20_000_000


def example(name: str, rows: float | None = None, seed: int = 1) -> pl.DataFrame:
    """An example table. Wherever a data file is expected, "example:NAME" stands for it.

    "screening" is a simulated health screening of 1,000,000 people, sorted by sex and age:
    SEX (1 male, 2 female), BTH_G (age band, 1 to 27), SBP and DBP (mmHg), FBS (fasting blood
    sugar, mg/dL), DIS (history of 1 hypertension and diabetes, 2 hypertension, 3 diabetes,
    4 neither) and BMI.

    "cohort" is a simulated observational study of a blood pressure drug in 2,000 patients.
    At entry: id, site, age, sex, bmi, smoking, cholesterol (mmol/L), crp (mg/L), sbp_before
    (mmHg) and treatment; bmi and cholesterol have missing values. The outcomes: sbp (mmHg, to
    pair with sbp_before), diabetes (no, yes), admissions (a count over `years`), response
    (none, partial, full), care (home, rehabilitation, nursing), and years with died (0, 1).

    "visits" is a simulated trial of that drug in 12 sites, with a row for each visit attended:
    id, site, arm (placebo, drug), age, sex, baseline (mmHg), week (2, 4, 8, 12), visit (the week
    as a category), sbp (mmHg) and dizzy (0, 1). Some patients drop out.

    "survey" is a simulated health survey of 5,000 adults, with older people oversampled: stratum,
    psu, weight, age, sex, bmi, smoking, sbp and diabetes.

    "plasma" is the body weight (kg) and plasma volume (litres) of 8 people, and "bp_age" is the
    age and blood pressure of 20.

    `rows` (at most 20,000,000) and `seed` apply to the simulated tables. The same arguments give
    the same table.

    >>> farr.example("screening", rows=1000).shape
    (1000, 7)
    >>> farr.example("plasma").columns
    ['subject', 'weight', 'plasma_volume']
    """
    check_choice("The example's name", name, [*_SIMULATED, *_FIXED])
    if name in _FIXED:
        table = pl.DataFrame(_FIXED[name])
        if rows is not None:
            raise FarrError(f"{name} is a fixed table of {table.height} rows. Leave out rows.")
        return table
    simulate, usual_rows = _SIMULATED[name]
    height = check_whole("rows", usual_rows if rows is None else rows, 1, MAX_ROWS)
    return simulate(height, np.random.default_rng(check_whole("seed", seed, 0, 2**64 - 1)))


def _happens(log_odds: Floats, rng: np.random.Generator) -> npt.NDArray[np.bool_]:
    risk: Floats = 1 / (1 + np.exp(-log_odds))
    return rng.random(len(risk)) < risk


def _screening(rows: int, rng: np.random.Generator) -> pl.DataFrame:
    """Modelled on the blood pressure file of Korea's National Health Insurance Service."""
    # One group at a time needs no sort, and keeps the arithmetic within the processor's cache.
    groups = [(sex, band) for sex in (1, 2) for band in range(1, 28)]
    sizes = rng.multinomial(rows, np.full(len(groups), 1 / len(groups)))
    parts = [_screened(*group, size, rng) for group, size in zip(groups, sizes, strict=True)]
    return pl.concat(parts, rechunk=True)


def _screened(sex: int, band: int, rows: int, rng: np.random.Generator) -> pl.DataFrame:
    older, male = (band - 14) / 8, sex == 1
    bmi = rng.normal(23.25 + 1.1 * male + 0.3 * older, 3.2, rows).clip(14.8, 40.3)
    heavier = bmi - 23.8
    hypertension = _happens(-1.75 + 1.15 * older + 0.16 * heavier, rng)
    diabetes = _happens(-2.95 + 0.6 * older + 0.07 * heavier + 1.1 * hypertension, rng)
    systolic = rng.normal(118.5 + 4 * male + 2.6 * older, 12.4, rows)
    systolic = (systolic + 1.1 * heavier + 6 * hypertension).clip(82, 190)
    diastolic = (rng.normal(15.9, 6.4, rows) + 0.49 * systolic).clip(50, 120)
    sugar = np.exp(rng.normal(4.55 + 0.02 * older, 0.14, rows) + 0.3 * diabetes).clip(60, 358)
    return pl.DataFrame(
        {
            "SEX": np.full(rows, sex),
            "BTH_G": np.full(rows, band),
            "SBP": _integers(systolic),
            "DBP": _integers(diastolic),
            "FBS": _integers(sugar),
            "DIS": 4 - 2 * hypertension - diabetes,
            "BMI": bmi.round(1),
        }
    )


def _cohort(rows: int, rng: np.random.Generator) -> pl.DataFrame:
    """Each outcome follows its usual model, so the numbers here are the true coefficients."""

    def noise(sd: float) -> Floats:
        return rng.normal(0, sd, rows)

    site = rng.choice(4, rows, p=[0.35, 0.3, 0.2, 0.15])
    age = (30 + 60 * rng.beta(3, 3, rows)).round()
    decades = (age - 60) / 10
    male = rng.random(rows) < 0.48
    smoking = np.digitize(0.5 * male - 0.2 * decades + rng.logistic(size=rows), [0.3, 1.6])
    smoker = smoking == 2
    bmi = np.exp(3.29 + 0.02 * decades - 0.04 * smoker + noise(0.15)).round(1)
    heavier = bmi - 27
    cholesterol = (5.4 + 0.15 * decades + 0.04 * heavier - 0.2 * male + noise(0.9)).clip(2)
    crp = np.exp(0.6 + 0.07 * heavier + 0.4 * smoker + noise(0.8)).clip(0.1)

    # Pressure curves upwards with age.
    usual = 138 + 5 * decades + 1.5 * decades**2 + 0.8 * heavier + 3 * male + 2 * smoker
    usual += np.array([0, 2, -2, 1])[site] + noise(9)
    # Confounding: older and heavier patients get the drug, so it looks worse than it is.
    drug = _happens(-0.2 + 0.8 * decades + 0.1 * heavier, rng)
    # Interaction: the drug lowers pressure by 8 mmHg in women and by 4 in men.
    sbp_before, sbp = usual + noise(6), usual - 8 * drug + 4 * drug * male + noise(6)

    diabetes = _happens(-1.8 + 0.4 * decades + 0.13 * heavier + 0.3 * male + 0.4 * smoker, rng)
    benefit = 0.9 * drug - 0.3 * decades - 0.4 * smoker
    response = np.digitize(benefit + rng.logistic(size=rows), [-0.3, 1.3])
    # With Gumbel noise, taking the largest is a multinomial logit against living at home.
    appeal = rng.gumbel(size=(3, rows))
    appeal[1] += -0.9 + 0.3 * decades + 0.3 * male
    appeal[2] += -1.6 + 0.9 * decades - 0.4 * male

    hazard = np.exp(-3.2 + 0.7 * decades + 0.3 * male + 0.6 * smoker - 0.4 * drug)
    death, last_contact = rng.exponential(1 / hazard), rng.uniform(2, 10, rows)
    years = np.minimum(death, last_contact).round(2).clip(0.01)
    admissions = rng.poisson(years * np.exp(-1.3 + 0.3 * decades + 0.5 * smoker - 0.25 * drug))

    return pl.DataFrame(
        {
            "id": np.arange(1, rows + 1),
            "site": _categories(site, "east", "north", "south", "west"),
            "age": _integers(age),
            "sex": _categories(male, "female", "male"),
            "bmi": _with_gaps(bmi, rng.random(rows) < 0.03),
            "smoking": _categories(smoking, "never", "former", "current"),
            # Younger patients are tested less often.
            "cholesterol": _with_gaps(cholesterol.round(1), _happens(-2.6 - 0.4 * decades, rng)),
            "crp": crp.round(1),
            "sbp_before": _integers(sbp_before),
            "treatment": _categories(drug, "control", "drug"),
            "sbp": _integers(sbp),
            "diabetes": _categories(diabetes, "no", "yes"),
            "admissions": admissions,
            "response": _categories(response, "none", "partial", "full"),
            "care": _categories(appeal.argmax(axis=0), "home", "rehabilitation", "nursing"),
            "years": years,
            "died": (death <= last_contact).astype(np.int64),
        }
    )


def _visits(rows: int, rng: np.random.Generator) -> pl.DataFrame:
    """Sites differ in level, and patients in level and slope. The drug gains 0.5 mmHg a week."""
    people, weeks = rows, np.array([2, 4, 8, 12])  # more than enough, as each has a first visit
    attended = rng.choice([1, 2, 3, 4], people, p=[0.05, 0.05, 0.1, 0.8])
    person = np.repeat(np.arange(people), attended)[:rows]
    visit = np.arange(rows) - (attended.cumsum() - attended)[person]

    def each(sd: float) -> Floats:
        return rng.normal(0, sd, people)[person]

    site, drug, week = rng.integers(12, size=people)[person], person % 2, weeks[visit]
    age, baseline, male = 60 + each(9), 150 + each(10), each(1) > 0
    level = 146 + 0.6 * (baseline - 150) + 0.2 * (age - 60) + rng.normal(0, 3, 12)[site] + each(6)
    sbp = level + (each(0.5) - 0.2 - 0.5 * drug) * week + rng.normal(0, 4, rows)
    return pl.DataFrame(
        {
            "id": person + 1,
            "site": _categories(site, *"ABCDEFGHIJKL"),
            "arm": _categories(drug, "placebo", "drug"),
            "age": _integers(age),
            "sex": _categories(male, "female", "male"),
            "baseline": _integers(baseline),
            "week": week,
            "visit": _categories(visit, *(f"week {number}" for number in weeks)),
            "sbp": _integers(sbp),
            "dizzy": _happens(-1.2 + drug - 0.05 * week + each(1.5), rng).astype(np.int64),
        }
    )


def _survey(rows: int, rng: np.random.Generator) -> pl.DataFrame:
    """Older people are oversampled, and those in one sampling unit are alike."""
    unit = rng.permutation(rows) % 60
    age = (20 + 65 * rng.beta(2, 1.5, rows)).round()
    decades, male, area = (age - 50) / 10, rng.random(rows) < 0.48, rng.normal(size=60)[unit]
    bmi = np.exp(3.27 + 0.015 * decades + 0.03 * area + rng.normal(0, 0.16, rows)).round(1)
    smoking = np.digitize(0.6 * male - 0.1 * decades + rng.logistic(size=rows), [0.4, 1.5])
    sbp = 124 + 4 * decades + 0.7 * (bmi - 26) + 3 * male + 2 * area + rng.normal(0, 13, rows)
    risk = -2.5 + 0.45 * decades + 0.11 * (bmi - 26) + 0.4 * (smoking == 2) + 0.3 * area
    return pl.DataFrame(
        {
            "stratum": unit // 3 + 1,
            "psu": unit % 3 + 1,
            "weight": np.exp(8.5 - 0.4 * decades + rng.normal(0, 0.4, rows)).round(1),
            "age": _integers(age),
            "sex": _categories(male, "female", "male"),
            "bmi": _with_gaps(bmi, rng.random(rows) < 0.03),
            "smoking": _categories(smoking, "never", "former", "current"),
            "sbp": _integers(sbp),
            "diabetes": _categories(_happens(risk, rng), "no", "yes"),
        }
    )


def _integers(values: Floats) -> npt.NDArray[np.int64]:
    return values.round().astype(np.int64)


def _categories(codes: npt.NDArray[np.integer | np.bool_], *levels: str) -> pl.Series:
    return pl.Series(levels, dtype=pl.Enum(levels)).gather(codes.astype(np.uint32))


def _with_gaps(values: Floats, missing: npt.NDArray[np.bool_]) -> pl.Series:
    return pl.Series(np.where(missing, np.nan, values), nan_to_null=True)


_SIMULATED = {
    "screening": (_screening, 1_000_000),
    "cohort": (_cohort, 2_000),
    "survey": (_survey, 5000),
    "visits": (_visits, 720),
}
_FIXED: dict[str, dict[str, range | list[int] | list[float]]] = {
    # From S. A. Wilopo's lecture "Linear Regression and Correlation", Universitas Gadjah Mada.
    "plasma": {
        "subject": range(1, 9),
        "weight": [58.0, 70.0, 74.0, 63.5, 62.0, 70.5, 71.0, 66.0],
        "plasma_volume": [2.75, 2.86, 3.37, 2.76, 2.62, 3.49, 3.05, 3.12],
    },
    # From the table "Blood Pressure Sample" of an unsigned article on model fit in R.
    "bp_age": {
        "Person": range(1, 21),
        "Age": [58, 46, 56, 37, 23, 30, 20, 25, 31, 50, 34, 27, 22, 52, 20, 42, 20, 58, 24, 35],
        "BP": [
            *(167, 136, 116, 116, 101, 121, 103, 101, 105, 158),
            *(117, 118, 113, 148, 105, 142, 89, 153, 122, 135),
        ],
    },
}
