"""Tile schedulers: each core walks its share of the output's tiles, in an order that reuses L2."""

from __future__ import annotations

import ast
import inspect
from typing import Any, TypeVar

from jumar.errors import JumarValueError
from jumar.mainline.launch import get_block_extent
from jumar.trace.control import loop_break
from jumar.trace.dtypes import I32
from jumar.trace.entry import macro
from jumar.trace.expr import Cell, Index, as_expr, let
from jumar.trace.maths import ceildiv, if_then_else
from jumar.trace.maths import max as largest
from jumar.trace.maths import min as least
from jumar.trace.source import definition_of

__all__ = [
    "AscendBaseTileScheduler",
    "AscendBatchedTileScheduler",
    "AscendKGroupedTileScheduler",
    "AscendMGroupedTileScheduler",
    "AscendTileScheduler",
    "BaseTileScheduler",
    "PersistentTileScheduler",
    "inline",
    "meta_class",
]

_Class = TypeVar("_Class", bound=type)
_PANEL_TILES = 32
_SCALE_PAIR_STEPS = 64

inline = macro


def meta_class(cls: _Class) -> _Class:
    """Makes a macro of each method that stores into a buffer or a variable."""
    for name, method in list(vars(cls).items()):
        if not inspect.isfunction(method) or name.startswith("__") or hasattr(method, "__wrapped__"):
            continue
        nodes = ast.walk(definition_of(method.__code__))
        if any(isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store) for node in nodes):
            setattr(cls, name, macro(method))
    return cls


def _cell(name: str) -> Any:
    cell = Cell(I32, 0)
    cell.name = name
    return cell


def _now(value: Index) -> Any:
    return value if isinstance(value, int) else let(as_expr(value))


class BaseTileScheduler:
    """Counts through `_total_tiles` tiles. A subclass sets that, and defines `update_current_idx`."""

    _total_tiles: Index = 0

    def __init__(self, stateful: bool = True, name: str | None = None) -> None:
        if stateful:
            self.m_idx = self._m_idx = _cell("m_idx")
            self.n_idx = self._n_idx = _cell("n_idx")
            self.linear_idx = self._linear_idx = _cell("linear_idx")
            self.current_iter = self._current_iter = _cell("current_iter")

    def update_current_idx(self, linear_idx: Index) -> None:
        raise JumarValueError(
            "this scheduler cannot locate a tile", "define `update_current_idx` in its class"
        )

    def _go_to(self, trip: Index, tile: Index) -> None:
        self.current_iter[0], self.linear_idx[0] = trip, tile
        self.update_current_idx(_now(self.linear_idx))

    def init(self, linear_init: Index) -> None:
        self._go_to(0, linear_init)

    def next_tile(self, step: Index) -> None:
        self._go_to(self.current_iter + 1, self.linear_idx + step)

    def valid(self) -> Any:
        return self.linear_idx < self._total_tiles


class PersistentTileScheduler(BaseTileScheduler):
    """Walks strips of `swizzle_size` columns (or rows), one after another, `num_workers` tiles at a step."""

    def __init__(
        self,
        num_m_tiles: Index,
        num_n_tiles: Index,
        num_workers: Index | None = None,
        swizzle_size: int = 1,
        column_major: bool = True,
        cluster_size: int = 1,
        stateful: bool = True,
        name: str | None = None,
    ) -> None:
        super().__init__(stateful, name)
        self.num_workers = get_block_extent() // cluster_size if num_workers is None else num_workers
        self.swizzle_size, self.cluster_size = swizzle_size, cluster_size
        self._order = 1 if column_major else -1
        self._length, self._breadth = (ceildiv(num_m_tiles, cluster_size), num_n_tiles)[:: self._order]
        self._total_tiles = self._length * self._breadth

    def coord(self, tile_id: Index) -> tuple[Any, ...]:
        """The row and the column of the tile with this number."""
        strip = self._length * self.swizzle_size
        edge, within = _now(tile_id // strip * self.swizzle_size), _now(tile_id % strip)
        width = largest(1, least(self.swizzle_size, self._breadth - edge))
        return (within // width, edge + within % width)[:: self._order]

    def update_current_idx(self, linear_idx: Index) -> None:
        self.m_idx[0], self.n_idx[0] = self.coord(linear_idx)

    def next_tile(self, step: Index | None = None) -> None:
        super().next_tile(self.num_workers if step is None else step)


class AscendBaseTileScheduler:
    """Use it as `s.init(bx)`, then `while s.valid():` with `s.m_idx[0]`, `s.n_idx[0]` and `s.next_block()`.

    Step t of a core takes the tile numbered t * num_cores + its index. A subclass defines `_locate`.
    """

    def __init__(
        self,
        *,
        block_m: int,
        block_n: int,
        num_cores: Index,
        shape_m: Index,
        shape_n: Index,
        group_m: int = 4,
        xor_n: bool = True,
        snake: bool = True,
        stateful: bool = True,
        name: str | None = None,
    ) -> None:
        if group_m not in (4, 8):
            raise JumarValueError(f"group_m cannot be {group_m}", "use 4 or 8")
        self._block_m, self._block_n, self._cores = block_m, block_n, num_cores
        self._shape_m, self._shape_n = shape_m, shape_n
        self._panel_m, self._xor_n, self._snake = group_m, xor_n, snake
        self._rows, self._columns = ceildiv(shape_m, block_m), ceildiv(shape_n, block_n)
        if stateful:
            self.m_idx, self.n_idx, self.linear_idx = _cell("m_idx"), _cell("n_idx"), _cell("linear_idx")
            self.current_iter, self.core_id = _cell("current_iter"), _cell("core_id")
            self.valid_flag = _cell("valid_flag")

    def coord(self, block_idx: Index) -> tuple[Any, Any]:
        """The row and the column of the tile with this number."""
        return self._position(_now(block_idx), self._rows)

    def _position(self, number: Any, rows: Any) -> tuple[Any, Any]:
        """Bands of `group_m` rows are walked in panels of 32 tiles, M fastest. The rest goes row by row."""
        height, width, columns = self._panel_m, _PANEL_TILES // self._panel_m, self._columns
        band, within = _now(number // (height * columns)), _now(number % (height * columns))
        row, panels, panel = _now(within % height), columns // width, within // _PANEL_TILES
        across = within % _PANEL_TILES // height
        if self._xor_n:
            across = across ^ row
        if self._snake:
            panel = if_then_else(band % 2 == 1, panels - 1 - panel, panel)
        column = if_then_else(within < panels * _PANEL_TILES, panel * width + across, within // height)
        is_in_band = _now(band < rows // height)
        return (
            if_then_else(is_in_band, band * height + row, number // columns),
            if_then_else(is_in_band, column, number % columns),
        )

    def update_current_idx(self, linear_idx: Index) -> None:
        self.m_idx[0], self.n_idx[0] = self.coord(linear_idx)

    def init(self, core_id: Index) -> None:
        self.current_iter[0] = -1
        self.core_id[0] = core_id
        self.next_block()

    def next_block(self) -> None:
        self.current_iter[0] += 1
        self.linear_idx[0] = self.current_iter * self._cores + self.core_id
        self._locate(_now(self.linear_idx))

    def _locate(self, number: Any) -> None:
        self.update_current_idx(number)
        self.valid_flag[0] = number < self._rows * self._columns

    def valid(self) -> Any:
        return self.valid_flag != 0

    def get_actual_m(self, m_block_idx: Index) -> Any:
        """The rows of that tile which lie inside the matrix."""
        return least(self._shape_m - m_block_idx * self._block_m, self._block_m)

    def get_actual_n(self, n_block_idx: Index) -> Any:
        return least(self._shape_n - n_block_idx * self._block_n, self._block_n)

    def tile(self) -> tuple[Any, ...]:
        """The current tile's first row and column, and its rows and columns."""
        m, n = self.m_idx, self.n_idx
        return tuple(
            map(_now, (m * self._block_m, n * self._block_n, self.get_actual_m(m), self.get_actual_n(n)))
        )


class AscendTileScheduler(AscendBaseTileScheduler):
    """The tiles of one matrix."""


class AscendBatchedTileScheduler(AscendBaseTileScheduler):
    """The tiles of `num_groups` matrices, one after another."""

    def __init__(self, *, num_groups: Index, **options: Any) -> None:
        super().__init__(**options)
        self._groups = num_groups
        if options.get("stateful", True):
            self.batch_idx = _cell("batch_idx")

    def _locate(self, number: Any) -> None:
        tiles = largest(self._rows * self._columns, 1)
        self.batch_idx[0] = number // tiles
        self.update_current_idx(number % tiles)
        self.valid_flag[0] = number < self._rows * self._columns * self._groups

    def get_batch_idx(self) -> Any:
        return self.batch_idx

    def batch(self) -> Any:
        return _now(self.batch_idx)


class _GroupedScheduler(AscendBaseTileScheduler):
    """`grouped_layout` holds where each group ends. The next begins at a multiple of `alignment`."""

    def __init__(
        self, *, grouped_layout: Any, num_groups: Index, alignment: int = 256, **options: Any
    ) -> None:
        super().__init__(**options)
        self._ends, self._groups, self._alignment = grouped_layout, num_groups, alignment
        if options.get("stateful", True):
            self.group_idx, self._begin, self._end = (
                _cell("group_idx"),
                _cell("group_begin"),
                _cell("group_end"),
            )
            self._tiles_before = _cell("tiles_before")

    def init(self, core_id: Index) -> None:
        self.group_idx[0] = self._begin[0] = self._end[0] = self._tiles_before[0] = 0
        super().init(core_id)

    def _rows_in_group(self) -> Any:
        return ceildiv(self._end - self._begin, self._block_m)

    @macro
    def _find_group(self, number: Any) -> Any:
        """Moves on to the group that has the tile. Returns the tile's number within it."""
        while self.group_idx < self._groups:
            self._end[0] = self._ends[self.group_idx]
            tiles = self._rows_in_group() * self._columns
            if number < self._tiles_before + tiles:
                loop_break()
            self._tiles_before[0] += tiles
            self._begin[0] = ceildiv(self._end, self._alignment) * self._alignment
            self.group_idx[0] += 1
        self.valid_flag[0] = self.group_idx < self._groups
        return number - self._tiles_before

    def get_group_idx(self) -> Any:
        return self.group_idx


class AscendMGroupedTileScheduler(_GroupedScheduler):
    """Groups that follow each other along M."""

    def _locate(self, number: Any) -> None:
        row, self.n_idx[0] = self._position(_now(self._find_group(number)), self._rows_in_group())
        self.m_idx[0] = row + self._begin // self._block_m

    def get_actual_m(self, m_block_idx: Index) -> Any:
        return self._block_m

    def group(self) -> Any:
        return _now(self.group_idx)


class AscendKGroupedTileScheduler(_GroupedScheduler):
    """Groups that follow each other along K. Each that is not empty has all the tiles."""

    def __init__(self, *, shape_k: Index | None = None, **options: Any) -> None:
        super().__init__(**options)

    def _rows_in_group(self) -> Any:
        return if_then_else(self._end > self._begin, self._rows, 0)

    def _locate(self, number: Any) -> None:
        self.update_current_idx(self._find_group(number))

    def get_k_idx_base(self) -> Any:
        return self._begin

    def get_sf_idx_base(self) -> Any:
        return self._begin // _SCALE_PAIR_STEPS

    def get_shape_k(self) -> Any:
        return self._end - self._begin

    def group(self) -> tuple[Any, ...]:
        """Its index, its first step of K, its steps, and its first pair of scales."""
        return tuple(map(_now, (self.group_idx, self._begin, self.get_shape_k(), self.get_sf_idx_base())))
