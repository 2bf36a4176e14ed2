"""The napari plugin. `session` does its work without napari or Qt, and `dock` is its window."""
