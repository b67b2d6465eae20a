"""The rules of an election, without any I/O but reading its file: contests, places and ids."""
