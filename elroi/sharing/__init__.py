"""What leaves Elroi for other people: pages to read, and bundles for another Elroi."""
