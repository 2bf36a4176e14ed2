"""Teaching a counter from dots, and scoring it against them."""
