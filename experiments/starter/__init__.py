"""The bundled models: their data, training and scores."""
