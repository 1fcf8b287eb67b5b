"""The methods and their statistics."""
