"""Finding cells and colonies in an image, and measuring them."""
