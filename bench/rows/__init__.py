"""The benchmark's rows. Each takes the lab, and adds to the results."""
