from adapters.polars import FIGURES


def describe(task):
    frame = task.pandas

    def read(table):
        return [(f"{n}_{f}", table[n][own], None) for n in table for own, f in FIGURES.items()]

    return lambda: frame[task.terms].describe(), read
