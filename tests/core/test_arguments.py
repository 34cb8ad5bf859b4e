"""A wrong keyword or a missing argument gets a FarrError that says what was meant."""

import inspect
import pickle
import pydoc

import pytest

import farr
from farr.core import public
from farr.core.arguments import checked

DATA = "example:bp_age"
FUNCTIONS = [name for name in farr.__all__ if name.islower()]


def fit():
    return farr.lm("BP ~ Age", DATA)


@pytest.mark.parametrize(
    ("call", "said"),
    [
        (lambda: farr.lm("BP ~ Age", DATA, wieghts="Age"), "wieghts. Did you mean weights=?"),
        (lambda: farr.lm("BP ~ Age", DATA, cov_type="HC3"), "Did you mean vcov=?"),
        (lambda: farr.lm("BP ~ Age", DATA, sheet=2), "Give it to scan(), and use that"),
        (lambda: farr.lm("BP ~ Age", DATA, qqq=2), "Its options are formula, data, "),
        (lambda: farr.t_test([1, 2], **{"var.equal": True}), "Did you mean var_equal=?"),
        (lambda: farr.t_test([1, 2], equal_var=True), "Did you mean var_equal=?"),
        (lambda: farr.t_test([1, 2], **{"na.rm": True}), "missing values are left out"),
        (lambda: farr.t_test([1, 2], alt="less"), "Did you mean alternative=?"),
        (lambda: farr.lm("BP ~ Age", DATA, family="poisson"), "For a family, use glm()."),
        (lambda: farr.scan(DATA, na_values=[9]), "Did you mean na=?"),
        (lambda: farr.read(DATA, fileEncoding="latin1"), "Did you mean encoding=?"),
        (lambda: fit().tidy(**{"conf.level": 0.9}), "tidy() has no option conf.level. Did you"),
        (lambda: fit().tidy(conf_int=True), "the intervals are always given"),
        (lambda: fit().confint(alpha=0.1), "For an alpha of 0.05, write level=0.95."),
        (lambda: fit().predict(newdata=DATA), "Did you mean new=?"),
        (lambda: fit().refit(vcv="HC3"), "Did you mean vcov=?"),
        (lambda: fit().glance(1), "glance() takes nothing by position."),
        (lambda: farr.explain(fit()).tidy(x=1), "It takes none."),
        (lambda: farr.lm("BP ~ Age"), "lm() needs data. Write lm(formula, data)."),
        (lambda: farr.lm(DATA, formula="BP ~ Age"), "formula twice"),
        (lambda: farr.lm("BP ~ Age", DATA, "Age"), "only formula and data by position"),
        (lambda: fit().save_predictions(), "needs path"),
        (lambda: farr.Random(), "Random() needs seed"),
        (lambda: farr.Random(1).rnorm(3, scale=2), "Did you mean sd=?"),
    ],
)
def test_it_says_what_was_meant(call, said):
    with pytest.raises(farr.FarrError) as stop:
        call()
    assert said in str(stop.value)
    assert isinstance(stop.value, TypeError)
    assert not stop.value.message.remedies
    assert str(pickle.loads(pickle.dumps(stop.value))) == str(stop.value)


def test_every_public_function_is_checked_and_otherwise_unchanged():
    for name in FUNCTIONS:
        function, plain = getattr(farr, name), public.load(name)
        with pytest.raises(farr.FarrError, match=f"^{name}\\(\\) (has no option|needs) "):
            function(not_an_option=1)
        assert inspect.signature(function) == inspect.signature(plain)
        assert function.__doc__ == plain.__doc__
        assert pickle.loads(pickle.dumps(function)) is function


def test_methods_keep_their_help_and_pickle():
    assert "level: float = 0.95" in pydoc.render_doc(farr.Fit.confint)
    assert pickle.loads(pickle.dumps(farr.Fit.confint)) is farr.Fit.confint
    assert pickle.loads(pickle.dumps(fit().confint))().equals(fit().confint())


def test_a_type_error_with_another_cause_is_left_alone():
    with pytest.raises(TypeError, match="has no len") as stop:
        checked(lambda value: len(value))(1)
    assert not isinstance(stop.value, farr.FarrError)
