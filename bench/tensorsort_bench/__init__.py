"""tensorsort's benchmark, which `tensorsort bench` runs. Nothing else in tensorsort imports it.

A row is one workload, timed for tensorsort and for its peers: the libraries that a user could call instead.
A section is a list of rows with the function that measures them. Every result is checked before it is timed.

`workloads` lists the rows and their targets, `sections` says what measures each, and `command` runs them.
"""
