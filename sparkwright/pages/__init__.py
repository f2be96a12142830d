"""What people read: reports as HTML pages that run no script and load nothing, and pages of text."""
