"""How near the percentage of positive cells comes to the truth."""
