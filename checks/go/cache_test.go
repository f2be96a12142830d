// The rules of the task in suite/go_task.py, and nothing that it leaves open.
// An external package, so that no name here can clash with one in the answer.
package cache_test

import (
	"sync"
	"testing"
	"time"

	"answer/cache"
)

const brief, afterBrief = 50 * time.Millisecond, 250 * time.Millisecond

func filled(t *testing.T, capacity int, keys ...string) *cache.Cache[string, int] {
	c := cache.New[string, int](capacity, time.Hour)
	t.Cleanup(func() { c.Close() })
	for value, key := range keys {
		c.Set(key, value)
	}
	return c
}

func present(t *testing.T, c *cache.Cache[string, int], key string, want int) {
	t.Helper()
	if got, ok := c.Get(key); !ok || got != want {
		t.Errorf("Get(%q) = %d, %t; want %d, true", key, got, ok, want)
	}
}

func absent(t *testing.T, c *cache.Cache[string, int], key string) {
	t.Helper()
	if got, ok := c.Get(key); ok {
		t.Errorf("Get(%q) = %d, true; want a miss", key, got)
	}
}

func length(t *testing.T, c *cache.Cache[string, int], want int) {
	t.Helper()
	if got := c.Len(); got != want {
		t.Errorf("Len() = %d; want %d", got, want)
	}
}

func TestEvictionOrder(t *testing.T) {
	c := filled(t, 3, "a", "b", "c", "d", "e")
	length(t, c, 3)
	absent(t, c, "a")
	absent(t, c, "b")
	present(t, c, "c", 2)
	present(t, c, "d", 3)
	present(t, c, "e", 4)
}

func TestOverwrite(t *testing.T) {
	c := filled(t, 2, "a", "b")
	c.Set("a", 7)
	length(t, c, 2)
	c.Set("c", 8)
	absent(t, c, "b")
	present(t, c, "a", 7)
}

func TestRecencyOnGet(t *testing.T) {
	c := filled(t, 2, "a", "b")
	c.Get("a")
	c.Set("c", 8)
	absent(t, c, "b")
	present(t, c, "a", 0)
}

func TestDelete(t *testing.T) {
	c := filled(t, 2, "a", "b")
	c.Delete("a")
	c.Delete("never set")
	absent(t, c, "a")
	length(t, c, 1)
}

func TestExpiry(t *testing.T) {
	c := cache.New[string, int](8, brief)
	defer c.Close()
	c.Set("default", 1)
	c.SetWithTTL("long", 2, time.Hour)
	c.SetWithTTL("zero", 3, 0)
	c.SetWithTTL("negative", 4, -time.Second)
	lasting := cache.New[string, int](8, 0)
	defer lasting.Close()
	lasting.Set("default", 5)
	lasting.SetWithTTL("brief", 6, brief)
	time.Sleep(afterBrief)
	absent(t, c, "default")
	present(t, c, "long", 2)
	present(t, c, "zero", 3)
	present(t, c, "negative", 4)
	present(t, lasting, "default", 5)
	absent(t, lasting, "brief")
}

func TestCounters(t *testing.T) {
	c := filled(t, 2, "a", "b", "c")
	for _, key := range []string{"a", "b", "c", "c", "never set"} {
		c.Get(key)
	}
	if hits, misses, evictions := c.Stats(); hits != 3 || misses != 2 || evictions != 1 {
		t.Errorf("Stats() = %d, %d, %d; want 3, 2, 1", hits, misses, evictions)
	}
}

func TestRepeatedClose(t *testing.T) {
	c := cache.New[string, int](2, time.Hour)
	c.Close()
	c.Close()
}

func TestConcurrentUse(t *testing.T) {
	const workers, steps, capacity = 8, 1000, 16
	c := cache.New[int, int](capacity, time.Hour)
	var group sync.WaitGroup
	together := func(work func(worker int)) {
		for worker := range workers {
			group.Add(1)
			go func() {
				defer group.Done()
				work(worker)
			}()
		}
		group.Wait()
	}
	together(func(worker int) {
		for step := range steps {
			key := (worker*7 + step) % (2 * capacity)
			c.Set(key, key)
			c.SetWithTTL(key+1, key+1, time.Millisecond)
			if got, ok := c.Get(key); ok && got != key {
				t.Errorf("Get(%d) = %d, a value that was never set for it", key, got)
				return
			}
			c.Delete(key + 2)
			c.Len()
			c.Stats()
		}
	})
	if hits, misses, _ := c.Stats(); hits+misses != workers*steps {
		t.Errorf("%d hits and %d misses after %d calls of Get", hits, misses, workers*steps)
	}
	if got := c.Len(); got > capacity {
		t.Errorf("Len() = %d; the capacity is %d", got, capacity)
	}
	together(func(int) { c.Close() })
}
