"""Finding an operation by the words that a researcher would use for it."""

import re
from collections.abc import Iterable

from farr.data.sources import folded
from farr.operations.table import Operation

# Usual names that an operation's title and purpose lack.
_ALSO_CALLED = {
    "bland_altman": "method comparison",
    "chisq_test": "chi-squared chi2 association goodness of fit",
    "cor_test": "pearson spearman kendall",
    "cox": "survival hazard ratio proportional hazards",
    "crosstab": "frequency frequencies contingency table counts percentages",
    "describe": "descriptive mean median frequency frequencies",
    "diagnostic_accuracy": "ppv npv",
    "dunn_test": "post hoc posthoc",
    "friedman_test": "repeated measures",
    "gee": "gee repeated measures longitudinal clustered",
    "glm": "binary count negative binomial mixed conditional",
    "icc": "reliability agreement",
    "impute": "missing mice",
    "kaplan_meier": "survival km",
    "kappa": "agreement reliability",
    "levene_test": "equal variances homogeneity",
    "lm": "ancova mixed model repeated measures longitudinal mmrm multiple",
    "logrank_test": "survival logrank",
    "means": "post hoc posthoc tukey pairwise estimated marginal",
    "oneway_test": "analysis of variance",
    "pivot_longer": "reshape wide long",
    "plot": "graph chart boxplot scatterplot",
    "risk_difference": "nnt number needed to treat absolute",
    "risk_ratio": "relative risk rr",
    "roc": "auc cut-off cutoff youden",
    "shapiro_test": "normality",
    "t_test": "student welch paired independent samples",
    "table_one": "baseline characteristics demographics",
    "wilcoxon_test": "rank sum signed u nonparametric paired",
}
_SHORTEST_START = 3  # a shorter word, such as the t of t-test, must be whole


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", folded(text))


def search(text: str, entries: Iterable[Operation]) -> list[Operation]:
    """Those that have every word, best first: in the title, then by another name, then in the
    purpose. The rest of the documentation counts only if nothing else is found."""
    wanted = _words(text)

    def tier(entry: Operation) -> int | None:
        places = (entry.title, _ALSO_CALLED.get(entry.name, ""), entry.name, entry.purpose)
        known: list[str] = []
        for number, place in enumerate((*places, entry.description)):
            known += _words(place)
            starts = {word[:n] for word in known for n in range(_SHORTEST_START, len(word))}
            if starts.union(known).issuperset(wanted):
                return number
        return None

    tiers = {entry: number for entry in entries if (number := tier(entry)) is not None}
    close = [entry for entry, number in tiers.items() if number < 4]
    return sorted(close or tiers, key=tiers.__getitem__)
