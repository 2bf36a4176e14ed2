"""Images with their labels, from names, a table or lists."""
