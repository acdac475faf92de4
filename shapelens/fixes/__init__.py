"""Which fixes apply, what they cost, and the order in which they are tried."""
