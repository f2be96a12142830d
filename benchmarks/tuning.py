"""How often the search of `tune` is right on a simulated box: `python -m benchmarks.tuning`."""

from tests.tune.lab import NOISES, share_won

SEEDS = 2000

if __name__ == "__main__":
    for name, noise in NOISES.items():
        kept, found = 1 - share_won({}, noise, SEEDS), share_won({"d": 1.15}, noise, SEEDS)
        print(f"{name}: keeps the incumbent among equals {kept:.1%}, finds a gain of 15% {found:.1%}")
