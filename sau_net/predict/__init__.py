"""From an image to density, points and outlines: scale, normalise, tile."""
