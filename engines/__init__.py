"""What runs a plan: `sim`, `batch`, `live`, replay, and the rehearsals that come first."""
