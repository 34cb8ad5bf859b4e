"""SciPy from a pandas frame. Splitting and tabulating are timed, since its user must do them."""

from scipy import stats


def classical(task):
    frame, y, (x,) = task.pandas, task.outcome, task.terms

    def groups():
        return [values.to_numpy() for _, values in frame.groupby(x, observed=True)[y]]

    def table():
        # Several times quicker than pandas.crosstab.
        return frame.groupby([x, y], observed=True).size().unstack(fill_value=0).to_numpy()

    work = {
        "t_test": lambda: stats.ttest_ind(*groups(), equal_var=False),
        "oneway_test": lambda: stats.f_oneway(*groups(), equal_var=False),
        "wilcoxon_test": lambda: stats.mannwhitneyu(*groups()),
        "kruskal_test": lambda: stats.kruskal(*groups()),
        "chisq_test": lambda: stats.chi2_contingency(table()),
        "prop_test": lambda: stats.chi2_contingency(table()),
        "fisher_test": lambda: stats.fisher_exact(table()),
        "pearson": lambda: stats.pearsonr(frame[y], frame[x]),
        "spearman": lambda: stats.spearmanr(frame[y], frame[x]),
        "kendall": lambda: stats.kendalltau(frame[y], frame[x]),
    }[task.correlation or task.test]

    def read(result):
        return [(task.figure, result.pvalue if task.figure == "p_value" else result[0], None)]

    return work, read
