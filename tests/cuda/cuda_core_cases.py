"""Kernels with several cores, and printing."""

import dataclasses

from cuda_kernels import (
    APART,
    CUBE,
    GROUPS,
    MAINLINE,
    MIXED,
    TWO_VECTORS,
    Case,
    copy,
    module,
)

CASES = {}


CASES["cube and vectors take turns"] = Case(
    module(
        "A: f16[150, 64, 64]; W: f32[150, 64, 64]; H: f16[150, 64, 64]",
        f"""
        cube {{
          buffer %a: f16[64, 64] l1
          buffer %c: f32[64, 64] l0c
          {copy("a", "A[block_id, 0, 0]")}
          for %i: i32 in 0, 3 {{
            gemm %c, %a, %a, false, true, true
            {copy("W[block_id, 0, 0]", "c")}
            set_cross_flag fix, 0, 2
            wait_cross_flag s, 1
            {copy("a", "H[block_id, 0, 0]")}
          }}
        }}
        vector {{
          buffer %w: f32[32, 64] ub
          buffer %h: f16[32, 64] ub
          for %j: i32 in 0, 3 {{
            wait_cross_flag s, 0
            {copy("w", "W[block_id, vector_id * 32, 0]")}
            mul %w, %w, 0.02
            cast %h, %w, even
            {copy("H[block_id, vector_id * 32, 0]", "h")}
            set_cross_flag mte3, 1, 2
          }}
        }}""",
        150,
        MIXED,
    ),
    5e-3,
    lacks=(APART,),
)
CASES["cores whose flags are computed stay apart"] = Case(
    CASES["cube and vectors take turns"]
    .text.replace("fix, 0, 2", "fix, 2 + %i, 2")
    .replace("s, 0", "s, 2 + %j")
    .replace("%c: f32[64, 64]", "%c: f32[2, 64, 64]")
    .replace("%c,", "%c[floormod(%i, 2), 0 +: 64, 0 +: 64],"),
    5e-3,
    shows=(APART,),
    lacks=("multiply_in_memory",),
)


def attention(rows, subtract, pins=None, **options):
    """Flash attention through workspaces, with `subtract` taking each row's peak from the scores."""
    half, at = rows // 2, lambda name: f" at({pins[name]})" if pins else ""
    text = module(
        f"Q: f16[2, {rows}, 64]; K: f16[192, 64]; V: f16[192, 64]; O: f32[2, {rows}, 64]; "
        f"S: f32[2, {rows}, 64] hidden; P: f16[2, {rows}, 64] hidden; R: f32[2, {rows}, 64] hidden",
        f"""
        cube {{
          buffer %q: f16[{rows}, 64] l1{at("q")}
          buffer %k: f16[64, 64] l1{at("k")}
          buffer %p: f16[{rows}, 64] l1{at("k")}
          buffer %v: f16[64, 64] l1{at("v")}
          buffer %c: f32[{rows}, 64] l0c
          {copy("q", "Q[block_id, 0, 0]")}
          for %i: i32 in 0, 3 {{
            {copy("k", "K[%i * 64, 0]")}
            gemm %c, %q, %k, false, true, true
            {copy("S[block_id, 0, 0]", "c")}
            set_cross_flag fix, 0, 2
            wait_cross_flag s, 1
            {copy("p", "P[block_id, 0, 0]")}
            {copy("v", "V[%i * 64, 0]")}
            gemm %c, %p, %v, false, false, true
            {copy("R[block_id, 0, 0]", "c")}
            set_cross_flag fix, 2, 2
          }}
        }}
        vector {{
          buffer %x: f32[{half}, 64] ub
          buffer %wide: f32[{half}, 64] ub
          buffer %total: f32[{half}, 64] ub
          buffer %h: f16[{half}, 64] ub
          buffer %peak: f32[{half}] ub
          buffer %decay: f32[{half}] ub
          buffer %mass: f32[{half}] ub
          fill %total, 0
          fill %mass, 0
          fill %peak, -100
          for %j: i32 in 0, 3 {{
            wait_cross_flag s, 0
            {copy("x", f"S[block_id, vector_id * {half}, 0]")}
            mul %x, %x, 0.125
            move %decay, %peak
            reduce_max %peak, %x, 1, true
            sub %decay, %decay, %peak
            exp %decay, %decay
            {subtract.replace("HALF", str(half))}
            exp %x, %x
            mul %mass, %mass, %decay
            reduce_sum %mass, %x, 1, true
            cast %h, %x, even
            {copy(f"P[block_id, vector_id * {half}, 0]", "h")}
            set_cross_flag mte3, 1, 2
            broadcast %wide, %decay, 1
            wait_cross_flag s, 2
            {copy("x", f"R[block_id, vector_id * {half}, 0]")}
            mul_add %x, %total, %wide
            move %total, %x
          }}
          broadcast %wide, %mass, 1
          div %total, %total, %wide
          {copy(f"O[block_id, vector_id * {half}, 0]", "total")}
        }}""",
        2,
        MIXED,
    )
    return Case(
        text, 2e-3, lacks=(APART, "_S(words", "_P(words", "_R(words", *options.pop("lacks", ())), **options
    )


BY_ROWS = "for %r: i32 in 0, HALF {\nsub %x[%r, 0 +: 64], %x[%r, 0 +: 64], %peak[%r]\n}"
BY_ELEMENTS = """for %r: i32 in 0, HALF parallel {
  for %n: i32 in 0, 64 parallel {
    %x[%r, %n] = %x[%r, %n] - %peak[%r]
  }
}"""
ONE_ELEMENT = "broadcast %wide, %peak, 1\n%wide[1, 2] = 50\n%peak[3] = %peak[3]\nsub %x, %x, %wide"
IN_UB = ("_x(shared_memory", "_peak(shared_memory", "_total(shared_memory")
CASES["attention by rows, in pinned buffers"] = attention(
    128, BY_ROWS, {"q": 0, "k": 16384, "v": 32768}, shows=(GROUPS,), lacks=IN_UB
)
CASES["attention by elements"] = attention(32, BY_ELEMENTS, shows=("each_element",), lacks=IN_UB)
CASES["attention partly in memory"] = attention(96, ONE_ELEMENT, shows=("_wide(shared_memory", "Held<"))
for name, meet in {
    "sync_all": "sync_all false",
    "a flag to all blocks": "set_cross_flag mte3, 3, 0\nwait_cross_flag s, 3",
    "a flag between vector cores": "set_cross_flag mte3, 3, 1\nwait_cross_flag s, 3",
}.items():
    other = "block_id, 1 - vector_id" if "between" in name else "floormod(block_id + 7, 20), 1 - vector_id"
    CASES[name] = Case(
        module(
            "A: i32[20, 2, 64]",
            f"""
            buffer %a: i32[64] ub
            for %i: i32 in 0, 20 {{
              {copy("a", f"A[{other}, 0]")}
              add %a, %a, block_id + %i
              barrier all
              {meet}
              {copy("A[block_id, vector_id, 0]", "a")}
              {meet}
            }}""",
            20,
            TWO_VECTORS,
        )
    )
CASES["the 950's links, scales and float4"] = Case(
    module(
        "A: f32[64, 64]; P: u8[64, 32]; S: u8[64, 2]; C: f32[64, 64]",
        f"""
        buffer %a: f32[64, 64] l1
        buffer %p: u8[64, 32] l1
        buffer %s: u8[64, 2] l1 scales
        buffer %c: f32[64, 64] l0c
        buffer %u: f32[32, 64] ub
        buffer %packed: f32[32, 64] ub nz
        vector {{
          {copy("u", "A[vector_id * 32, 0]")}
          dma %packed, %u, false, false, -1
          dma %a[vector_id * 32 +: 32, 0 +: 64], %packed, false, false, -1
          set_cross_flag mte3, 0, 2
          wait_cross_flag s, 1
          {copy("C[vector_id * 32, 0]", "u")}
        }}
        cube {{
          dma %p, %P, false, false, -1
          dma %s, %S, false, false, -1
          wait_cross_flag s, 0
          gemm %c, %a, %a, false, true, true, 2
          gemm %c, %p, %p, false, true, false, 0, %s, %s
          dma %u, %c[0 +: 32, 0 +: 64], false, false, 1
          dma %u, %c[32 +: 32, 0 +: 64], false, false, 0
          set_cross_flag fix, 1, 2
        }}""",
        1,
        MIXED,
        dialect=MAINLINE,
    ).replace(" auto_sync reuse_memory", ""),
    below={"P": (256, 1), "S": (2, 126)},
    shows=("widened",),
    lacks=(APART,),
)
CASES["the 950's links between cores that stay apart"] = dataclasses.replace(
    CASES["the 950's links, scales and float4"],
    text=CASES["the 950's links, scales and float4"]
    .text.replace("fix, 1, 2", "fix, 1 + %far, 2")
    .replace("tensor %A", "scalar %far: i32\ntensor %A"),
    values={"far": 0},
    shows=("of_vector", APART),
    lacks=(),
)
CASES["turned float4"] = Case(
    module(
        "A: u8[64, 32]; B: u8[64, 32]; C: f32[64, 64]",
        """
        buffer %a: u8[64, 32] l1
        buffer %b: u8[64, 32] l1
        buffer %a0: u8[64, 32] l0a
        buffer %b0: u8[64, 32] l0b
        buffer %c: f32[64, 64] l0c
        load_l1 %a[0, 0]{64, 32, 32}, %A[0, 0]{64, 32, 32}, false
        load_l1 %b[0, 0]{64, 32, 32}, %B[0, 0]{64, 32, 32}, false
        turn_float4 %a0[0, 0]{64, 32, 32}, %a[0, 0]{64, 32, 32}
        load_l0 %b0[0, 0]{64, 32, 32}, %b[0, 0]{64, 32, 32}, false
        mma %c[0, 0]{64, 64, 64}, %a0[0, 0]{64, 32, 32}, %b0[0, 0]{64, 32, 32}, false, true, true
        fixpipe %C[0, 0]{64, 64, 64}, %c[0, 0]{64, 64, 64}, false, replace""",
        1,
        CUBE,
        dialect=MAINLINE,
    ).replace(" tile ", " core "),
    below={"A": (256, 1), "B": (256, 1)},
)
CASES["threads print"] = Case(
    module(
        "A: f32[8]",
        """
        task simt(300) {
          printf "first %d\\n", thread_id
          if thread_id > 290 {
            printf "then %f\\n", %A[thread_id - 292]
            printf "last\\n"
          }
        }""",
        2,
        dialect=MAINLINE,
    )
)
CASES["printing"] = Case(
    module(
        "A: f16[16, 32]",
        f"""
        printf "block %d core %d: \\"*/%%\\n", block_id, vector_id
        cube {{
          buffer %l: f16[16, 32] l1
          {copy("l", "A")}
          dump %l, 1, 40
        }}
        vector {{
          buffer %pad: f16[64] ub
          buffer %a: f16[2, 32] ub
          fill %pad, 1
          {copy("a", "A[vector_id, 0]")}
          dump %a, 2, 6, 2, 4
          dump %A[3, 0 +: 32], 3, 5
          printf "%f %x %p %p", %a[1, 1], -1, %a, %pad
        }}""",
        3,
        MIXED,
    )
)
