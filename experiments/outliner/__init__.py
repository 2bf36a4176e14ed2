"""Building and scoring the bundled network of `mil-net outline`."""
