"""SAU-Net in Keras. The layers and the builder can be used in other models."""

import cellcore.nn  # noqa: F401  may quieten TensorFlow, so it comes first
from sau_net.nn.attention import SelfAttention
from sau_net.nn.batch_norm import OnlineBatchNorm, pool_statistics
from sau_net.nn.network import build_network
from sau_net.nn.objective import compile_network, density_loss
from sau_net.nn.serving import Serving
from sau_net.nn.trainer import for_this_device

__all__ = [
    "OnlineBatchNorm",
    "SelfAttention",
    "Serving",
    "build_network",
    "compile_network",
    "density_loss",
    "for_this_device",
    "pool_statistics",
]
