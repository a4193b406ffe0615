"""tilelang.jit, tilelang.compile and their options."""

import jumar
import pytest
import tilelang
import torch
from host_kernels import SYNCED, double, scale_and_copy, synced
from jumar.host.options import Options
from jumar.settings import Settings
from tilelang import PassConfigKey as Key
from tilelang.utils.target import determine_platform

SCHEDULED = {"auto_sync", "split_cores", "cross_sync"}


@pytest.mark.parametrize(
    ("dialect", "keywords", "words"),
    [
        ("adapter", {}, set()),
        ("adapter", {"pass_configs": {"tl.ascend_auto_sync": True}}, {"auto_sync"}),
        ("adapter", {"pass_configs": {Key.TL_ASCEND_MEMORY_PLANNING: True}}, {"reuse_memory"}),
        ("adapter", {"pass_configs": {Key.TL_ASCEND_AUTO_CV_SYNC: True}}, set()),
        (
            "adapter",
            {"pass_configs": {Key.TL_ASCEND_AUTO_CV_SYNC: True, Key.TL_ASCEND_AUTO_CV_COMBINE: True}},
            {"split_cores", "cross_sync"},
        ),
        ("adapter", {"pass_configs": {Key.TL_DISABLE_SAFE_MEMORY_ACCESS: True}}, {"no_guards"}),
        ("adapter", {"compile_flags": ["-O2 --cce-auto-sync=off"]}, {"no_vendor_sync"}),
        ("adapter", {"target": "pto"}, {"pto"}),
        ("mainline", {}, SCHEDULED | {"reuse_memory"}),
        ("mainline", {"pass_configs": {Key.TL_ENABLE_AUTO_SCHEDULE: False}}, {"reuse_memory"}),
        ("mainline", {"pass_configs": {Key.TL_DISABLE_SHARED_MEMORY_REUSE: True}}, SCHEDULED),
    ],
)
def test_options_become_module_options(dialect, keywords, words):
    assert set(Options.from_keywords(keywords).module_options(dialect)) == words


def test_unknown_options_and_keys_warn_once_and_go_on():
    with pytest.warns(UserWarning) as caught:
        build = tilelang.jit(out_idx=-1, novelty=1, pass_configs={"tl.ascend_auto_synk": True, **SYNCED})(
            double
        )
        assert build()(torch.ones(64).npu()).tolist() == [2] * 64
    assert [(str(warning.message), warning.filename) for warning in caught] == [
        ("the option 'novelty' is unknown, and ignored", __file__),
        (
            "the pass_configs key 'tl.ascend_auto_synk' is unknown, and ignored; "
            "is 'tl.ascend_auto_sync' meant?",
            __file__,
        ),
    ]


def test_the_other_dialects_target_warns_and_a_gpu_target_raises():
    with jumar.collect() as found:
        synced(double(), target="ascend")
    assert [(finding.kind, finding.severity) for finding in found] == [("portability", "warning")]
    with pytest.raises(ValueError, match="Ascend only"):
        synced(double(), target="cuda")


@pytest.mark.parametrize(
    ("out_idx", "words"), [(4, "out of range"), ([-5], "out of range"), (1, "scalar"), ("Y", "int")]
)
def test_out_idx_must_name_tensors(out_idx, words):
    with pytest.raises(ValueError, match=words):
        synced(scale_and_copy(), out_idx=out_idx)


def test_jit_compiles_once_for_each_set_of_arguments():
    @tilelang.jit(target="pto", pass_configs=SYNCED)
    def build(sizes, factor=2.0):
        return double(*sizes, factor)

    assert build([64, 32]) is build([64, 32])
    assert build([64, 32]) is not build([64, 64])
    assert build([64, 32], factor=2) is not build([64, 32], factor=2.0)
    assert (build.__name__, build.__jit_impl__.target) == ("build", "pto")


def test_jit_works_bare_and_on_a_method():
    class Model:
        size = 128

        @tilelang.jit
        def build(self):
            return double(self.size)

    assert Model().build().params[0].shape == [128]


def test_a_factory_must_be_called_and_must_return_its_kernel():
    with pytest.raises(TypeError, match="call the factory"):
        tilelang.compile(double)
    with pytest.raises(TypeError, match="by keyword"):
        tilelang.jit([-1])


def test_the_chip_comes_from_the_setting_then_the_option_then_the_variable(monkeypatch):
    def family(**options):
        return jumar.native.find_chip(synced(double(), **options).program.chip).family

    assert family() == "a2"
    monkeypatch.setenv("TL_PLATFORM", "A5")
    assert (family(), family(platform="A3"), determine_platform()) == ("950", "a3", "A5")
    monkeypatch.delenv("TL_PLATFORM")
    with jumar.override(chip="910b4"):
        assert family(platform="A3") == "a2"
        assert torch.npu.get_device_properties().cube_core_num == 20
    with jumar.override(chip="a3"):
        assert determine_platform() == "A3"
    with pytest.raises(ValueError, match="no platform 'A9'"):
        family(platform="A9")


def test_the_source_is_ascend_c(tmp_path):
    kernel = tilelang.jit(out_idx=-1, debug_root_path=tmp_path / "debug")(double)()
    assert "__global__ __aicore__ void main_kernel(" in kernel.get_kernel_source()
    assert tilelang.engine.lower(double()).kernel_source == kernel.kernel_source
    assert (tmp_path / "debug/double.machine.ir").read_text() == kernel.program.machine_ir
    assert (tmp_path / "debug/double.cpp").read_text() == kernel.kernel_source
    assert "output Y: float32[64]" in kernel.get_host_source()


def test_dump_prints_the_ir_after_a_pass(capsys):
    with jumar.override(dump="insert_sync"):
        synced(double())
    assert "wait_flag" in capsys.readouterr().err


def test_settings_are_read_from_variables():
    variables = {
        "JUMAR_SCHEDULE": "random:7",
        "JUMAR_CHECK": "0",
        "JUMAR_THREADS": "3",
        "JUMAR_ISA": "portable",
    }
    read = Settings.from_environment(variables | {"JUMAR_CHIP": ""})
    assert read == Settings(schedule="random:7", check=False, threads=3, isa="portable")
    assert read.seed == 7


@pytest.mark.parametrize("name", ["ENGINE", "CHIP", "SCHEDULE", "POISON", "THREADS", "CHECK", "ISA"])
def test_a_bad_variable_is_named(name):
    with pytest.raises(ValueError, match=f"JUMAR_{name}.* cannot be 'random'"):
        Settings.from_environment({f"JUMAR_{name}": "random"})


def test_the_small_helpers(tmp_path, monkeypatch):
    monkeypatch.setattr(tilelang.env, "TILELANG_CACHE_DIR", "restored after the test")
    assert [tilelang.DataType(name).bits for name in ("float", "bfloat16", torch.int8)] == [32, 16, 8]
    assert [tilelang.math.next_power_of_2(n) for n in (1, 64, 65)] == [1, 64, 128]
    assert tilelang.cdiv(65, 64) == 2
    assert not hasattr(tilelang, "nothing")
    (tmp_path / "theirs").touch()
    tilelang.set_cache_dir(tmp_path)
    tilelang.cache.clear_cache()
    assert (tilelang.get_cache_dir() / "theirs").exists()


def test_a_factory_that_is_given_the_tensors_says_to_call_it_twice():
    with jumar.collect(), pytest.raises(TypeError, match=r"double\(sizes\)\(tensors\)"):
        tilelang.jit(double)(torch.ones(64).npu())


def test_jit_tells_the_zeros_apart_and_knows_a_nan_again():
    scaled = tilelang.jit(out_idx=-1)(double)
    assert scaled(factor=0.0) is not scaled(factor=-0.0)
    assert scaled(factor=float("nan")) is scaled(factor=float("nan"))
