"""What an experiment's trials say: figures, differences, a verdict, and files to take away."""
