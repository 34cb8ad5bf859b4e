from glum import GeneralizedLinearRegressor


def glm(task):
    frame = task.pandas
    # Its formulas cost time, so it gets one only when the terms are more than columns.
    formula = None if set(task.terms) <= set(frame.columns) else task.formula

    def work():
        rows = task.complete(frame)
        data = (rows,) if formula else (rows[task.terms], rows[task.outcome])
        weights = rows[task.weights] if task.weights else None
        model = GeneralizedLinearRegressor(
            family=task.family,
            alpha=0,
            drop_first=True,
            gradient_tol=1e-6,
            robust=False,
            formula=formula,
        )
        return model.fit(*data, sample_weight=weights, store_covariance_matrix=True)

    def read(model):
        rows, estimates = task.complete(frame), [model.intercept_, *model.coef_]
        n, p = len(rows), len(estimates)
        total = rows[task.weights].sum() if task.weights else n
        # glum counts weights as rows, and corrects for degrees of freedom a second time.
        correction = (total - p) / total
        if task.family == "gaussian":
            correction *= (total - p) / (n - p)
        else:  # It also estimates a dispersion where the family fixes it at 1.
            outcome = rows[task.outcome].to_numpy(float)
            means = model.predict(rows if formula else rows[task.terms])
            weights = rows[task.weights].to_numpy(float) if task.weights else None
            correction /= model.family_instance.dispersion(outcome, means, weights, ddof=p)
        errors = (model.covariance_matrix_.diagonal() * correction) ** 0.5
        return zip(["Intercept", *model.feature_names_], estimates, errors, strict=True)

    return work, read


lm = glm
