"""Keras code that both trainers share. Importing it loads Keras."""

import os

# A caller who silences TensorFlow, as the commands do, also means the notices that come before it reads this.
if os.environ.get("TF_CPP_MIN_LOG_LEVEL") == "3":
    _stderr, _nowhere = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    os.dup2(_nowhere, 2)
    try:
        import keras  # noqa: F401
    finally:
        os.dup2(_stderr, 2)
        os.close(_stderr)
        os.close(_nowhere)
