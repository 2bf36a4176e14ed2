"""AdamW with Muon's step for convolution kernels. Keras's own Muon leaves those to AdamW."""

from typing import Any

import keras
from keras import ops

MOMENTUM = 0.9
NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)  # Jordan et al. 2024
ADAM_SIZE = 0.2  # the typical root mean square of Adam's step, so that both share a learning rate


class KernelMuon(keras.optimizers.AdamW):
    """Moves a kernel equally far in every direction that its gradient has, however weak."""

    def update_step(self, gradient: Any, variable: Any, learning_rate: Any) -> None:
        if len(variable.shape) < 4 or variable.shape[0] == 1:
            return super().update_step(gradient, variable, learning_rate)
        momentum = self._momentums[self._get_variable_index(variable)]
        velocity = MOMENTUM * momentum + gradient
        self.assign(momentum, velocity)
        step = orthogonalise(ops.reshape(gradient + MOMENTUM * velocity, (-1, variable.shape[-1])))
        size = ADAM_SIZE * max(step.shape) ** 0.5
        return self.assign_sub(variable, learning_rate * size * ops.reshape(step, variable.shape))


def orthogonalise(matrix: Any) -> Any:
    """The matrix with its singular values brought near 1."""
    a, b, c = NEWTON_SCHULZ
    matrix = matrix / (ops.sqrt(ops.sum(ops.square(matrix))) + 1e-12)
    # The steps work on the small Gram matrix, so that the tall one is multiplied only twice.
    gram, identity, whole = ops.matmul(ops.transpose(matrix), matrix), ops.eye(matrix.shape[1]), None
    for left in reversed(range(5)):
        step = a * identity + b * gram + c * ops.matmul(gram, gram)
        whole = step if whole is None else ops.matmul(whole, step)
        if left:
            gram = ops.matmul(step, ops.matmul(gram, step))
    return ops.matmul(matrix, whole)
