"""The pytest plugin that runs marked tests on several ranks; see docs/testing.md."""
