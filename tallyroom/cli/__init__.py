"""The `tallyroom` command.

To add a command, write an async function in any module here and mark it with `@command`. Its signature
gives the arguments (before `/`) and the options (after `*`), and its docstring gives the help. It returns
the exit status, or None for success. `options` has the options that commands share.
"""
