from sparkwright import KIT

CACHE_GO = (KIT / "rehearsal/cache.go").read_text()
