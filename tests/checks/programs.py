from pathlib import Path

CACHE_GO = Path(__file__).with_name("cache.go").read_text()
