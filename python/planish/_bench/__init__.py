"""`python -m planish bench`: planish timed beside whichever of its peers are installed."""
