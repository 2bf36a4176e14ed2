"""The napari plugin. Only `dock`, `panel`, `layers` and `jobs` need napari or Qt."""
