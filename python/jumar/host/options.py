"""TileLang's compile options, and the module options of the IR that they stand for."""

from __future__ import annotations

import dataclasses
import difflib
import enum
import operator
from collections.abc import Iterable, Mapping, Sequence
from contextvars import ContextVar
from typing import Any, ClassVar

from jumar import report
from jumar.errors import JumarTypeError, JumarValueError, NotBuiltError
from jumar.findings import Finding, portability
from jumar.trace import PrimFunc


class PassConfigKey(str, enum.Enum):
    """The keys of `pass_configs`, from both dialects. Their strings work too."""

    TL_ASCEND_AUTO_SYNC = "tl.ascend_auto_sync"
    TL_ASCEND_MEMORY_PLANNING = "tl.ascend_memory_planning"
    TL_ASCEND_AUTO_CV_COMBINE = "tl.ascend_auto_cv_combine"
    TL_ASCEND_AUTO_CV_SYNC = "tl.ascend_auto_cross_core_sync"
    TL_ASCEND_AUTO_SYNC_VS = "tl.ascend_auto_sync_vs"
    TL_ASCEND_EXCEPTION_DUMP = "tl.ascend_exception_dump"
    TL_ENABLE_AUTO_SCHEDULE = "tl.enable_auto_schedule"
    TL_DISABLE_SHARED_MEMORY_REUSE = "tl.disable_shared_memory_reuse"
    TL_DISABLE_THREAD_STORAGE_SYNC = "tl.disable_thread_storage_sync"
    TL_DISABLE_SAFE_MEMORY_ACCESS = "tl.disable_safe_memory_legalize"

    # The rest steer upstream's own passes or its GPU back ends, and change nothing here.
    TL_SIMPLIFY = "tl.Simplify"
    ARITH_Z3_RLIMIT = "arith.z3_rlimit"
    TL_DYNAMIC_ALIGNMENT = "tl.dynamic_alignment"
    TL_DISABLE_DYNAMIC_TAIL_SPLIT = "tl.disable_dynamic_tail_split"
    TL_DISABLE_WARP_SPECIALIZED = "tl.disable_warp_specialized"
    TL_CONFIG_INDEX_BITWIDTH = "tl.config_index_bitwidth"
    TL_DISABLE_TMA_LOWER = "tl.disable_tma_lower"
    TL_DEBUG_MERGE_SHARED_MEMORY_ALLOCATIONS = "tl.debug_merge_shared_memory_allocations"
    TL_ENABLE_FAST_MATH = "tl.enable_fast_math"
    TL_DISABLE_DATA_RACE_CHECK = "tl.disable_data_race_check"
    TL_SIMPLIFY_TRANSITIVELY_PROVE_INEQUALITIES = "transitively_prove_inequalities"
    TL_SIMPLIFY_CONVERT_BOOLEAN_TO_AND_OF_ORS = "convert_boolean_to_and_of_ors"
    TL_SIMPLIFY_APPLY_CONSTRAINTS_TO_BOOLEAN_BRANCHES = "apply_constraints_to_boolean_branches"
    TL_SIMPLIFY_PROPAGATE_KNOWNS_TO_PROVE_CONDITIONAL = "propagate_knowns_to_prove_conditional"
    TL_SIMPLIFY_PROPAGATE_KNOWNS_TO_SIMPLIFY_EXPRESSIONS = "propagate_knowns_to_simplify_expressions"
    TL_SIMPLIFY_ENABLE_LET_INLINE = "enable_simplify_let_inline"
    TL_DISABLE_BUFFER_INIT_CHECK = "tl.disable_buffer_init_check"
    TL_DISABLE_PRELOWER_SEMANTIC_CHECK = "tl.disable_prelower_semantic_check"
    TL_ENABLE_AUTO_WARP_SPECIALIZATION = "tl.enable_auto_warp_specialization"
    TL_PTXAS_REGISTER_USAGE_LEVEL = "tl.ptxas_register_usage_level"
    TL_DEVICE_COMPILE_FLAGS = "tl.device_compile_flags"
    TL_EMIT_LINE_DIRECTIVES = "tl.emit_line_directives"
    TL_ENABLE_REDUCER_PLAN_VERBOSE = "tl.enable_reducer_plan_verbose"
    TL_LAYOUT_COST_MODEL = "tl.layout_cost_model"
    TL_REDUCER_FORCE_BASELINE = "tl.reducer_force_baseline"
    TL_DISABLE_VECTORIZE_256 = "tl.disable_vectorize_256"
    TL_ENABLE_FP32X2_REDUCTION = "tl.enable_fp32x2_reduction"
    TL_ENABLE_ASYNC_COPY = "tl.enable_async_copy"
    TL_ENABLE_LOWER_LDGSTG = "tl.enable_lower_ldgstg"
    TL_ENABLE_LOWER_LDGSTG_PREDICATED = "tl.enable_lower_ldgstg_predicated"
    TL_ENABLE_VECTORIZE_PLANNER_VERBOSE = "tl.enable_vectorize_planner_verbose"
    TL_DISABLE_WGMMA = "tl.disable_wgmma"
    TL_ENABLE_AGGRESSIVE_SHARED_MEMORY_MERGE = "tl.enable_aggressive_shared_memory_merge"
    TL_DISABLE_SHUFFLE_ELECT = "tl.disable_shuffle_elect"
    TL_DISABLE_LOOP_UNSWITCHING = "tl.disable_loop_unswitching"
    TL_LOOP_UNSWITCHING_ALLOW_NON_TRIVIAL_ELSE = "tl.loop_unswitching_allow_non_trivial_else"
    TL_IF_STMT_BINDING_INLINE_REPLAYABLE_BINDS = "tl.if_stmt_binding_inline_replayable_binds"
    TL_FORCE_LET_INLINE = "tl.force_let_inline"
    TL_AST_PRINT_ENABLE = "tl.ast_print_enable"
    TL_LAYOUT_VISUALIZATION_ENABLE = "tl.layout_visualization_enable"
    TL_LAYOUT_VISUALIZATION_FORMATS = "tl.layout_visualization_formats"
    TL_STORAGE_REWRITE_DETECT_INPLACE = "tl.storage_rewrite_detect_inplace"
    TL_DISABLE_OUT_OF_BOUND_WARNING = "tl.disable_out_of_bound_warning"
    TL_ENABLE_DUMP_IR = "tl.enable_dump_ir"
    TL_DUMP_IR_DIR = "tl.dump_ir_path"
    TL_PASS_PROFILE = "tl.pass_profile"
    TL_PASS_PROFILE_THRESHOLD_MS = "tl.pass_profile_threshold_ms"
    TIR_ENABLE_EQUIV_TERMS_IN_CSE = "tir.enable_equiv_terms_in_cse_tir"
    TIR_DISABLE_CSE = "tir.disable_cse_tir"
    TIR_SIMPLIFY = "tir.Simplify"
    TIR_DISABLE_STORAGE_REWRITE = "tir.disable_storage_rewrite"
    TIR_DISABLE_VECTORIZE = "tir.disable_vectorize"
    TIR_USE_ASYNC_COPY = "tir.use_async_copy"
    TIR_ENABLE_DEBUG = "tir.enable_debug"
    TIR_MERGE_STATIC_SMEM = "tir.merge_static_smem"
    TIR_ADD_LOWER_PASS = "tir.add_lower_pass"
    TIR_NOALIAS = "tir.noalias"
    CUDA_KERNELS_OUTPUT_DIR = "cuda.kernels_output_dir"


Indices = int | Sequence[int] | None

_KEYS = {key.value: key for key in PassConfigKey}
_TARGETS = {"adapter": ("auto", "ascendc", "pto"), "mainline": ("auto", "ascend", "asc", "pto")}


@dataclasses.dataclass(frozen=True)
class Options:
    """The keywords of `tilelang.compile` and `tilelang.jit`."""

    out_idx: Indices = None
    workspace_idx: Indices = None
    execution_backend: str | None = "cython"
    target: str | None = "auto"
    target_host: object = None
    platform: str | None = "auto"
    verbose: bool | None = False
    pass_configs: Mapping[Any, Any] | None = None
    compile_flags: str | Iterable[str] | None = None
    debug_root_path: str | None = None

    @classmethod
    def from_keywords(cls, keywords: Mapping[str, Any]) -> Options:
        options = cls(**known_keywords(cls, keywords))
        if not isinstance(options.pass_configs, Mapping | None):
            fix = "write pass_configs={tilelang.PassConfigKey.TL_ASCEND_AUTO_SYNC: True}"
            raise JumarTypeError(f"pass_configs is a {type(options.pass_configs).__name__}, not a dict", fix)
        given = options.pass_configs or {}
        unknown = [key for key in given if _key_text(key) not in _KEYS]
        for key in unknown:
            _warn_of_unknown("pass_configs key", _key_text(key), _KEYS)
        kept = {key: value for key, value in given.items() if key not in unknown}
        return dataclasses.replace(options, pass_configs=kept) if unknown else options

    def over(self, inner: Mapping[str, Any]) -> Options:
        """With what a function's body asks for, where these do not say otherwise."""
        if not inner:
            return self
        configs = {**inner.get("pass_configs", {}), **(self.pass_configs or {})}
        flags = [*inner.get("compile_flags", ()), *self._flags()]
        return dataclasses.replace(self, pass_configs=configs, compile_flags=flags)

    def is_on(self, key: PassConfigKey, default: bool = False) -> bool:
        given = {_key_text(key): value for key, value in (self.pass_configs or {}).items()}
        return bool(given.get(key.value, default))

    def module_options(self, dialect: str) -> list[str]:
        """The words that follow the chip on the IR's first line."""
        on = self.is_on
        if dialect == "mainline":
            scheduled = on(PassConfigKey.TL_ENABLE_AUTO_SCHEDULE, default=True)
            words = dict.fromkeys(("auto_sync", "split_cores", "cross_sync"), scheduled)
            words["no_thread_sync"] = on(PassConfigKey.TL_DISABLE_THREAD_STORAGE_SYNC)
            words["reuse_memory"] = not on(PassConfigKey.TL_DISABLE_SHARED_MEMORY_REUSE)
        else:
            combined = on(PassConfigKey.TL_ASCEND_AUTO_CV_COMBINE)
            words = {
                "auto_sync": on(PassConfigKey.TL_ASCEND_AUTO_SYNC),
                "split_cores": combined,
                "cross_sync": combined and on(PassConfigKey.TL_ASCEND_AUTO_CV_SYNC),
                "reuse_memory": on(PassConfigKey.TL_ASCEND_MEMORY_PLANNING),
            }
        # The VS pass stands in for the order that the vendor's compiler would add.
        vendor_is_off = "--cce-auto-sync=off" in self._flags()
        words["no_vendor_sync"] = vendor_is_off and not on(PassConfigKey.TL_ASCEND_AUTO_SYNC_VS)
        words["no_guards"] = on(PassConfigKey.TL_DISABLE_SAFE_MEMORY_ACCESS)
        words["pto"] = self.target == "pto"
        return [word for word, wanted in words.items() if wanted]

    def _flags(self) -> list[str]:
        flags = [self.compile_flags] if isinstance(self.compile_flags, str) else self.compile_flags or ()
        return [word for flag in flags for word in str(flag).split()]

    def departures(self, func: PrimFunc) -> list[Finding]:
        """Warnings for what upstream would refuse in these options. An unknown target raises."""
        found = []
        target, targets = self.target or "auto", _TARGETS[func.dialect]
        if target not in targets:
            fix = "use one of " + ", ".join(f'target="{name}"' for name in targets)
            if not any(target in names for names in _TARGETS.values()):
                raise JumarValueError(f"Jumar compiles for Ascend only, not for the target {target!r}", fix)
            message = (
                f'target="{target}" belongs to the other dialect, and upstream refuses it for this kernel'
            )
            found.append(portability(message, fix, func.name, func.location))
        for name in ("out_idx", "workspace_idx"):
            if isinstance(indices := getattr(self, name), tuple) and func.dialect == "adapter":
                message = f"upstream refuses a tuple for `{name}`"
                found.append(portability(message, f"write {name}={list(indices)}", func.name, func.location))
        return found


class PassContext:
    """In `with PassContext(config={...}):`, `tilelang.lower` takes these as its `pass_configs`."""

    configs: ClassVar[ContextVar[Mapping[Any, Any] | None]] = ContextVar("configs", default=None)

    def __init__(self, opt_level: int = 2, config: Mapping[Any, Any] | None = None, **others: Any) -> None:
        if others.get("instruments"):
            raise NotBuiltError(
                "Jumar has none of TVM's passes to instrument", "set JUMAR_DUMP=all to see its own"
            )
        self.config = config

    def __enter__(self) -> PassContext:
        self._token = self.configs.set(self.config)
        return self

    def __exit__(self, *exception: object) -> None:
        self.configs.reset(self._token)


def known_keywords(record: Any, keywords: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords that are fields of a dataclass. Upstream keeps adding options, so others only warn."""
    known = [field.name for field in dataclasses.fields(record)]
    for name in keywords:
        if name not in known:
            _warn_of_unknown("option", name, known)
    return {name: value for name, value in keywords.items() if name in known}


def _key_text(key: object) -> str:
    text = str(key.value if isinstance(key, enum.Enum) else key)
    return text.replace("tirx.", "tir.", 1)  # mainline renamed the prefix


def _warn_of_unknown(what: str, name: str, known: Iterable[str]) -> None:
    close = difflib.get_close_matches(name, known, 1, cutoff=0.8)
    report.warn(
        f"the {what} {name!r} is unknown, and ignored" + (f"; is {close[0]!r} meant?" if close else "")
    )


def resolve_indices(name: str, indices: Indices, func: PrimFunc) -> list[int]:
    """`out_idx` or `workspace_idx` as positions in the declared parameters."""
    count = len(func.params)
    fix = f"`{func.name}` has {count} parameters: give the positions of tensors, from {-count} to {count - 1}"
    listed: Any = [] if indices is None else indices if isinstance(indices, Sequence) else [indices]
    try:
        positions = [operator.index(index) for index in listed]
    except TypeError:
        raise JumarValueError(f"{name} must be an int or a list of ints, not {indices!r}", fix) from None
    for position in positions:
        if not -count <= position < count:
            raise JumarValueError(f"{name} {position} is out of range", fix)
        if not func.params[position].is_tensor:
            raise JumarValueError(f"{name} {position} is the scalar `{func.params[position].name}`", fix)
    return [position % count for position in positions]
