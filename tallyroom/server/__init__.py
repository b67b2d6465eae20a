"""Wires the other packages into the processes of `serve`."""
