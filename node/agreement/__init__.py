"""How agents agree on the instance, and on units, weights, metric and step."""
