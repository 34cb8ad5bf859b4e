"""The awkward data as a folder of parts."""

import polars as pl

ROWS, PARTS = 6000, 4  # of the awkward data


def write_parts(frame, folder, suffix):
    folder.mkdir(exist_ok=True)
    for i, part in enumerate(frame.iter_slices(-(-len(frame) // PARTS))):
        if (part["dose"] % 1 == 0).all():
            part = part.cast({"dose": pl.Int32})
        path = folder / f"part-{9 + i}{suffix}"
        if suffix == ".parquet":
            part.write_parquet(path, row_group_size=400)
        else:
            part.write_ipc(path) if suffix == ".arrow" else part.write_csv(path)
    return folder
