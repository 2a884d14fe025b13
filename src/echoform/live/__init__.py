"""Sources of packets as they arrive, the recorder, and models run on them with a local page."""
