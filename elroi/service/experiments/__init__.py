"""Designs experiments, drives them outside any page, and reads them back."""
