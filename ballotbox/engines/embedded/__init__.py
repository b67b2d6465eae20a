"""The embedded engine: RocksDB in a host process that serves every command over a Unix socket."""
