"""A module for each family of operations, with two functions.

`listed(setting)` yields the fixed cases, and `drawn(setting, rng)` returns one at random.
"""
