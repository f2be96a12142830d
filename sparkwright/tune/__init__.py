"""`sparkwright tune`: finds the fastest settings that still answer. The incumbent is what the host serves now."""
