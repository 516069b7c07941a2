"""Times whole processes side by side with cp."""
