"""The CUDA engine: source from the C library, compiled by NVRTC and launched through the driver."""

from jumar.cuda.engine import CudaEngine, why_unavailable
from jumar.cuda.source import CudaSource, Target

__all__ = ["CudaEngine", "CudaSource", "Target", "why_unavailable"]
