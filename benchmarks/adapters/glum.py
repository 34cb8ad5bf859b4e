from glum import GeneralizedLinearRegressor


def lm(task):
    frame = task.pandas
    # Its formulas cost time, so it gets one only when the terms are more than columns.
    formula = None if set(task.terms) <= set(frame.columns) else task.formula

    def work():
        rows = task.complete(frame)
        data = (rows,) if formula else (rows[task.terms], rows[task.outcome])
        weights = rows[task.weights] if task.weights else None
        model = GeneralizedLinearRegressor(
            alpha=0, drop_first=True, gradient_tol=1e-6, robust=False, formula=formula
        )
        return model.fit(*data, sample_weight=weights, store_covariance_matrix=True)

    def read(model):
        rows, estimates = task.complete(frame), [model.intercept_, *model.coef_]
        n, p = len(rows), len(estimates)
        total = rows[task.weights].sum() if task.weights else n
        # glum counts weights as rows, and corrects for degrees of freedom a second time.
        to_least_squares = (total - p) ** 2 / (total * (n - p))
        errors = (model.covariance_matrix_.diagonal() * to_least_squares) ** 0.5
        return zip(["Intercept", *model.feature_names_], estimates, errors, strict=True)

    return work, read
