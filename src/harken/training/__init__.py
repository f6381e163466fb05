"""Make models from labels: heads, networks, recipes, and the choice among them."""
