package cache

import (
	"container/list"
	"sync"
	"time"
)

type entry[K comparable, V any] struct {
	key     K
	value   V
	expires time.Time
}

func (e *entry[K, V]) expired() bool { return !e.expires.IsZero() && time.Now().After(e.expires) }

type Cache[K comparable, V any] struct {
	mu                      sync.Mutex
	capacity                int
	ttl                     time.Duration
	order                   *list.List
	items                   map[K]*list.Element
	hits, misses, evictions uint64
	stop                    chan struct{}
	once                    sync.Once
}

func New[K comparable, V any](capacity int, defaultTTL time.Duration) *Cache[K, V] {
	c := &Cache[K, V]{capacity: capacity, ttl: defaultTTL, order: list.New()}
	c.items, c.stop = map[K]*list.Element{}, make(chan struct{})
	go c.sweep()
	return c
}

func (c *Cache[K, V]) Get(key K) (value V, ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	found := c.items[key]
	if found == nil || found.Value.(*entry[K, V]).expired() {
		c.misses++
		return value, false
	}
	c.hits++
	c.order.MoveToFront(found)
	return found.Value.(*entry[K, V]).value, true
}

func (c *Cache[K, V]) Set(key K, value V) { c.SetWithTTL(key, value, c.ttl) }

func (c *Cache[K, V]) SetWithTTL(key K, value V, ttl time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	fresh := &entry[K, V]{key: key, value: value}
	if ttl > 0 {
		fresh.expires = time.Now().Add(ttl)
	}
	if old := c.items[key]; old != nil {
		old.Value = fresh
		c.order.MoveToFront(old)
		return
	}
	if len(c.items) >= c.capacity {
		c.remove(c.order.Back())
		c.evictions++
	}
	c.items[key] = c.order.PushFront(fresh)
}

func (c *Cache[K, V]) Delete(key K) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.remove(c.items[key])
}

func (c *Cache[K, V]) Len() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.items)
}

func (c *Cache[K, V]) Stats() (hits, misses, evictions uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.hits, c.misses, c.evictions
}

func (c *Cache[K, V]) Close() { c.once.Do(func() { close(c.stop) }) }

func (c *Cache[K, V]) remove(element *list.Element) {
	if element != nil {
		delete(c.items, c.order.Remove(element).(*entry[K, V]).key)
	}
}

func (c *Cache[K, V]) sweep() {
	for {
		select {
		case <-c.stop:
			return
		case <-time.After(time.Second):
		}
		c.mu.Lock()
		for _, element := range c.items {
			if element.Value.(*entry[K, V]).expired() {
				c.remove(element)
			}
		}
		c.mu.Unlock()
	}
}
