"""The public names. Each is loaded on first use, from the module that is given here."""

from farr.core.errors import FarrError as FarrError
from farr.core.errors import FarrWarning as FarrWarning
from farr.data.examples import example as example
from farr.data.reading import read as read
from farr.data.reading import scan as scan
from farr.data.reading import variable_labels as variable_labels
from farr.data.sampling import Random as Random
from farr.data.sampling import sample as sample
from farr.descriptive.crosstab import crosstab as crosstab
from farr.descriptive.describe import cut as cut
from farr.descriptive.describe import describe as describe
from farr.descriptive.follow_up.kaplan_meier import kaplan_meier as kaplan_meier
from farr.descriptive.follow_up.rates import rates as rates
from farr.descriptive.missingness import missingness as missingness
from farr.descriptive.prevalence import prevalence as prevalence
from farr.designs.derive import derive as derive
from farr.designs.flow import flow as flow
from farr.designs.keep import keep as keep
from farr.designs.pivot import pivot_longer as pivot_longer
from farr.designs.split_time import split_time as split_time
from farr.designs.write import write as write
from farr.diagnostics.check import check as check
from farr.diagnostics.influence import influence as influence
from farr.diagnostics.proportionality import ph_test as ph_test
from farr.diagnostics.proportionality import po_test as po_test
from farr.diagnostics.variance_inflation import vif as vif
from farr.effects.adjusted_means import means as means
from farr.effects.anova.tables import anova as anova
from farr.effects.baseline_hazard import baseline_hazard as baseline_hazard
from farr.effects.confounding import confounding as confounding
from farr.effects.contrasts import contrast as contrast
from farr.effects.contrasts import wald_test as wald_test
from farr.effects.dose_response import dose_response as dose_response
from farr.effects.marginal import marginal as marginal
from farr.effects.mixed.random_effects import random_effects as random_effects
from farr.effects.mixed.variance_components import variance_components as variance_components
from farr.effects.subgroups import subgroups as subgroups
from farr.hypothesis.contingency.chi_square import chisq_test as chisq_test
from farr.hypothesis.contingency.chi_square import mantel_haenszel_test as mantel_haenszel_test
from farr.hypothesis.contingency.chi_square import mcnemar_test as mcnemar_test
from farr.hypothesis.contingency.chi_square import trend_test as trend_test
from farr.hypothesis.contingency.fisher import fisher_test as fisher_test
from farr.hypothesis.contingency.odds_and_risk_ratios import odds_ratio as odds_ratio
from farr.hypothesis.contingency.odds_and_risk_ratios import risk_difference as risk_difference
from farr.hypothesis.contingency.odds_and_risk_ratios import risk_ratio as risk_ratio
from farr.hypothesis.correlation.cor_test import cor as cor
from farr.hypothesis.correlation.cor_test import cor_test as cor_test
from farr.hypothesis.logrank import logrank_test as logrank_test
from farr.hypothesis.means import oneway_test as oneway_test
from farr.hypothesis.means import t_test as t_test
from farr.hypothesis.proportions import binom_test as binom_test
from farr.hypothesis.proportions import prop_test as prop_test
from farr.hypothesis.ranks.rank_tests import kruskal_test as kruskal_test
from farr.hypothesis.ranks.rank_tests import wilcoxon_test as wilcoxon_test
from farr.hypothesis.result import Test as Test
from farr.models.base.links import expit as expit
from farr.models.base.links import logit as logit
from farr.models.categorical.multinomial import multinomial as multinomial
from farr.models.categorical.ordinal import ordinal as ordinal
from farr.models.fit import Fit as Fit
from farr.models.gee.gee import gee as gee
from farr.models.glm.glm import glm as glm
from farr.models.linear.lm import lm as lm
from farr.models.survival.cox import cox as cox
from farr.operations.study import run as run
from farr.prediction.bootstrap import bootstrap as bootstrap
from farr.prediction.cross_validation import cross_validate as cross_validate
from farr.prediction.diagnosis.roc import roc as roc
from farr.publish.plots.plotting import plot as plot
from farr.publish.report.reporting import report as report
from farr.publish.tables.regression import regression_table as regression_table
from farr.publish.tables.table_one import table_one as table_one
from farr.publish.text.explain import explain as explain
from farr.publish.text.explain import labelled as labelled
from farr.stats.distributions import dbinom as dbinom
from farr.stats.distributions import dchisq as dchisq
from farr.stats.distributions import df as df
from farr.stats.distributions import dnorm as dnorm
from farr.stats.distributions import dt as dt
from farr.stats.distributions import pbinom as pbinom
from farr.stats.distributions import pchisq as pchisq
from farr.stats.distributions import pf as pf
from farr.stats.distributions import pnorm as pnorm
from farr.stats.distributions import pt as pt
from farr.stats.distributions import qbinom as qbinom
from farr.stats.distributions import qchisq as qchisq
from farr.stats.distributions import qf as qf
from farr.stats.distributions import qnorm as qnorm
from farr.stats.distributions import qt as qt

__version__: str
from farr.descriptive.follow_up.cumulative_count import (
    mean_cumulative_count as mean_cumulative_count,
)
from farr.descriptive.follow_up.cumulative_incidence import (
    cumulative_incidence as cumulative_incidence,
)
from farr.designs.balance import balance as balance
from farr.designs.imputation.impute import impute as impute
from farr.designs.imputation.imputed import imputed as imputed
from farr.designs.match import match as match
from farr.designs.propensity import propensity as propensity
from farr.designs.survey import survey as survey
from farr.diagnostics.e_value import e_value as e_value
from farr.hypothesis.gray import gray_test as gray_test
from farr.models.survival.fine_gray import fine_gray as fine_gray
