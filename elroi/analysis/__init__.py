"""Pure functions over stored runs."""
