"""Expected yields from samples, and how data scatter about them."""
