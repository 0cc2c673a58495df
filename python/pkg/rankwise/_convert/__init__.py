"""Python values to and from buffers and Arrow. Nothing here communicates."""
