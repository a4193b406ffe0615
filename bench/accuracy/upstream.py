"""Upstream's own kernels, built from checkouts of tile-ai/tilelang-ascend and tile-ai/tilelang."""

import ast
import contextlib
import io
import linecache
import subprocess
import sys
from pathlib import Path

import tilelang
import torch

checkouts: dict[str, Path] = {}


class Missing(Exception):
    """The row needs a checkout that was not given."""


def checkout(name):
    if name not in checkouts:
        raise Missing(f"needs --{name}")
    return checkouts[name]


def is_definition(statement):
    """Examples run at import, so only functions, imports, plain constants and tables are kept."""
    if isinstance(statement, ast.Assign):
        uses_names = any(isinstance(node, ast.Name) for node in ast.walk(statement.value))
        return isinstance(statement.value, ast.Dict) or not uses_names
    return isinstance(statement, ast.FunctionDef | ast.Import | ast.ImportFrom)


def definitions(source, name):
    linecache.cache[name] = (len(source), None, source.splitlines(keepends=True), name)
    tree = ast.parse(source)
    tree.body = [statement for statement in tree.body if is_definition(statement)]
    scope = {"__name__": "example"}
    with contextlib.redirect_stdout(io.StringIO()):
        exec(compile(tree, name, "exec"), scope)
    return scope


def example(path, revision="95acbd7f", edit=("", "")):
    command = ["git", "-C", checkout("adapter"), "show", f"{revision}:examples/{path}"]
    return definitions(subprocess.check_output(command, text=True).replace(*edit), f"{revision}:{path}")


def flash_attention(length):
    build = example("flash_attention/fa_opt/flash_attn_bhsd_expert_h16_d128.py")["flash_attention_fwd"]
    return build(batch=1, seq_len=length, heads_q=12, heads_kv=1, dim=128)


def gemm():
    build = example("gemm/example_gemm_intrinsic.py", edit=("core_num = 20", "core_num = 24"))["matmul"]
    return build(8192, 8192, 8192, 128, 256, 64, 256, 2, 2)


def delta_net(name, builder, *sizes):
    path = f"linear_attention_and_rnn/opt_gdn/opt_gdn_{name}.py"
    scratch = ("_ub, tmp_ub)", "_ub)")  # an argument that broadcast no longer takes
    return example(path, "8a329fc5", scratch)[builder](16, 16, 16384, *sizes)


def sparse_attention(variant, kv_length=2560):
    """The kernel, and the arguments that its other parameters cannot be inferred without."""
    build = example(f"sparse_flash_attention/bench_sfa/sparse_flash_attn_pa_{variant}.py")
    kernel = build["sparse_attention_fwd"](q_heads=128, dim=512, rope_dim=64, topk=2048, scale=0.5)
    pages, chosen = kv_length // 128, torch.randperm(2560, generator=torch.Generator().manual_seed(0))[:2048]
    return kernel, {
        "Q": (1, 1, 128, 576),
        "KV": (pages, 128, 1, 576),
        "Indices": chosen.int().view(1, 1, -1),
        "actual_q_len": torch.tensor([1]).int(),
        "actual_kv_len": torch.tensor([2560]).int(),
        "block_table": torch.arange(pages).int().view(1, -1),
    }


def mainline(path, builder, *arguments, **options):
    root = checkout("mainline")
    path = root / "examples/ascend" / path
    sys.path += [str(root), str(path.parent)]
    program = definitions(path.read_text(), str(path))[builder](*arguments, **options)
    return tilelang.compile(program, pass_configs={tilelang.PassConfigKey.TL_ENABLE_FAST_MATH: True})


def flash_mla(kv_length, queries=4096, chosen=640):
    """It rescales only when a row's maximum jumps, so even its operands steer it."""
    torch.manual_seed(0)
    return mainline("flashmla/kernel.py", "sparse_attention", queries, kv_length, chosen), {
        "Q": torch.randn(1, 64, 512).bfloat16().repeat(queries, 1, 1),
        "KV": (torch.randn(kv_length, 512) / 10).bfloat16(),
        "Indices": torch.randint(kv_length, (queries, chosen)).int(),
        "Sink": torch.zeros(64),
        "Lengths": torch.full((queries,), chosen).int(),
    }
