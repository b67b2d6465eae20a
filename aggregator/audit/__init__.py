"""Checks that everything in a store agrees, and that it agrees with what an observer has kept.

`comparison` leads. It scans the store once for the `inventory` and the `balance`, which can only say that all
is well, and beside that reads the journal for the `bookkeeping`. Where the balance is off, or votes are still
arriving, the slower `recount` goes through the partitions and names those that differ. `checkpoint` and
`roll` compare the store with something from outside it.
"""
