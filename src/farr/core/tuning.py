"""Sizes and tolerances that decide how work is done, and never what is estimated.

Tests change them, as in `monkeypatch.setattr(tuning, "max_block_rows", 50)`, to send small data
down the paths of large data.
"""

from dataclasses import dataclass


@dataclass(slots=True)
class Tuning:
    # A block's numbers should stay in the processor's cache, yet outweigh the cost of a NumPy call.
    block_values: int = 3 * 2**18
    min_block_rows: int = 4096
    max_block_rows: int = 2**17
    # The pilot sample: enough rows to show a level of 1 in 1,000, and few enough to cost nothing.
    pilot_rows: int = 3000
    # Up to this many rows times columns squared, writing out indicators beats sums by cell.
    dense_work: int = 2_000_000
    # Factors share one table of cells up to this size. Beyond it, each pair of groups has a table.
    max_shared_cells: int = 4096
    # From this many columns, work on the matrix outweighs that on the rows.
    wide_columns: int = 256
    # A wide cross-product matrix with a smaller share of entries is kept sparse.
    sparse_share: float = 0.05

    # Newton's method ends when the next step would change the information by less than this share,
    # which leaves standard errors right to as many digits. One block is cheap to pass over again.
    precision: float = 1e-8
    precision_of_one_block: float = 1e-12

    # A large fit starts from every so many rows: a prime, so as not to keep step with visits.
    warm_start_step: int = 17
    # Those rows must number this many for each coefficient, or their estimates are too rough.
    warm_start_rows: int = 20
    # From this many dense columns, a gradient costs so much less than the information that many
    # quasi-Newton steps pay.
    quasi_newton_columns: int = 64
    # From this many, information that only guides the search is quicker in single precision.
    single_precision_columns: int = 16

    # Resamples are fitted together until they hold this many rows, which stay in the cache. The
    # design is written out for that, so it may have only so many columns.
    resampled_values: int = 2**15
    resampled_columns: int = 64

    # Up to this many ordered categories, a product for each threshold beats sums by category.
    few_categories: int = 8
    # Random effects that share no rows are factored about this many at a time.
    effects_in_part: int = 128
    # Clusters are summed some at a time, so that their sums never take more numbers than this.
    max_cluster_sums: int = 2**25

    # A table of frequencies has at most this many cells (8 MB); beyond, the column itself is held.
    max_frequency_cells: int = 2**20
    # Past this many distinct values, merging their counts saves too little over holding the column.
    max_counted_values: int = 2**16
    # Inversions are counted in bands of this many keys, so that a band stays in the cache.
    inversion_band_keys: int = 2**16

    # A text file of more bytes, or a Parquet or Arrow file of more values, is read in pieces.
    large_text_bytes: int = 2**27
    large_file_values: int = 2**25
    # Up to this size, `read` first tries such text at one go. That is wasted if it is untidy.
    whole_text_bytes: int = 2**31
    # Long text is parsed a stretch at a time, after a head long enough to show its conventions.
    stretch_bytes: int = 2**24
    opening_bytes: int = 2**18
    # Small row groups are joined into pieces of this many rows, to spread the cost of opening one.
    piece_rows: int = 2**17
    # A longer row group is read in slices, which bounds the memory of each thread.
    longest_piece_rows: int = 2**21
    # A lazy query is collected in batches, and a task covers enough to repay its overhead.
    query_batch_rows: int = 2**18
    task_rows: int = 2**20
    # Up to this many streamed values (128 MB) are held; more are read again at each pass.
    held_values: int = 2**24
    # Parsed pieces beyond this many bytes go to a temporary file.
    scratch_memory_bytes: int = 2**27
    # A cluster gets this long to start or replace a worker.
    seconds_without_workers: float = 30
    # Quicker work shows no progress bar.
    progress_wait_seconds: float = 0.3

    # `check` judges the shape of the residuals on about so many rows, which show any departure of
    # a size that matters. Counts and events tell less for each row than measurements do.
    residual_rows_linear: int = 30_000
    residual_rows_other: int = 150_000


tuning = Tuning()
