"""Sums and samples of the stored runs, worked out by the database."""
