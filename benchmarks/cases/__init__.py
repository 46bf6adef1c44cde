"""A module for each family of operations, which is a `planish._bench.harness.Family`."""
