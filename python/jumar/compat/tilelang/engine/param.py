"""What compiling gives."""

from jumar.host.kernel import CompiledArtifact
from jumar.host.tensors import KernelParam

__all__ = ["CompiledArtifact", "KernelParam"]
