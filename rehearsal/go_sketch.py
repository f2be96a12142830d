"""What the stand-in model answers to the Go task. It is short, as every test's deploy waits for it."""

GO_WORD = "SetWithTTL"  # only that task's prompt has it
GO_SKETCH = "```go\nfunc New[K comparable, V any]() {} // scripted\n```"
