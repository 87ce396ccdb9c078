"""The inside of the simulator. All of it runs on one event loop, so nothing here takes a lock."""
