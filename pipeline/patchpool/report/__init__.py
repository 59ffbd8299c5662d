"""The HTML report, and the pictures of the methods that go into it."""
