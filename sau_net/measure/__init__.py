"""What is measured once cells are found: their table, markers, regions, intervals and notes."""
