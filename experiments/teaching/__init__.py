"""Teaching a bundled model from a few dots: the trials and their table."""
