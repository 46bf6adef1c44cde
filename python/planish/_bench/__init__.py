"""`python -m planish bench`: planish timed beside the libraries that a user has."""
