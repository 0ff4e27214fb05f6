"""The reader of Parquet."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tgg.core.base.errors import TggError
from tgg.core.base.reading import Reading
from tgg.read.tables.records import TypedRows

BATCH_VALUES, BATCH_BYTES = 4_000_000, 100_000_000


@contextmanager
def open_parquet(path: Path, header_names: list[str], reading: Reading) -> Iterator[TypedRows]:
    import pyarrow as pa  # An export reads other formats without it.
    import pyarrow.parquet as pq

    try:
        # Buffered, so that one huge row group is not read at once.
        with pq.ParquetFile(path, buffer_size=1 << 15, pre_buffer=False) as file:
            batches = file.iter_batches(_rows_at_once(file.metadata), use_threads=False)
            yield TypedRows(batches, file.schema_arrow, file.metadata.num_rows)
    except MemoryError:
        raise
    except (pa.ArrowException, OSError):
        raise TggError(f"{path}: it is damaged, or not a Parquet file. Save it again.") from None


def _rows_at_once(metadata: Any) -> int:
    """Size a batch by its values and bytes, since one column may hold lists or pictures."""
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    group = next((group for group in groups if group.num_rows), None)
    if group is None:
        return 1
    values = sum(group.column(at).num_values for at in range(group.num_columns))
    share = min(BATCH_VALUES / max(values, 1), BATCH_BYTES / max(group.total_byte_size, 1))
    return max(1, int(share * group.num_rows))
