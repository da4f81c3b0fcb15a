"""What a run tells about itself: typed events for the live view and `trace`, and spans for other tools."""
